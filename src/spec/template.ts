import { asText, isRecord, type Scope, valueAt } from "./values.js";

const PLACEHOLDER = /\{\{\s*([A-Za-z]\w*(?:\.\w+)*)\s*\}\}/g;
const ONE_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);

/** Substitutes each `{{path}}` once, so braces inside a value stay braces. */
export function render(template: string, scope: Scope): string {
  return template.replace(PLACEHOLDER, (_, path: string) => asText(valueAt(scope, path)));
}

/** Renders every string in a JSON value. A string that is exactly `{{path}}` keeps the value's type. */
export function fill(template: unknown, scope: Scope): unknown {
  if (typeof template === "string") {
    const path = ONE_PLACEHOLDER.exec(template)?.[1];
    return path === undefined ? render(template, scope) : valueAt(scope, path);
  }
  if (Array.isArray(template)) return template.map((part) => fill(part, scope));
  if (!isRecord(template)) return template;
  return Object.fromEntries(Object.entries(template).map(([key, part]) => [key, fill(part, scope)]));
}

/** The paths that the strings of a JSON value read. */
export function pathsIn(template: unknown): string[] {
  if (typeof template === "string")
    return Array.from(template.matchAll(PLACEHOLDER), ([, path = ""]) => path);
  return typeof template === "object" && template !== null ? Object.values(template).flatMap(pathsIn) : [];
}
