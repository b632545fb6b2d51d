import { randomUUID } from "node:crypto";
import { accessSync, constants, mkdirSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { AwfError, messageOf } from "../spec/errors.js";
import { hashOf } from "./hash.js";

/** Marks result files, so that they never overwrite a user's file and are never read back as items. */
export const RESULT_SUFFIX = ".result.md";

export function prepareOutFolder(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
    accessSync(folder, constants.W_OK);
  } catch (error) {
    throw new AwfError("bad_input", `Results cannot be written to ${folder}: ${messageOf(error)}.`);
  }
}

export async function writeFileAtomic(
  file: string,
  content: string | Buffer | Iterable<string>,
  options?: { mode?: number },
): Promise<void> {
  const tempFile = join(dirname(file), `.${randomUUID()}.tmp`);
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(tempFile, content, options);
    await rename(tempFile, file);
  } catch (error) {
    await rm(tempFile).catch(() => {});
    throw new AwfError("out", `${file} cannot be written: ${messageOf(error)}.`);
  }
}

export function resultWriterFor(folder: string): (name: string, value: unknown) => Promise<void> {
  return (name, value) =>
    writeFileAtomic(
      join(folder, `${fileNameOf(name)}${RESULT_SUFFIX}`),
      `${typeof value === "string" ? value : JSON.stringify(value, null, 2)}\n`,
    );
}

/** A safe relative path for an item's name. A name that had to change gets a hash, to avoid collisions. */
function fileNameOf(name: string): string {
  const parts = name.split("/").map((part) => part.replace(/[\p{Cc}\\:*?"<>|]|^\.+$|^$/gu, "_"));
  const safe = parts
    .map((part) => (Buffer.byteLength(part) > 200 ? Array.from(part).slice(0, 50).join("") : part))
    .join("/");
  return safe === name ? name : `${safe} ${hashOf(name).slice(0, 6)}`;
}
