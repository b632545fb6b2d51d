import { isInside, statOf } from "../files/text.js";
import { AwfError, choices } from "../spec/errors.js";
import type { Database } from "../store/database.js";
import { CORPUS } from "../store/memory/passages.js";
import { citationPath, documentsAt, documentsIn, textFilesAt } from "./documents.js";
import { type DocumentMatches, FileIndex, type RefreshResult, statWithinLimits } from "./file-index.js";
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

/** The documents that the user has added to the store. */
export class DocumentLibrary {
  readonly #index: FileIndex;
  #last: { sources: string; at: number; refreshed: RefreshResult } | undefined;

  constructor(
    db: Database,
    private readonly cwd: string,
  ) {
    this.#index = new FileIndex(db);
  }

  async isEmpty(): Promise<boolean> {
    return (await this.#index.records.sources()).length === 0;
  }

  /** Adds a folder or file if given, refreshes the index, and embeds every passage that has no vector. */
  async add(path: string | undefined, ranker: Ranker): Promise<RefreshResult & { embedded: number }> {
    const { records, passages } = this.#index;
    if (path !== undefined) {
      documentsAt(path);
      statWithinLimits(filesOf([...(await records.sources()), path]));
      await records.addSource(path);
    }
    const refreshed = await this.#refresh(0);
    await ranker.warnOfUnusableModels();
    return { ...refreshed, embedded: await ranker.embedAll(passages, [CORPUS.documents]) };
  }

  async remove(path: string): Promise<RefreshResult> {
    if (await this.#index.records.removeSource(path)) return this.#refresh(0);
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

  /** Keeps the passages of a missing source, since its disk may only be unplugged. */
  #refresh(maxAgeMs: number): Promise<RefreshResult> {
    return this.#index.withLock(async () => {
      const sources = await this.#index.records.sources();
      const last = this.#last;
      const isFresh = last?.sources === sources.join("\n") && performance.now() - last.at < maxAgeMs;
      if (isFresh && last.refreshed.files > MAX_FILES_ALWAYS_CHECKED) return last.refreshed;
      const absent = sources.filter((path) => !statOf(path));
      const isKept = (file: string): boolean => absent.some((path) => isInside(file, path));
      const refreshed = await this.#index.refresh(filesOf(sources), isKept);
      const warningFor = (path: string): string =>
        `${path} is not there, so it is searched as it last was. To drop it: awf docs remove PATH`;
      refreshed.skipped.unshift(...absent.map(warningFor));
      this.#last = { sources: sources.join("\n"), at: performance.now(), refreshed };
      return refreshed;
    });
  }
}

function filesOf(sources: string[]): string[] {
  return documentsIn(sources.filter(statOf), textFilesAt);
}
