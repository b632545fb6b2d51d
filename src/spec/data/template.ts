import { mapValues } from "../objects.js";
import { asText, isRecord, type Scope, valueAt } from "../values.js";

const PATH = /\{\{\s*([A-Za-z]\w*(?:\.\w+)*)\s*\}\}/;
/** The escape sequence for a literal `{{`. */
const ESCAPED_BRACES = '{{"{{"}}';
const PLACEHOLDER = new RegExp(`${PATH.source}|\\{\\{"\\{\\{"\\}\\}`, "g");
const ONE_PLACEHOLDER = new RegExp(`^${PATH.source}$`);

/** Substitutes each `{{path}}` once, so braces inside a value stay braces. */
export function render(template: string, scope: Scope): string {
  return template.replace(PLACEHOLDER, (_, path?: string) => (path ? asText(valueAt(scope, path)) : "{{"));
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
  if (typeof template === "string") {
    const path = ONE_PLACEHOLDER.exec(template)?.[1];
    return path === undefined ? renderText(template, scope) : valueAt(scope, path);
  }
  if (Array.isArray(template)) return template.map((part) => renderJson(part, scope, renderText));
  if (!isRecord(template)) return template;
  return mapValues(template, (part) => renderJson(part, scope, renderText));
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
