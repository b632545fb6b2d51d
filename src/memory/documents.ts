import { realpathSync } from "node:fs";
import { basename, join, relative, sep } from "node:path";
import { globSync } from "tinyglobby";
import { PACKAGE_ROOT } from "../files/package.js";
import { distinctFiles, isInside, statOf } from "../files/text.js";
import { AwfError } from "../spec/errors.js";
import { type DocumentMatches, FileIndex, statWithinLimits } from "./file-index.js";
import type { SearchContext } from "./retrieve.js";

export const MANUAL_FOLDER = join(PACKAGE_ROOT, "docs");
const EXTENSIONS = ["md", "markdown", "mdx", "txt", "text", "rst"];

const MAX_CACHED_INDEXES = 4;

/** Throws if the paths cannot be searched, so that a run fails before it spends anything. */
export function checkDocuments(paths: readonly string[]): void {
  statWithinLimits(documentsIn(paths));
}

/** Lists the Markdown and text files at a path, skipping hidden files, symlinks and node_modules. */
export function textFilesAt(path: string): string[] {
  if (!statOf(path)?.isDirectory()) return [path];
  return globSync(`**/*.{${EXTENSIONS.join(",")}}`, {
    cwd: path,
    absolute: true,
    ignore: "**/node_modules/**",
    followSymbolicLinks: false,
    caseSensitiveMatch: false,
  });
}

/** The text files at several paths. A file that more than one of them leads to is listed once. */
export function documentsIn(paths: readonly string[], filesAt = documentsAt): string[] {
  const byTarget = new Map<string, string>();
  for (const path of distinctFiles(paths)) {
    const files = filesAt(path);
    // The path itself may be a link, but no link below it is followed.
    const real = realpathSync.native(path);
    for (const file of files) {
      const target = join(real, relative(path, file));
      if (!byTarget.has(target)) byTarget.set(target, file);
    }
  }
  return [...byTarget.values()];
}

/** Like `textFilesAt`, but throws if there are none. */
export function documentsAt(path: string): string[] {
  if (!statOf(path))
    throw new AwfError("bad_input", `There is no folder or file ${path} to search. Check the docs path.`);
  const files = textFilesAt(path);
  if (files.length > 0) return files;
  throw new AwfError(
    "bad_input",
    `The folder ${path} has no Markdown or text file (.${EXTENSIONS.join(", .")}).`,
  );
}

export function citationPath(file: string, cwd: string): string {
  return isInside(file, cwd) ? relative(cwd, file).replaceAll(sep, "/") : file;
}

/** An LRU cache of in-memory indexes for the most recently searched folders. */
export class DocumentIndexes {
  readonly #indexes = new Map<string, FileIndex>();

  constructor(private readonly cwd: string) {}

  /** With no paths, searches awf's own manual. */
  async search(
    paths: readonly string[],
    question: string,
    limit: number,
    searchContext?: SearchContext,
  ): Promise<DocumentMatches> {
    const found = documentsIn(paths.length > 0 ? paths : [MANUAL_FOLDER]);
    const nameOf = (file: string): string =>
      paths.length > 0 ? citationPath(file, this.cwd) : `awf-manual/${basename(file)}`;
    const files = found.map((file) => ({ file, name: nameOf(file) }));
    return this.indexOf(JSON.stringify(paths)).searchIn(files, question, limit, searchContext);
  }

  indexOf(key: string): FileIndex {
    const index = this.#indexes.get(key) ?? new FileIndex();
    this.#indexes.delete(key);
    this.#indexes.set(key, index);
    for (const old of [...this.#indexes.keys()].slice(0, -MAX_CACHED_INDEXES)) this.#indexes.delete(old);
    return index;
  }
}
