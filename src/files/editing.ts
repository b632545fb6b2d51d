/** Edits to a user's files. All are synchronous, so that the tool calls of one turn cannot interleave. */
import { randomUUID } from "node:crypto";
import {
  accessSync,
  appendFileSync,
  chmodSync,
  constants,
  mkdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { AwfError } from "../spec/errors.js";
import type { ResolvedFile } from "./granted-folder.js";
import { hashOf } from "./hash.js";
import { withLock } from "./lock.js";
import { MB, normalizeText, readRawText, statOf } from "./text.js";

export const MAX_FILE_BYTES = 5 * MB;

export function readUserFile({ file, name }: ResolvedFile): string {
  if (!statOf(file)) throw new AwfError("not_found", `There is no file ${JSON.stringify(name)}.`);
  return readRawText(file, MAX_FILE_BYTES);
}

/** A short hash of a file's content, with which a write states the version that it expects to replace. */
export function contentVersion(text: string): string {
  return hashOf(text).slice(0, 8);
}

/** Converts `text` to the line ending that most lines of `sample` have. */
export function withLineEndingsOf(sample: string, text: string): string {
  const isWindows = 2 * (sample.split("\r\n").length - 1) > sample.split("\n").length - 1;
  return isWindows ? normalizeText(text).replaceAll("\n", "\r\n") : normalizeText(text);
}

/** Creates a file, or replaces one that is still at `version`. Returns the new version. */
export function writeUserFile(place: ResolvedFile, content: string, version: string | undefined): string {
  const name = JSON.stringify(place.name);
  if (!statOf(place.file)) {
    if (!version) return writeAtomically(place, content, undefined);
    throw new AwfError("refused", `${name} is gone since it was read. To write it afresh, give no version.`);
  }
  if (!version) throw new AwfError("refused", `${name} exists. To replace it, read it and give its version.`);
  return editUserFile(place, (before) => {
    if (contentVersion(before) !== version) throw conflictError(place);
    return `${before.startsWith("\ufeff") ? "\ufeff" : ""}${withLineEndingsOf(before, content)}`;
  });
}

export function editUserFile(place: ResolvedFile, edit: (text: string) => string): string {
  return withLock(place.file, () => {
    const before = readUserFile(place);
    return writeAtomically(place, edit(before), before);
  });
}

/** Appends whole lines in a single write. Returns the new version. */
export function appendToUserFile(place: ResolvedFile, content: string): string {
  return withLock(place.file, () => {
    const before = statOf(place.file) ? readUserFile(place) : "";
    const separator = /[^\n\ufeff]$/.test(before.slice(-1)) ? "\n" : "";
    const added = withLineEndingsOf(before, `${separator}${content}${content.endsWith("\n") ? "" : "\n"}`);
    checkSize(place, before + added);
    mkdirSync(dirname(place.file), { recursive: true });
    appendFileSync(place.file, added, { flush: true });
    return contentVersion(before + added);
  });
}

function writeAtomically(place: ResolvedFile, text: string, before: string | undefined): string {
  const { file } = place;
  checkSize(place, text);
  // Check the permission first, because a rename would replace even a read-only file.
  if (before !== undefined) accessSync(file, constants.W_OK);
  mkdirSync(dirname(file), { recursive: true });
  const tempFile = join(dirname(file), `.${randomUUID()}.tmp`);
  try {
    writeFileSync(tempFile, text, { flush: true });
    if (before === undefined) writeFileSync(file, "", { flag: "wx" });
    else if (readUserFile(place) !== before) throw conflictError(place);
    chmodSync(tempFile, statOf(file)?.mode ?? 0o600);
    renameSync(tempFile, file);
  } finally {
    rmSync(tempFile, { force: true });
  }
  return contentVersion(text.toWellFormed());
}

function checkSize({ name }: ResolvedFile, text: string): void {
  if (Buffer.byteLength(text) > MAX_FILE_BYTES) {
    const message = `${JSON.stringify(name)} would pass the limit of ${MAX_FILE_BYTES / MB} MB.`;
    throw new AwfError("refused", message);
  }
  if (text.includes("\0")) throw new AwfError("refused", "Text cannot hold a NUL character.");
}

function conflictError({ name }: ResolvedFile): AwfError {
  const message = `${JSON.stringify(name)} has changed since it was read, so it was not written. Read it again.`;
  return new AwfError("refused", message);
}
