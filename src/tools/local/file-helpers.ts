/** Helpers shared by the file tools and the vault tools. */
import { z } from "zod";
import { contentVersion } from "../../files/editing.js";
import type { GrantedFolder, ResolvedFile } from "../../files/granted-folder.js";
import { normalizeText } from "../../files/text.js";

const MAX_LISTED = 1000;

export const versionArgument = z
  .string()
  .optional()
  .describe("To replace what is there, the version that reading it gave");

/** The argument that names one of these roots. */
export function rootArgument(roots: readonly GrantedFolder[]): z.ZodOptional<z.ZodEnum> {
  return z
    .enum(roots.map(({ name }) => name))
    .optional()
    .describe(`Which one: ${roots[0]?.name} by default`);
}

export function rootNamed(roots: readonly GrantedFolder[], name: unknown): GrantedFolder {
  return roots.find((root) => root.name === name) ?? (roots[0] as GrantedFolder);
}

export function formatFile({ name }: ResolvedFile, text: string, warning?: string): string {
  return [
    `${name} (version ${contentVersion(text)})`,
    ...(warning ? [`Warning: ${warning}`] : []),
    "",
    normalizeText(text),
  ].join("\n");
}

export function formatWritten({ name }: ResolvedFile, newVersion: string): string {
  return `Wrote ${name} (version ${newVersion}).`;
}

export function formatListing(names: string[]): string {
  const more =
    names.length > MAX_LISTED ? [`(${names.length - MAX_LISTED} more. List a folder, or search.)`] : [];
  return [...names.slice(0, MAX_LISTED), ...more].join("\n") || "There are none.";
}
