import type { Stats } from "node:fs";
import { basename, extname } from "node:path";
import { MAX_FILE_BYTES } from "../files/editing.js";
import type { ResolvedFile } from "../files/granted-folder.js";
import { MB, readText, statOf } from "../files/text.js";
import { createMutex } from "../spec/async.js";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Database, Statement } from "../store/database.js";
import { DocumentRecords, deleteDocument, putDocument } from "../store/memory/documents.js";
import { CORPUS, type Passage, Passages } from "../store/memory/passages.js";
import { SqliteDatabase } from "../store/sqlite/database.js";
import { passagesOf } from "./chunking.js";
import { retrieve, type SearchContext } from "./retrieve.js";

const MAX_FILES = 20_000;
const MAX_BYTES = 200 * MB;
/** Files are committed in batches of about this many statements, so that no other writer waits long. */
const COMMIT_SIZE = 2000;

export interface DocumentMatches {
  passages: (Passage & { file: string })[];
  files: number;
  /** An error message for each file that could not be read. */
  skipped: string[];
}

export interface RefreshResult extends Omit<DocumentMatches, "passages"> {
  /** How many files were new or had changed. */
  read: number;
  removed: number;
}

/** A search index of the passages in a set of files. A refresh reads only the files that have changed. */
export class FileIndex {
  readonly records: DocumentRecords;
  readonly passages: Passages;
  /** A lock that keeps a refresh and its search together. */
  readonly withLock = createMutex();

  private readonly db: Database;

  /** Without a database, the index is kept in memory. */
  constructor(stored?: Database) {
    this.db = stored ?? new SqliteDatabase(":memory:");
    this.records = new DocumentRecords(this.db);
    this.passages = new Passages(this.db, stored !== undefined);
  }

  searchIn(
    files: readonly ResolvedFile[],
    question: string,
    limit: number,
    searchContext?: SearchContext,
  ): Promise<DocumentMatches> {
    const names = new Map(files.map(({ file, name }) => [file, name]));
    return this.withLock(async () => ({
      ...(await this.refresh([...names.keys()])),
      passages: await this.search(question, limit, (file) => names.get(file) ?? file, searchContext),
    }));
  }

  async search(
    question: string,
    limit: number,
    nameOf: (file: string) => string,
    searchContext?: SearchContext,
  ): Promise<DocumentMatches["passages"]> {
    const corpora = [CORPUS.documents];
    const [hits = []] = await retrieve(this.passages, [{ corpora }], question, limit, searchContext);
    return hits.map(({ owner, line, heading, text }) => ({ file: nameOf(owner), line, heading, text }));
  }

  /** Brings these files up to date, and removes every other file unless `isKept` accepts it. */
  async refresh(files: readonly string[], isKept?: (file: string) => boolean): Promise<RefreshResult> {
    const stats = statWithinLimits(files);
    const known = new Map((await this.records.files()).map((record) => [record.file, record]));
    const current = new Set(files);
    const removedFiles = [...known.keys()].filter((file) => !current.has(file) && !isKept?.(file));
    let [pending, read]: [Statement[], number] = [[], 0];
    const write = async (statements: Statement[], minStatements = COMMIT_SIZE): Promise<void> => {
      pending = pending.concat(statements);
      if (pending.length >= minStatements) await this.db.write(pending.splice(0));
    };
    for (const [index, file] of files.entries()) {
      const { size, mtimeMs, ctimeMs } = stats[index] ?? {};
      const stamp = `${size} ${mtimeMs} ${ctimeMs}`;
      if (known.get(file)?.stamp === stamp) continue;
      const { passages, fault } = readPassages(file);
      known.set(file, { file, stamp, fault });
      read++;
      await write(putDocument(this.db, { file, stamp, fault }, basename(file, extname(file)), passages));
    }
    for (const file of removedFiles) {
      known.delete(file);
      await write(deleteDocument(file));
    }
    await write([], 1);
    const skipped = [...known.values()].flatMap(({ fault }) => fault ?? []);
    return { files: known.size - skipped.length, skipped, read, removed: removedFiles.length };
  }
}

function readPassages(file: string): { passages: Passage[]; fault: string | null } {
  try {
    return { passages: passagesOf(readText(file, MAX_FILE_BYTES)), fault: null };
  } catch (error) {
    return { passages: [], fault: messageOf(error) };
  }
}

/** Throws if the files exceed an index's limits on count or total size. */
export function statWithinLimits(files: readonly string[]): (Stats | undefined)[] {
  const tooMany = (limit: string): AwfError =>
    new AwfError("bad_input", `The documents pass the limit of ${limit}. Name a smaller folder.`);
  if (files.length > MAX_FILES) throw tooMany(`${MAX_FILES.toLocaleString("en")} files`);
  const stats = files.map(statOf);
  const bytes = stats.reduce((sum, one) => sum + (one && one.size <= MAX_FILE_BYTES ? one.size : 0), 0);
  if (bytes > MAX_BYTES) throw tooMany(`${MAX_BYTES / MB} MB`);
  return stats;
}
