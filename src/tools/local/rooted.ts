/** Helpers shared by the file tools and the vault tools. */
import { z } from "zod";
import { versionOf } from "../../files/editing.js";
import type { Located, Root } from "../../files/root.js";
import { plainText } from "../../files/text.js";

const MAX_LISTED = 1000;

export const version = z
  .string()
  .optional()
  .describe("To replace what is there, the version that reading it gave");

/** The argument that names one of these roots. */
export function rootName(roots: readonly Root[]): z.ZodOptional<z.ZodEnum> {
  return z
    .enum(roots.map(({ name }) => name))
    .optional()
    .describe(`Which one: ${roots[0]?.name} by default`);
}

export function rootNamed(roots: readonly Root[], name: unknown): Root {
  return roots.find((root) => root.name === name) ?? (roots[0] as Root);
}

export function shown({ name }: Located, text: string, warning?: string): string {
  return [
    `${name} (version ${versionOf(text)})`,
    ...(warning ? [`Warning: ${warning}`] : []),
    "",
    plainText(text),
  ].join("\n");
}

export function written({ name }: Located, newVersion: string): string {
  return `Wrote ${name} (version ${newVersion}).`;
}

export function listed(names: string[]): string {
  const more =
    names.length > MAX_LISTED ? [`(${names.length - MAX_LISTED} more. List a folder, or search.)`] : [];
  return [...names.slice(0, MAX_LISTED), ...more].join("\n") || "There are none.";
}
