import { realpathSync } from "node:fs";
import { basename, join, relative, sep } from "node:path";
import { globSync } from "tinyglobby";
import {
  DOCUMENT_FORMATS,
  extensionOf,
  isLitter,
  TEXT_EXTENSIONS,
  unknownKindWarnings,
} from "../files/documents/kinds.js";
import { DocumentReader } from "../files/documents/reader.js";
import { distinctFiles, isInside, statOf } from "../files/text.js";
import { AwfError } from "../spec/errors.js";
import { type DocumentMatches, FileIndex, statWithinLimits } from "./file-index.js";
import { MANUAL_FOLDER } from "./manual.js";
import type { SearchContext } from "./retrieve.js";

const MAX_CACHED_INDEXES = 4;

/** The files at some paths: those that can be searched, and those of a kind that has no reader. */
export interface DocumentListing {
  files: string[];
  unknown: string[];
}

/** A path that names a file is read whatever its extension. A file that several paths lead to is listed once. */
export function listDocuments(paths: readonly string[], reader: DocumentReader): DocumentListing {
  const [known, unknown] = [new Map<string, string>(), new Map<string, string>()];
  for (const path of distinctFiles(paths)) {
    // The path itself may be a link, but no link below it is followed.
    const real = realpathSync.native(path);
    for (const file of filesAt(path)) {
      const list = file === path || isSearchable(file, reader) ? known : unknown;
      const target = join(real, relative(path, file));
      if (!list.has(target)) list.set(target, file);
    }
  }
  for (const target of known.keys()) unknown.delete(target);
  return { files: [...known.values()], unknown: [...unknown.values()] };
}

/** Like `listDocuments`, but throws if a path is missing or has nothing to search. */
export function requireDocuments(paths: readonly string[], reader: DocumentReader): DocumentListing {
  const absent = paths.find((path) => !statOf(path));
  if (absent)
    throw new AwfError("bad_input", `There is no folder or file ${absent} to search. Check the docs path.`);
  const listing = listDocuments(paths, reader);
  const hasNone = (path: string): boolean =>
    paths.length === 1
      ? listing.files.length === 0
      : !filesAt(path).some((file) => file === path || isSearchable(file, reader));
  const empty = distinctFiles(paths).find(hasNone);
  if (!empty) return listing;
  const extensions = [...TEXT_EXTENSIONS, ...Object.keys(DOCUMENT_FORMATS)].join(", ");
  const problem = `The folder ${empty} has no Markdown or text file, and no document (${extensions}).`;
  throw new AwfError("bad_input", [problem, ...unknownKindWarnings(filesAt(empty)).slice(0, 3)].join(" "));
}

function isSearchable(file: string, reader: DocumentReader): boolean {
  return TEXT_EXTENSIONS.includes(extensionOf(file)) || reader.hasReaderFor(file);
}

/** Lists the files at a path, without hidden files, symlinks and node_modules. */
function filesAt(path: string): string[] {
  if (!statOf(path)?.isDirectory()) return [path];
  const options = { cwd: path, absolute: true, ignore: "**/node_modules/**", followSymbolicLinks: false };
  return globSync("**/*", options).filter((file) => !isLitter(file));
}

export function citationPath(file: string, cwd: string): string {
  return isInside(file, cwd) ? relative(cwd, file).replaceAll(sep, "/") : file;
}

/** An LRU cache of in-memory indexes for the most recently searched folders. */
export class DocumentIndexes {
  readonly #indexes = new Map<string, FileIndex>();

  constructor(
    private readonly cwd: string,
    private readonly reader: DocumentReader = new DocumentReader(),
  ) {}

  /** Throws if the paths cannot be searched, so that a run fails before it spends anything. */
  check(paths: readonly string[]): void {
    statWithinLimits(requireDocuments(paths, this.reader).files, this.reader);
  }

  /** Indexes the paths ahead of a search, and returns a warning for whatever it had to skip. */
  async warnings(paths: readonly string[], signal?: AbortSignal): Promise<string[]> {
    const { files, unknown } = requireDocuments(paths, this.reader);
    const index = this.indexOf(JSON.stringify(paths));
    const { skipped } = await index.withLock(() => index.refresh(files, { signal }));
    return [...skipped, ...unknownKindWarnings(unknown.map((file) => citationPath(file, this.cwd)))];
  }

  /** With no paths, searches awf's own manual. */
  async search(
    paths: readonly string[],
    question: string,
    limit: number,
    searchContext?: SearchContext,
  ): Promise<DocumentMatches> {
    const found = requireDocuments(paths.length > 0 ? paths : [MANUAL_FOLDER], this.reader).files;
    const nameOf = (file: string): string =>
      paths.length > 0 ? citationPath(file, this.cwd) : `awf-manual/${basename(file)}`;
    const files = found.map((file) => ({ file, name: nameOf(file) }));
    return this.indexOf(JSON.stringify(paths)).searchIn(files, question, limit, searchContext);
  }

  indexOf(key: string): FileIndex {
    const index = this.#indexes.get(key) ?? new FileIndex(this.reader);
    this.#indexes.delete(key);
    this.#indexes.set(key, index);
    for (const old of [...this.#indexes.keys()].slice(0, -MAX_CACHED_INDEXES)) this.#indexes.delete(old);
    return index;
  }
}
