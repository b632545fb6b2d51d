import { asText, isRecord, type Scope, valueAt } from "../values.js";

const PATH = /\{\{\s*([A-Za-z]\w*(?:\.\w+)*)\s*\}\}/;
/** How a template writes two braces that open nothing. */
const BRACES = '{{"{{"}}';
const PLACEHOLDER = new RegExp(`${PATH.source}|\\{\\{"\\{\\{"\\}\\}`, "g");
const ONE_PLACEHOLDER = new RegExp(`^${PATH.source}$`);

/** Substitutes each `{{path}}` once, so braces inside a value stay braces. */
export function render(template: string, scope: Scope): string {
  return template.replace(PLACEHOLDER, (_, path?: string) => (path ? asText(valueAt(scope, path)) : "{{"));
}

/** A template that renders as this very text. */
export function literal(text: string): string {
  return text.replaceAll("{{", BRACES);
}

/** Makes a template of a user's text. `bind` gives the template for a `{{path}}` in it, or nothing to keep it as text. */
export function templateOf(text: string, bind: (path: string) => string | undefined): string {
  const pattern = new RegExp(`${PATH.source}|\\{\\{(?!\\{)`, "g");
  return text.replace(pattern, (match, path?: string) => (path ? bind(path) : undefined) ?? literal(match));
}

export type Render = (template: string, scope: Scope) => unknown;

/** Renders every string in a JSON value. A string that is exactly `{{path}}` keeps the value's type. */
export function fill(template: unknown, scope: Scope, renderText: Render = render): unknown {
  if (typeof template === "string") {
    const path = ONE_PLACEHOLDER.exec(template)?.[1];
    return path === undefined ? renderText(template, scope) : valueAt(scope, path);
  }
  if (Array.isArray(template)) return template.map((part) => fill(part, scope, renderText));
  if (!isRecord(template)) return template;
  return Object.fromEntries(
    Object.entries(template).map(([key, part]) => [key, fill(part, scope, renderText)]),
  );
}

/** The paths that the strings of a JSON value read. */
export function pathsIn(template: unknown): string[] {
  if (typeof template === "string")
    return Array.from(template.matchAll(PLACEHOLDER)).flatMap(([, path]) => path ?? []);
  return typeof template === "object" && template !== null ? Object.values(template).flatMap(pathsIn) : [];
}

/** The field that a path starts at. */
export function rootOf(path: string): string {
  return path.replace(/\..*/, "");
}
