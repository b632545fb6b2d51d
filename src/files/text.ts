import { closeSync, openSync, readSync, realpathSync, type Stats, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { TextDecoder } from "node:util";
import { AwfError, type ErrorCode, messageOf } from "../spec/errors.js";

export const MB = 1024 * 1024;

const MAY_HOLD_SECRETS = /(^|[/\\])(\.|(awf|config)\.yaml$)/i;

const CHUNK_BYTES = MB / 2;

const MAX_PATH = 1000;
/** The end of a path, from its first segment that has a wildcard. */
const GLOB_PART = /[^/\\]*[*?{[].*$/;

const NOT_TEXT =
  "it is not UTF-8 text, but binary, UTF-16 or in an older encoding. " +
  'Save it as UTF-8 (in Excel, "CSV UTF-8"), or leave it out with a glob such as "notes/**/*.md"';

const SET_ENCODING =
  'Name its encoding, such as --encoding windows-1252 for a CSV file from Excel, or save it as UTF-8 (in Excel, "CSV UTF-8")';
const BYTE_ORDER_MARKS: Partial<Record<string, string>> = {
  fffe: "utf-16le",
  feff: "utf-16be",
  efbbbf: "utf-8",
};

/** Reads a UTF-8 file, removing any byte-order mark and converting line endings to LF. */
export function readText(file: string, maxBytes: number, code: ErrorCode = "bad_input"): string {
  return normalizeText(readRawText(file, maxBytes, code));
}

export function normalizeText(text: string): string {
  return text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
}

/** Reads a UTF-8 file and keeps its byte-order mark and line endings, so it can be written back unchanged. */
export function readRawText(file: string, maxBytes: number, code: ErrorCode = "bad_input"): string {
  return [...readTextChunks(file, maxBytes, code)].join("");
}

/**
 * Reads what `readRawText` does a piece at a time, so that the caller can stop early. With an `encoding`, a
 * byte-order mark decides, and a file that has none is read in that encoding.
 */
export function* readTextChunks(
  file: string,
  maxBytes: number,
  code: ErrorCode = "bad_input",
  encoding?: string,
): Iterable<string> {
  let descriptor: number | undefined;
  let decoder: TextDecoder | undefined;
  try {
    const stats = statSync(file);
    if (!stats.isFile()) throw new Error("it is not a regular file");
    descriptor = openSync(file, "r");
    const buffer = Buffer.allocUnsafe(Math.min(stats.size + 1024, CHUNK_BYTES));
    // A file can grow while it is read, so the bytes are counted too.
    for (let total = 0, length = -1; length !== 0; total += length) {
      if (Math.max(stats.size, total) > maxBytes)
        throw new Error(`it is larger than the limit of ${maxBytes / MB} MB`);
      length = readSync(descriptor, buffer);
      decoder ??= new TextDecoder(encoding && (encodingMarkedIn(buffer.subarray(0, length)) ?? encoding), {
        fatal: true,
        ignoreBOM: true,
      });
      const text = decoder.decode(buffer.subarray(0, length), { stream: length > 0 });
      if (text.includes("\0")) throw new TypeError("It has NUL bytes.");
      yield text;
    }
  } catch (error) {
    const notText = encoding
      ? `it is not ${decoder?.encoding.toUpperCase()} text. ${SET_ENCODING}`
      : NOT_TEXT;
    const cause = error instanceof TypeError ? notText : messageOf(error);
    throw new AwfError(code, `Cannot read ${file}: ${cause}.`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function encodingMarkedIn(start: Buffer): string | undefined {
  return BYTE_ORDER_MARKS[start.toString("hex", 0, 2)] ?? BYTE_ORDER_MARKS[start.toString("hex", 0, 3)];
}

/** Whether a file starts as UTF-8 text. */
export function looksLikeText(file: string): boolean {
  try {
    const [start] = readTextChunks(file, Number.POSITIVE_INFINITY);
    return start !== undefined;
  } catch {
    return false;
  }
}

/** Resolves a path and expands `~`, which MCP hosts and config files do not do as a shell does. */
export function absolutePath(path: string, from: string): string {
  return resolve(from, path.replace(/^~(?=$|[/\\])/, homedir));
}

export function isUrl(path: string): boolean {
  return /^[a-z][a-z\d+.-]+:\/\//i.test(path);
}

export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

export function isInside(path: string, folder: string): boolean {
  const subpath = relative(folder, path);
  return subpath.split(sep)[0] !== ".." && !isAbsolute(subpath);
}

/** Resolves symlinks in the part of the path that exists. */
function realPath(path: string): string {
  if (statOf(path)) return realpathSync(path);
  return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
}

/** Leaves out each path that leads to the same file as an earlier one. */
export function distinctFiles(paths: readonly string[]): string[] {
  const seen = new Set<string>();
  return paths.filter((path) => {
    const target = statOf(path) ? realpathSync.native(path) : path;
    return !seen.has(target) && seen.add(target);
  });
}

/** Whether a path is inside one of these folders after symlinks are resolved. */
export function isRealPathInside(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) => isInside(realPath(path), realPath(folder)));
}

/** The base of a caller's relative paths and, for a guest, the folders that its paths must stay inside. */
export interface PathScope {
  cwd: string;
  roots?: readonly string[];
}

/** Whether a file found in a folder or by a glob is a hidden or settings file, which a guest may not read. */
export function isHiddenFromGuest(file: string, { roots }: PathScope): boolean {
  return roots !== undefined && MAY_HOLD_SECRETS.test(basename(file));
}

/** Resolves a caller's path. A guest's may also be relative to a root, since hosts start servers anywhere. */
export function resolveCallerPath(given: string, { cwd, roots }: PathScope): string {
  const path = given.startsWith("file:///") ? fileURLToPath(given) : given;
  if (isUrl(path))
    throw new AwfError(
      "bad_input",
      `${path} is a URL, and awf does not read URLs. Download it, and give the file's path.`,
    );
  if (!roots) return absolutePath(path, cwd);
  if (path.length > MAX_PATH) throw new AwfError("refused", `A path can have ${MAX_PATH} characters.`);
  const pathsFromRoots = (file: string): string[] =>
    roots.flatMap((root) =>
      isRealPathInside(file, [root]) ? [relative(realPath(root), realPath(file))] : [],
    );
  const inside = [cwd, ...roots]
    .map((base) => absolutePath(path, base))
    .filter((file) => roots.some((root) => isInside(file, root)) || pathsFromRoots(file).length > 0);
  const file = inside.find(statOf) ?? inside.find((one) => statOf(one.replace(GLOB_PART, ""))) ?? inside[0];
  const subpaths = file ? pathsFromRoots(file) : [];
  if (file && subpaths.some((subpath) => !MAY_HOLD_SECRETS.test(subpath))) return file;
  const why =
    subpaths.length > 0
      ? "is hidden or holds settings, so this server does not read it"
      : `is outside the folders that this server may read (${roots.join(", ") || "none"}). Its operator can grant one with --allow-dir`;
  throw new AwfError("refused", `${path} ${why}.`);
}
