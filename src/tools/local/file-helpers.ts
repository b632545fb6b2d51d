/** Helpers shared by the file tools and the vault tools. */
import { z } from "zod";
import { type Extracted, textOf } from "../../files/documents/extracted.js";
import { omissionWarning } from "../../files/documents/reader.js";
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
  const names = roots.map(({ name }) => name);
  return z.enum(names).optional().describe(`Which one: ${names[0]} by default`);
}

export function rootNamed(roots: readonly GrantedFolder[], name: unknown): GrantedFolder {
  return roots.find((root) => root.name === name) ?? (roots[0] as GrantedFolder);
}

export function formatFile({ name }: ResolvedFile, text: string, warning?: string): string {
  const warningLine = warning ? `Warning: ${warning}\n` : "";
  return `${name} (version ${contentVersion(text)})\n${warningLine}\n${normalizeText(text)}`;
}

export function formatDocument({ name }: ResolvedFile, document: Extracted): string {
  const warning = omissionWarning(name, document);
  return `${name} (its text, which cannot be edited)\n${warning ? `Warning: ${warning}\n` : ""}\n${textOf(document)}`;
}

export function formatWritten({ name }: ResolvedFile, newVersion: string): string {
  return `Wrote ${name} (version ${newVersion}).`;
}

export function formatListing(names: string[]): string {
  const more =
    names.length > MAX_LISTED ? [`(${names.length - MAX_LISTED} more. List a folder, or search.)`] : [];
  return [...names.slice(0, MAX_LISTED), ...more].join("\n") || "There are none.";
}
