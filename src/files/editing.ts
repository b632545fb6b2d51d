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
import { hashOf } from "./hash.js";
import { withLock } from "./lock.js";
import type { Located } from "./root.js";
import { MB, plainText, readExactly, statOf } from "./text.js";

export const MAX_FILE_BYTES = 5 * MB;

export function textOf({ file, name }: Located): string {
  if (!statOf(file)) throw new AwfError("not_found", `There is no file ${JSON.stringify(name)}.`);
  return readExactly(file, MAX_FILE_BYTES);
}

/** A short hash of a file's content, with which a write states the version that it expects to replace. */
export function versionOf(text: string): string {
  return hashOf(text).slice(0, 8);
}

/** Converts `text` to the line ending that most lines of `sample` have. */
export function withEndingsOf(sample: string, text: string): string {
  const isWindows = 2 * (sample.split("\r\n").length - 1) > sample.split("\n").length - 1;
  return isWindows ? plainText(text).replaceAll("\n", "\r\n") : plainText(text);
}

/** Creates a file, or replaces one that is still at `version`. Returns the new version. */
export function write(place: Located, content: string, version: string | undefined): string {
  const name = JSON.stringify(place.name);
  if (!statOf(place.file)) {
    if (version)
      throw new AwfError(
        "refused",
        `${name} is gone since it was read. To write it afresh, give no version.`,
      );
    return writeAtomically(place, content, undefined);
  }
  if (!version) throw new AwfError("refused", `${name} exists. To replace it, read it and give its version.`);
  return change(place, (before) => {
    if (versionOf(before) !== version) throw conflictError(place);
    return `${before.startsWith("\ufeff") ? "\ufeff" : ""}${withEndingsOf(before, content)}`;
  });
}

export function change(place: Located, edit: (text: string) => string): string {
  return withLock(place.file, () => {
    const before = textOf(place);
    return writeAtomically(place, edit(before), before);
  });
}

/** Appends whole lines in a single write. Returns the new version. */
export function append(place: Located, content: string): string {
  return withLock(place.file, () => {
    const before = statOf(place.file) ? textOf(place) : "";
    const added = withEndingsOf(
      before,
      `${/[^\n\ufeff]$/.test(before.slice(-1)) ? "\n" : ""}${content}${content.endsWith("\n") ? "" : "\n"}`,
    );
    checkSize(place, before + added);
    mkdirSync(dirname(place.file), { recursive: true });
    appendFileSync(place.file, added, { flush: true });
    return versionOf(before + added);
  });
}

function writeAtomically(place: Located, text: string, before: string | undefined): string {
  const { file } = place;
  checkSize(place, text);
  // Check the permission first, because a rename would replace even a read-only file.
  if (before !== undefined) accessSync(file, constants.W_OK);
  mkdirSync(dirname(file), { recursive: true });
  const tempFile = join(dirname(file), `.${randomUUID()}.tmp`);
  try {
    writeFileSync(tempFile, text, { flush: true });
    if (before === undefined) writeFileSync(file, "", { flag: "wx" });
    else if (textOf(place) !== before) throw conflictError(place);
    chmodSync(tempFile, statOf(file)?.mode ?? 0o600);
    renameSync(tempFile, file);
  } finally {
    rmSync(tempFile, { force: true });
  }
  return versionOf(text.toWellFormed());
}

function checkSize({ name }: Located, text: string): void {
  if (Buffer.byteLength(text) > MAX_FILE_BYTES)
    throw new AwfError(
      "refused",
      `${JSON.stringify(name)} would pass the limit of ${MAX_FILE_BYTES / MB} MB.`,
    );
  if (text.includes("\0")) throw new AwfError("refused", "Text cannot hold a NUL character.");
}

function conflictError({ name }: Located): AwfError {
  return new AwfError(
    "refused",
    `${JSON.stringify(name)} has changed since it was read, so it was not written. Read it again.`,
  );
}
