import type { Stats } from "node:fs";
import { basename, extname } from "node:path";
import Sqlite from "better-sqlite3";
import { MAX_FILE_BYTES } from "../files/editing.js";
import type { Located } from "../files/root.js";
import { MB, readText, statOf } from "../files/text.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { breather, oneAtATime } from "../spec/scheduling.js";
import { indexable, matchAny, TOKENIZER } from "../store/words.js";
import { type Passage, passagesOf } from "./passages.js";

const MAX_FILES = 20_000;
const MAX_BYTES = 200 * MB;

export interface Found {
  passages: (Passage & { file: string })[];
  /** How many files were searched. */
  files: number;
  /** Why each of the others could not be read. */
  skipped: string[];
}

interface Indexed {
  stamp: string;
  /** Its first row, and the one after its last. */
  rows: [number, number];
  fault?: string;
}

/** Ranks the passages of some files by BM25. It lives in memory, and reads again only the files that have changed. */
export class PassageIndex {
  readonly #db = new Sqlite(":memory:").exec(`CREATE VIRTUAL TABLE passages USING fts5 (title, words,
    file UNINDEXED, line UNINDEXED, heading UNINDEXED, text UNINDEXED, ${TOKENIZER})`);
  readonly #insert = this.#db.prepare(
    "INSERT INTO passages (rowid, title, words, file, line, heading, text) VALUES (?, ?, ?, ?, ?, ?, ?)",
  );
  readonly #delete = this.#db.prepare("DELETE FROM passages WHERE rowid >= ? AND rowid < ?");
  readonly #indexed = new Map<string, Indexed>();
  #nextRow = 1;
  readonly #inTurn = oneAtATime();

  /** Searches go one at a time, since each first brings the index up to date. */
  search(files: readonly Located[], question: string, limit: number): Promise<Found> {
    return this.#inTurn(async () => {
      await this.#refresh(files);
      const skipped = files.flatMap(({ file }) => this.#indexed.get(file)?.fault ?? []);
      const query = matchAny(question);
      const select = this.#db.prepare<unknown[], Found["passages"][number]>(
        "SELECT file, line, heading, text FROM passages WHERE passages MATCH ? ORDER BY bm25(passages, 2, 1), file, line LIMIT ?",
      );
      return {
        passages: query ? select.all(query, limit) : [],
        files: files.length - skipped.length,
        skipped,
      };
    });
  }

  async #refresh(files: readonly Located[]): Promise<void> {
    const stats = statsOf(files.map(({ file }) => file));
    const breathe = breather();
    const gone = new Set(this.#indexed.keys());
    this.#db.exec("BEGIN");
    try {
      for (const [index, place] of files.entries()) {
        gone.delete(place.file);
        const { size, mtimeMs, ctimeMs } = stats[index] ?? {};
        const stamp = `${size} ${mtimeMs} ${ctimeMs}`;
        if (this.#indexed.get(place.file)?.stamp === stamp) continue;
        this.#read(place, stamp);
        await breathe();
      }
      for (const file of gone) this.#forget(file);
    } finally {
      this.#db.exec("COMMIT");
    }
  }

  #read({ file, name }: Located, stamp: string): void {
    this.#forget(file);
    const first = this.#nextRow;
    let fault: string | undefined;
    try {
      for (const { line, heading, text } of passagesOf(readText(file, MAX_FILE_BYTES))) {
        const title = `${basename(name, extname(name))} ${heading}`;
        this.#insert.run(
          BigInt(this.#nextRow++),
          indexable(title),
          indexable(text),
          name,
          line,
          heading,
          text,
        );
      }
    } catch (error) {
      fault = messageOf(error);
    }
    this.#indexed.set(file, { stamp, rows: [first, this.#nextRow], fault });
  }

  #forget(file: string): void {
    const { rows } = this.#indexed.get(file) ?? {};
    if (rows) this.#delete.run(rows.map(BigInt));
    this.#indexed.delete(file);
  }
}

/** Throws if the files are more than an index takes. */
export function statsOf(files: readonly string[]): (Stats | undefined)[] {
  const tooMany = (limit: string): AwfError =>
    new AwfError("bad_input", `The documents pass the limit of ${limit}. Name a smaller folder.`);
  if (files.length > MAX_FILES) throw tooMany(`${MAX_FILES.toLocaleString("en")} files`);
  const stats = files.map(statOf);
  const bytes = stats.reduce((sum, one) => sum + (one && one.size <= MAX_FILE_BYTES ? one.size : 0), 0);
  if (bytes > MAX_BYTES) throw tooMany(`${MAX_BYTES / MB} MB`);
  return stats;
}
