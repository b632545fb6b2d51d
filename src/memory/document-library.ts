import { unknownKindWarnings } from "../files/documents/kinds.js";
import type { DocumentReader } from "../files/documents/reader.js";
import { isInside, statOf } from "../files/text.js";
import { AwfError, choices } from "../spec/errors.js";
import type { Database } from "../store/database.js";
import { CORPUS } from "../store/memory/passages.js";
import { citationPath, type DocumentListing, listDocuments, requireDocuments } from "./documents.js";
import {
  type DocumentMatches,
  FileIndex,
  type RefreshOptions,
  type RefreshResult,
  statWithinLimits,
} from "./file-index.js";
import type { Ranker } from "./ranker.js";
import type { SearchContext } from "./retrieve.js";

/** Above this many files, checking for changes before every search would take longer than the search. */
const MAX_FILES_ALWAYS_CHECKED = 200;
const REFRESH_INTERVAL_MS = 5000;

export interface DocumentSource {
  path: string;
  files: number;
  passages: number;
  /** How many passages have a vector from the embedding model. */
  embedded: number;
}

/** `unknown` has the files that were left out for their kind. A search does not repeat them to a model. */
type Refreshed = RefreshResult & Pick<DocumentListing, "unknown">;

/** The documents that the user has added to the store. */
export class DocumentLibrary {
  readonly #index: FileIndex;
  #last: { sources: string; at: number; refreshed: Refreshed } | undefined;

  constructor(
    db: Database,
    private readonly cwd: string,
    private readonly reader: DocumentReader,
  ) {
    this.#index = new FileIndex(reader, db);
  }

  async isEmpty(): Promise<boolean> {
    return (await this.#index.records.sources()).length === 0;
  }

  /** Adds a folder or file if given, refreshes the index, and embeds every passage that has no vector. */
  async add(path: string | undefined, ranker: Ranker): Promise<RefreshResult & { embedded: number }> {
    const { passages } = this.#index;
    const added = await (path === undefined
      ? this.#refresh(0, { retriesFaults: true })
      : this.#addSource(path));
    const refreshed = this.#withUnknownKinds(added);
    await ranker.warnOfUnusableModels();
    return { ...refreshed, embedded: await ranker.embedAll(passages, [CORPUS.documents]) };
  }

  async remove(path: string): Promise<RefreshResult> {
    if (await this.#index.records.removeSource(path)) {
      const { unknown: _, ...refreshed } = await this.#refresh(0);
      return refreshed;
    }
    const sources = await this.#index.records.sources();
    const hint = sources.length > 0 ? choices(sources) : "Nothing has been.";
    throw new AwfError("not_found", `${path} was not added. ${hint}`);
  }

  async list(model = ""): Promise<DocumentSource[]> {
    const counts = await this.#index.passages.counts(CORPUS.documents, model);
    return (await this.#index.records.sources()).map((path) => {
      const own = counts.filter(({ owner }) => isInside(owner, path));
      const sum = (key: "passages" | "embedded"): number => own.reduce((all, one) => all + one[key], 0);
      return { path, files: own.length, passages: sum("passages"), embedded: sum("embedded") };
    });
  }

  async search(question: string, limit: number, searchContext?: SearchContext): Promise<DocumentMatches> {
    const { files, skipped } = await this.#refresh(REFRESH_INTERVAL_MS);
    const nameOf = (file: string): string => citationPath(file, this.cwd);
    return { files, skipped, passages: await this.#index.search(question, limit, nameOf, searchContext) };
  }

  /** Brings the index up to date, and returns a warning for whatever a search would lack. */
  async warnings(signal?: AbortSignal): Promise<string[]> {
    try {
      return this.#withUnknownKinds(await this.#refresh(REFRESH_INTERVAL_MS, { signal })).skipped;
    } catch (error) {
      // A library that has outgrown its limits fails a search, and not a run that may never make one.
      if (error instanceof AwfError && error.code === "bad_input") return [error.message];
      throw error;
    }
  }

  /** Throws if no file at the path can be read. A new path is then not kept. */
  async #addSource(path: string): Promise<Refreshed> {
    const { records } = this.#index;
    const own = new Set(requireDocuments([path], this.reader).files);
    const before = await records.sources();
    statWithinLimits(this.#listing([...before, path]).files, this.reader);
    await records.addSource(path);
    try {
      const refreshed = await this.#refresh(0, { retriesFaults: true });
      const faults = (await records.files()).flatMap(({ file, fault }) => (own.has(file) && fault) || []);
      if (faults.length < own.size) return refreshed;
      throw new AwfError("bad_input", faults.slice(0, 10).join("\n"));
    } catch (error) {
      const isRefused = error instanceof AwfError && error.code === "bad_input";
      if (isRefused && !before.includes(path)) await this.remove(path);
      throw error;
    }
  }

  #withUnknownKinds({ unknown, ...refreshed }: Refreshed): RefreshResult {
    const names = unknown.map((file) => citationPath(file, this.cwd));
    return { ...refreshed, skipped: [...refreshed.skipped, ...unknownKindWarnings(names)] };
  }

  #listing(sources: string[]): DocumentListing {
    return listDocuments(sources.filter(statOf), this.reader);
  }

  /** Keeps the passages of a missing source, since its disk may only be unplugged. */
  #refresh(maxAgeMs: number, options?: RefreshOptions): Promise<Refreshed> {
    return this.#index.withLock(async () => {
      const sources = await this.#index.records.sources();
      const last = this.#last;
      const isFresh = last?.sources === sources.join("\n") && performance.now() - last.at < maxAgeMs;
      if (isFresh && last.refreshed.files > MAX_FILES_ALWAYS_CHECKED) return last.refreshed;
      const absent = sources.filter((path) => !statOf(path));
      const listing = this.#listing(sources);
      const unknown = new Set(listing.unknown);
      // Another program may have read a file with a reader of its own. That text stays until the file changes.
      const isKept: RefreshOptions["isKept"] = ({ file, stamp }) =>
        absent.some((path) => isInside(file, path)) ||
        (this.reader.isFromMissingReader(file, stamp) && unknown.delete(file));
      const result = await this.#index.refresh(listing.files, { ...options, isKept });
      const refreshed = { ...result, unknown: [...unknown] };
      const warningFor = (path: string): string =>
        `${path} is not there, so it is searched as it last was. To drop it: awf docs remove PATH`;
      refreshed.skipped.unshift(...absent.map(warningFor));
      this.#last = { sources: sources.join("\n"), at: performance.now(), refreshed };
      return refreshed;
    });
  }
}
