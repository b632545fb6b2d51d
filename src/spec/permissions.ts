import { z } from "zod";
import { choices, nearest } from "./errors.js";

const pattern = z
  .string()
  .max(200)
  .regex(/^[\w.*-]+$/, "expected a tool's name, in which * stands for any text");
const patterns = (description: string): z.ZodArray<z.ZodString> => z.array(pattern).describe(description);

export const permissionsSchema = z
  .strictObject({
    allow: patterns("Tools that a wider pattern under ask does not cover"),
    ask: patterns("Tools whose every call a person must approve"),
    deny: patterns("Tools that are never called"),
  })
  .partial()
  .describe("Which tools need approval or are denied: { allow, ask, deny }");

export type Permissions = z.output<typeof permissionsSchema>;
export type Permission = keyof Permissions;

export function isPattern(name: string): boolean {
  return name.includes("*");
}

export function matchesToolPattern(pattern: string, name: string): boolean {
  const [first = "", ...parts] = pattern.split("*");
  const last = parts.pop();
  if (last === undefined) return pattern === name;
  let at = name.startsWith(first) ? first.length : -1;
  for (const part of parts)
    at = at >= 0 && name.includes(part, at) ? name.indexOf(part, at) + part.length : -1;
  return at >= 0 && name.slice(at).endsWith(last);
}

/**
 * Returns the strictest permission of any layer, so that no layer can widen another. Within a layer, deny
 * wins, and then the more specific pattern. `approval: "required"` acts as one more layer.
 */
export function permissionFor(
  { name, approval }: { name: string; approval?: "required" },
  layers: readonly Permissions[],
): Permission {
  const specificity = (patterns: string[] = []): number => {
    const matching = patterns.filter((known) => matchesToolPattern(known, name));
    return Math.max(-1, ...matching.map((known) => known.replaceAll("*", "").length));
  };
  if (layers.some(({ deny }) => specificity(deny) >= 0)) return "deny";
  const isAsked = layers.some(({ allow, ask }) => specificity(ask) >= Math.max(0, specificity(allow)));
  return approval || isAsked ? "ask" : "allow";
}

export function uniqueLayers(...layers: (Permissions | undefined)[]): Permissions[] {
  const given = layers.filter((layer) => layer !== undefined);
  return [...new Map(given.map((layer) => [JSON.stringify(layer), layer])).values()];
}

/** Warns of likely typos, which leave a tool unrestricted. Other unknown names may be another workflow's. */
export function permissionTypos(layers: readonly Permissions[], names: string[]): string[] {
  return [...new Set(layers.flatMap(({ ask = [], deny = [] }) => [...ask, ...deny]))].flatMap((given) => {
    if (names.some((name) => matchesToolPattern(given, name))) return [];
    const problem = `The permissions name "${given}", which is not a tool.`;
    if (given.startsWith("mcp__"))
      return `${problem} In awf, a server's tools have no "mcp__" before their names.`;
    return !isPattern(given) && nearest(given, names) ? `${problem} ${choices(names, given)}` : [];
  });
}
