import { dirname, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import Sqlite from "better-sqlite3";
import { globSync } from "tinyglobby";
import { isInside, MB, readText, statOf } from "../files/text.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { hashOf } from "../store/hash.js";
import { indexable, matchAny } from "../store/words.js";
import { type Passage, passagesOf } from "./passages.js";

const MANUAL = fileURLToPath(new URL("../../docs", import.meta.url));
const EXTENSIONS = ["md", "markdown", "mdx", "txt", "text", "rst"];
const MAX_FILES = 20_000;
const MAX_FILE_BYTES = 5 * MB;
const MAX_BYTES = 200 * MB;
const KEPT_INDEXES = 4;

export interface Found {
  passages: (Passage & { file: string })[];
  /** How many files were searched. */
  files: number;
  /** Why each of the others could not be read. */
  skipped: string[];
}

interface DocumentFile {
  path: string;
  size: number;
  changedAt: number;
}

interface Index extends Omit<Found, "passages"> {
  db: Sqlite.Database;
}

/** The Markdown and text files at these paths. A folder's hidden files, links and node_modules are left out. */
export function listDocuments(paths: readonly string[]): DocumentFile[] {
  const files = new Set(paths.flatMap(filesAt));
  if (files.size > MAX_FILES) throw tooMany(`${MAX_FILES.toLocaleString("en")} files`);
  const documents = [...files].sort().map((path) => {
    const { size = 0, mtimeMs = 0 } = statOf(path) ?? {};
    return { path, size, changedAt: mtimeMs };
  });
  const bytes = documents.reduce((sum, { size }) => sum + (size > MAX_FILE_BYTES ? 0 : size), 0);
  if (bytes > MAX_BYTES) throw tooMany(`${MAX_BYTES / MB} MB`);
  return documents;
}

function filesAt(path: string): string[] {
  const stats = statOf(path);
  if (!stats)
    throw new AwfError("bad_input", `There is no folder or file ${path} to search. Check the docs path.`);
  if (!stats.isDirectory()) return [path];
  const files = globSync(`**/*.{${EXTENSIONS.join(",")}}`, {
    cwd: path,
    absolute: true,
    ignore: "**/node_modules/**",
    followSymbolicLinks: false,
    caseSensitiveMatch: false,
  });
  if (files.length > 0) return files;
  throw new AwfError(
    "bad_input",
    `The folder ${path} has no Markdown or text file (.${EXTENSIONS.join(", .")}).`,
  );
}

function tooMany(limit: string): AwfError {
  return new AwfError("bad_input", `The documents pass the limit of ${limit}. Name a smaller folder.`);
}

/** Ranks passages by BM25. An index lives in memory, and is built again once a file has changed. */
export class Documents {
  readonly #indexes = new Map<string, Index>();

  constructor(private readonly cwd: string) {}

  /** With no paths, searches awf's own manual. */
  search(paths: readonly string[], question: string, limit: number): Found {
    const { db, ...index } =
      paths.length > 0 ? this.#index(paths, this.cwd) : this.#index([MANUAL], dirname(MANUAL));
    const query = matchAny(question);
    if (!query) return { ...index, passages: [] };
    const select = db.prepare<unknown[], Found["passages"][number]>(
      `SELECT file, line, heading, text FROM passages WHERE passages MATCH ?
       ORDER BY bm25(passages, 2, 1), rowid LIMIT ?`,
    );
    return { ...index, passages: select.all(query, limit) };
  }

  close(): void {
    for (const { db } of this.#indexes.values()) db.close();
    this.#indexes.clear();
  }

  #index(paths: readonly string[], base: string): Index {
    const files = listDocuments(paths);
    const key = hashOf(JSON.stringify([base, files]));
    let index = this.#indexes.get(key);
    if (!index) {
      if (this.#indexes.size >= KEPT_INDEXES) this.close();
      index = build(files, base);
      this.#indexes.set(key, index);
    }
    return index;
  }
}

function build(files: DocumentFile[], base: string): Index {
  const db = new Sqlite(":memory:");
  db.exec(`CREATE VIRTUAL TABLE passages USING fts5 (title, words, file UNINDEXED, line UNINDEXED,
    heading UNINDEXED, text UNINDEXED, tokenize = 'porter unicode61 remove_diacritics 2')`);
  const insert = db.prepare("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)");
  const skipped: string[] = [];
  db.transaction(() => {
    for (const { path } of files) {
      const file = isInside(path, base) ? relative(base, path).replaceAll(sep, "/") : path;
      try {
        for (const { line, heading, text } of passagesOf(readText(path, MAX_FILE_BYTES))) {
          insert.run(indexable(heading), indexable(text), file, line, heading, text);
        }
      } catch (error) {
        skipped.push(messageOf(error));
      }
    }
  })();
  return { db, files: files.length - skipped.length, skipped };
}
