import { AwfError } from "../errors.js";
import { mapValues } from "../objects.js";
import { asText, isRecord, plural, type Scope, truncateToBytes, valueAt } from "../values.js";

const PATH = /\{\{\s*([A-Za-z]\w*(?:\.\w+)*)\s*\}\}/;
/** The escape sequence for a literal `{{`. */
const ESCAPED_BRACES = '{{"{{"}}';
const PLACEHOLDER = new RegExp(`${PATH.source}|\\{\\{"\\{\\{"\\}\\}`, "g");
const ONE_PLACEHOLDER = new RegExp(`^${PATH.source}$`);
/** The signs before the name are those of other template languages, as in `{{ .goal }}` and `{{- goal }}`. */
const MALFORMED_START = /\{\{[\s.$~&-]*([A-Za-z]\w*)\b/.source;
const MALFORMED = new RegExp(`${MALFORMED_START}[^{}\\n]{0,80}\\}{0,2}`, "g");

/** Enough to repeat the largest input once. */
const MAX_REPEATED_TEXT = 135_000_000;

const CUT = "\n[The rest is left out.]";

/** Gives the value of a placeholder's path. */
type LookUp = (path: string) => unknown;

/** Substitutes each `{{path}}` once, so braces inside a value stay braces. */
export function render(template: string, scope: Scope, lookUp = limitedLookUp(scope)): string {
  return template.replace(PLACEHOLDER, (_, path?: string) => (path ? asText(lookUp(path)) : "{{"));
}

/** Renders a prompt that shows at most `maxBytes` of each of those placeholders. */
export function renderWithin(
  template: string,
  scope: Scope,
  maxBytes: Readonly<Record<string, number>> = {},
): string {
  const lookUp = limitedLookUp(scope);
  return render(template, scope, (path) =>
    Object.hasOwn(maxBytes, path) ? cutToBytes(asText(lookUp(path)), maxBytes[path] as number) : lookUp(path),
  );
}

/** The placeholders of which `renderWithin` leaves some out. */
export function pathsCutBy(scope: Scope, maxBytes: Readonly<Record<string, number>> = {}): string[] {
  return Object.entries(maxBytes).flatMap(([path, bytes]) =>
    Buffer.byteLength(asText(valueAt(scope, path))) > bytes ? [path] : [],
  );
}

/** A text of at most this many bytes, which says so if it was cut. */
export function cutToBytes(text: string, bytes: number): string {
  return Buffer.byteLength(text) <= bytes ? text : `${truncateToBytes(text, bytes - CUT.length)}${CUT}`;
}

/** A short template that names a large value many times would fill the memory, so the repeats are measured. */
function limitedLookUp(scope: Scope): LookUp {
  const seen = new Set<string>();
  let length = 0;
  return (path) => {
    const value = valueAt(scope, path);
    if (seen.has(path)) length += asText(value).length;
    seen.add(path);
    if (length <= MAX_REPEATED_TEXT) return value;
    const message = `A template repeats {{${path}}} beyond the limit of ${plural(MAX_REPEATED_TEXT, "character")}.`;
    throw new AwfError("bad_value", message);
  };
}

/** Escapes text so that it renders unchanged. */
export function escapeTemplate(text: string): string {
  return text.replaceAll("{{", ESCAPED_BRACES);
}

/**
 * Turns user text into a template. `bind` replaces each `{{path}}`, or returns undefined to escape it. Something like
 * `{{ goal | upper }}` with a bound name is not escaped: it renders unchanged either way, and this way `check` sees it.
 */
export function templateOf(text: string, bind: (path: string) => string | undefined): string {
  const pattern = new RegExp(`${PATH.source}|${MALFORMED_START}[^{}\\n]{0,80}\\}\\}|\\{\\{(?!\\{)`, "g");
  return text.replace(pattern, (match, path?: string, name?: string) => {
    if (name && bind(name) !== undefined) return match;
    return (path && bind(path)) ?? escapeTemplate(match);
  });
}

export type RenderText = (template: string, scope: Scope, lookUp: LookUp) => unknown;

/** Renders every string in a JSON value. A string that is exactly `{{path}}` keeps the value's type. */
export function renderJson(template: unknown, scope: Scope, renderText: RenderText = render): unknown {
  const lookUp = limitedLookUp(scope);
  const fill = (part: unknown): unknown => {
    if (typeof part === "string") {
      const path = ONE_PLACEHOLDER.exec(part)?.[1];
      return path === undefined ? renderText(part, scope, lookUp) : lookUp(path);
    }
    if (Array.isArray(part)) return part.map(fill);
    return isRecord(part) ? mapValues(part, fill) : part;
  };
  return fill(template);
}

/** The paths of all `{{path}}` placeholders in the strings of a JSON value. */
export function placeholderPaths(template: unknown): string[] {
  if (typeof template === "string")
    return Array.from(template.matchAll(PLACEHOLDER)).flatMap(([, path]) => path ?? []);
  return Object.values(template ?? {}).flatMap(placeholderPaths);
}

/** What looks like a placeholder and is not one, such as `{{ goal | upper }}`, with the name that it starts with. */
export function malformedPlaceholders(template: unknown): { text: string; field: string }[] {
  if (typeof template !== "string") return Object.values(template ?? {}).flatMap(malformedPlaceholders);
  const rest = template.replace(PLACEHOLDER, "…");
  return Array.from(rest.matchAll(MALFORMED), ([text, field = ""]) => ({ text, field }));
}

export function rootFieldOf(path: string): string {
  return path.replace(/\..*/, "");
}
