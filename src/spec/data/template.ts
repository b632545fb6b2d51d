import { AwfError } from "../errors.js";
import { mapValues } from "../objects.js";
import { asText, isRecord, plural, type Scope, valueAt } from "../values.js";

const PATH = /\{\{\s*([A-Za-z]\w*(?:\.\w+)*)\s*\}\}/;
/** The escape sequence for a literal `{{`. */
const ESCAPED_BRACES = '{{"{{"}}';
const PLACEHOLDER = new RegExp(`${PATH.source}|\\{\\{"\\{\\{"\\}\\}`, "g");
const ONE_PLACEHOLDER = new RegExp(`^${PATH.source}$`);

const MAX_REPEATED_TEXT = 50_000_000;

/** Substitutes each `{{path}}` once, so braces inside a value stay braces. */
export function render(template: string, scope: Scope): string {
  checkRepeats(template, scope);
  return template.replace(PLACEHOLDER, (_, path?: string) => (path ? asText(valueAt(scope, path)) : "{{"));
}

/** A short template that names a large value many times would fill the memory. */
function checkRepeats(template: unknown, scope: Scope): void {
  const seen = new Set<string>();
  let length = 0;
  for (const path of placeholderPaths(template)) {
    if (seen.has(path)) length += asText(valueAt(scope, path)).length;
    seen.add(path);
    if (length <= MAX_REPEATED_TEXT) continue;
    const message = `A template repeats {{${path}}} beyond the limit of ${plural(MAX_REPEATED_TEXT, "character")}.`;
    throw new AwfError("bad_value", message);
  }
}

/** Escapes text so that it renders unchanged. */
export function escapeTemplate(text: string): string {
  return text.replaceAll("{{", ESCAPED_BRACES);
}

/** Turns user text into a template. `bind` replaces each `{{path}}`, or returns undefined to escape it. */
export function templateOf(text: string, bind: (path: string) => string | undefined): string {
  const pattern = new RegExp(`${PATH.source}|\\{\\{(?!\\{)`, "g");
  return text.replace(pattern, (match, path?: string) => (path && bind(path)) ?? escapeTemplate(match));
}

export type RenderText = (template: string, scope: Scope) => unknown;

/** Renders every string in a JSON value. A string that is exactly `{{path}}` keeps the value's type. */
export function renderJson(template: unknown, scope: Scope, renderText: RenderText = render): unknown {
  const fill = (part: unknown): unknown => {
    if (typeof part === "string") {
      const path = ONE_PLACEHOLDER.exec(part)?.[1];
      return path === undefined ? renderText(part, scope) : valueAt(scope, path);
    }
    if (Array.isArray(part)) return part.map(fill);
    return isRecord(part) ? mapValues(part, fill) : part;
  };
  checkRepeats(template, scope);
  return fill(template);
}

/** The paths of all `{{path}}` placeholders in the strings of a JSON value. */
export function placeholderPaths(template: unknown): string[] {
  if (typeof template === "string")
    return Array.from(template.matchAll(PLACEHOLDER)).flatMap(([, path]) => path ?? []);
  return Object.values(template ?? {}).flatMap(placeholderPaths);
}

export function rootFieldOf(path: string): string {
  return path.replace(/\..*/, "");
}
