import type { Stats } from "node:fs";
import { basename, extname } from "node:path";
import { DocumentReader, omissionWarning, UnreadableDocument } from "../files/documents/reader.js";
import { MAX_FILE_BYTES } from "../files/editing.js";
import type { ResolvedFile } from "../files/granted-folder.js";
import { MB, readText, statOf } from "../files/text.js";
import { createMutex, createYielder } from "../spec/async.js";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Database, Statement } from "../store/database.js";
import { DocumentRecords, deleteDocument, type IndexedFile, putDocument } from "../store/memory/documents.js";
import { CORPUS, type Passage, Passages } from "../store/memory/passages.js";
import { SqliteDatabase } from "../store/sqlite/database.js";
import { passagesOf, placedPassagesOf } from "./chunking.js";
import { retrieve, type SearchContext } from "./retrieve.js";

const MAX_FILES = 20_000;
const MAX_BYTES = 200 * MB;
/** Files are committed in batches of about this many statements, so that no other writer waits long. */
const COMMIT_SIZE = 2000;

export interface DocumentMatches {
  passages: (Passage & { file: string })[];
  files: number;
  /** A message for each file that could not be read, or only in part. */
  skipped: string[];
}

export interface RefreshResult extends Omit<DocumentMatches, "passages"> {
  /** How many files were read, because they were new or had changed. */
  read: number;
  removed: number;
}

export interface RefreshOptions {
  /** Accepts the files that stay in the index although they are not listed. */
  isKept?: (record: IndexedFile) => boolean;
  /** Reads a document again that could not be read before, although it has not changed. */
  retriesFaults?: boolean;
  signal?: AbortSignal;
}

/** A search index of the passages in a set of files. A refresh reads only the files that have changed. */
export class FileIndex {
  readonly records: DocumentRecords;
  readonly passages: Passages;
  /** A lock that keeps a refresh and its search together. */
  readonly withLock = createMutex();

  private readonly db: Database;
  readonly #isStored: boolean;

  /** Without a database, the index is kept in memory. */
  constructor(
    private readonly reader: DocumentReader = new DocumentReader(),
    stored?: Database,
  ) {
    this.#isStored = stored !== undefined;
    this.db = stored ?? new SqliteDatabase(":memory:");
    this.records = new DocumentRecords(this.db);
    this.passages = new Passages(this.db, this.#isStored);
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
    return hits.map(({ owner, line, place, heading, text }) => ({
      file: nameOf(owner),
      line,
      ...(place ? { place } : {}),
      heading,
      text,
    }));
  }

  /** Brings these files up to date, and removes every other file. */
  async refresh(
    files: readonly string[],
    { isKept, retriesFaults, signal }: RefreshOptions = {},
  ): Promise<RefreshResult> {
    const stats = statWithinLimits(files, this.reader);
    const breathe = createYielder();
    const known = new Map((await this.records.files()).map((record) => [record.file, record]));
    const current = new Set(files);
    const removedFiles = [...known.values()]
      .filter((record) => !current.has(record.file) && !isKept?.(record))
      .map(({ file }) => file);
    let [pending, read, extracted]: [Statement[], number, number] = [[], 0, 0];
    const write = async (statements: Statement[], minStatements = COMMIT_SIZE): Promise<void> => {
      pending = pending.concat(statements);
      if (pending.length >= minStatements) await this.db.write(pending.splice(0));
    };
    for (const [index, file] of files.entries()) {
      const stamp = this.reader.stampOf(file, stats[index]);
      const before = known.get(file);
      const isRetried = retriesFaults && before?.fault && this.reader.hasReaderFor(file);
      if (before?.stamp === stamp && !isRetried) continue;
      if (before && this.reader.isFromMissingReader(file, before.stamp)) continue;
      await breathe();
      const { passages, ...outcome } = await this.#read(file, signal);
      const record = { file, stamp, ...outcome };
      known.set(file, record);
      if (!record.fault) read++;
      if (this.reader.isDocument(file)) extracted += passages.reduce((sum, { text }) => sum + text.length, 0);
      if (extracted > MAX_BYTES) throw tooMany(`${MAX_BYTES / MB} MB of text`);
      await write(putDocument(this.db, record, basename(file, extname(file)), passages));
    }
    for (const file of removedFiles) {
      known.delete(file);
      await write(deleteDocument(file));
    }
    await write([], 1);
    const records = [...known.values()];
    const skipped = records.flatMap(({ fault, omission }) => fault ?? omission ?? []);
    return {
      files: records.filter(({ fault }) => !fault).length,
      skipped,
      read,
      removed: removedFiles.length,
    };
  }

  async #read(
    file: string,
    signal?: AbortSignal,
  ): Promise<Pick<IndexedFile, "fault" | "omission"> & { passages: Passage[] }> {
    const isDocument = this.reader.isDocument(file);
    try {
      if (!isDocument)
        return { passages: passagesOf(readText(file, MAX_FILE_BYTES)), fault: null, omission: null };
      // A stored index keeps the text itself, so it needs no second copy in the cache.
      const document = await this.reader.read(file, { isCached: !this.#isStored, signal });
      return {
        passages: placedPassagesOf(document),
        fault: null,
        omission: omissionWarning(file, document) ?? null,
      };
    } catch (error) {
      if (isDocument && !(error instanceof UnreadableDocument)) throw error;
      return { passages: [], fault: messageOf(error), omission: null };
    }
  }
}

/** Throws if the files exceed an index's limits on count or total size. */
export function statWithinLimits(files: readonly string[], reader: DocumentReader): (Stats | undefined)[] {
  if (files.length > MAX_FILES) throw tooMany(`${MAX_FILES.toLocaleString("en")} files`);
  const stats = files.map(statOf);
  // A document's size says little about its text, since most of it is pictures and fonts.
  const texts = stats.filter((_, index) => !reader.isDocument(files[index] ?? ""));
  const bytes = texts.reduce((sum, one) => sum + (one && one.size <= MAX_FILE_BYTES ? one.size : 0), 0);
  if (bytes > MAX_BYTES) throw tooMany(`${MAX_BYTES / MB} MB`);
  return stats;
}

function tooMany(limit: string): AwfError {
  return new AwfError("bad_input", `The documents pass the limit of ${limit}. Name a smaller folder.`);
}
