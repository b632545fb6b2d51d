import type { Stats } from "node:fs";
import { readFile } from "node:fs/promises";
import { z } from "zod";
import { untilAborted, withTimeout } from "../../spec/async.js";
import { AwfError, messageOf, parse } from "../../spec/errors.js";
import { hashOf } from "../hash.js";
import { looksLikeText, normalizeText, statOf } from "../text.js";
import { type Extracted, type Extraction, textOf } from "./extracted.js";
import { Extractor } from "./extractor.js";
import { extensionOf, formatOf, otherOfficeFault } from "./kinds.js";
import { DOCUMENT_LIMITS, type DocumentLimits, exceedsMb } from "./limits.js";

/** Raise this when a format gives other text than before, so that stored text is extracted again. */
const FORMATS_VERSION = 1;

const NO_TEXT = "it has no text";

const ownResult = z.union([
  z.string(),
  z.array(z.object({ text: z.string(), place: z.string().optional() })),
]);

/** A user's reader. It turns a file's bytes into text, or into parts that each have a place such as `page 3`. */
export type OwnReader = (
  data: Buffer,
  context: { path: string; signal: AbortSignal },
) => z.input<typeof ownResult> | Promise<z.input<typeof ownResult>>;

const ownReaders = z.record(
  z.string(),
  z.custom<OwnReader>((value) => typeof value === "function", "A reader is a function"),
);

/** Checks a user's readers, and returns them by their extension in lower case, with its dot. */
export function parseReaders(given: unknown = {}): Map<string, OwnReader> {
  const entries = Object.entries(parse(ownReaders, given, "bad_setting", "Bad readers"));
  const [bad] = entries.find(([key]) => !/^\.?\w+$/.test(key)) ?? [];
  if (bad !== undefined)
    throw new AwfError("bad_setting", `Bad readers: "${bad}" is not an extension, such as ".eml".`);
  return new Map(entries.map(([key, reader]) => [key.toLowerCase().replace(/^\.?/, "."), reader]));
}

/** Keeps what was extracted from a file for as long as the file has the same stamp. */
export interface ExtractionCache {
  get(file: string, stamp: string): Promise<string | undefined>;
  put(file: string, stamp: string, content: string): Promise<void>;
}

interface ReaderOptions {
  readers?: ReadonlyMap<string, OwnReader>;
  cache?: ExtractionCache;
  limits?: Partial<DocumentLimits>;
}

/** A file that cannot be read as a document. It does not stop the other files of a folder from being read. */
export class UnreadableDocument extends AwfError {
  constructor(
    file: string,
    readonly fault: string,
  ) {
    super("bad_input", `Cannot read ${file}: ${fault}.`);
  }
}

/** The one reader of every file that is not plain text. */
export class DocumentReader {
  readonly #own: ReadonlyMap<string, OwnReader>;
  readonly #cache: ExtractionCache | undefined;
  readonly #limits: DocumentLimits;
  readonly #extractor: Extractor;

  constructor({ readers = new Map(), cache, limits }: ReaderOptions = {}) {
    this.#own = readers;
    this.#cache = cache;
    this.#limits = { ...DOCUMENT_LIMITS, ...limits };
    this.#extractor = new Extractor(this.#limits);
  }

  hasReaderFor(file: string): boolean {
    return formatOf(file) !== undefined || this.#own.has(extensionOf(file));
  }

  /** Whether the file is not to be read as plain text. For an old Office format, `read` says what to do. */
  isDocument(file: string): boolean {
    return this.hasReaderFor(file) || (otherOfficeFault(file) !== undefined && !looksLikeText(file));
  }

  /** A text that changes whenever the file does, or the code that reads it. */
  stampOf(file: string, stats: Stats | undefined): string {
    const stamp = fileStamp(stats);
    const own = this.#own.get(extensionOf(file));
    if (own) return `${stamp} own ${hashOf(String(own))}`;
    return this.isDocument(file) ? `${stamp} v${FORMATS_VERSION}` : stamp;
  }

  /** Whether a stamp is that of the file as it is now, but from a user's reader that this process does not have. */
  isFromMissingReader(file: string, stamp: string): boolean {
    return !this.#own.has(extensionOf(file)) && stamp.startsWith(`${fileStamp(statOf(file))} own `);
  }

  /** Returns a document that has text, or throws an `UnreadableDocument` with the cause. */
  async read(
    file: string,
    { isCached = true, signal }: { isCached?: boolean; signal?: AbortSignal } = {},
  ): Promise<Extracted> {
    signal?.throwIfAborted();
    const work = this.#extraction(file, isCached ? this.#cache : undefined, signal);
    const done = await (signal ? untilAborted(work, signal) : work);
    if ("fault" in done) throw new UnreadableDocument(file, done.fault);
    return done.document;
  }

  close(): void {
    this.#extractor.close();
  }

  async #extraction(
    file: string,
    cache: ExtractionCache | undefined,
    signal?: AbortSignal,
  ): Promise<Extraction> {
    const stats = statOf(file);
    const { fileMb } = this.#limits;
    if (!stats?.isFile()) return { fault: stats ? "it is not a regular file" : "there is no such file" };
    if (!this.hasReaderFor(file)) return { fault: otherOfficeFault(file) ?? "it has no reader" };
    if (stats.size === 0) return { fault: NO_TEXT };
    if (exceedsMb(stats.size, fileMb)) return { fault: `it is larger than the limit of ${fileMb} MB` };

    const stamp = this.stampOf(file, stats);
    const cached = await cache?.get(file, stamp);
    if (cached) return JSON.parse(cached);
    const own = this.#own.get(extensionOf(file));
    const done = cleaned(
      await (own ? this.#callOwn(own, file, signal) : this.#extractor.extract(file, signal)),
    );
    // The cache only saves time, so a store that is full does not fail the reading.
    if (!("fault" in done && done.isTransient))
      await cache?.put(file, stamp, JSON.stringify(done)).catch(() => {});
    return done;
  }

  async #callOwn(
    reader: OwnReader,
    path: string,
    cancel = new AbortController().signal,
  ): Promise<Extraction> {
    const { seconds, textMb } = this.#limits;
    try {
      const data = await readFile(path);
      const given = await withTimeout(1000 * seconds, cancel, async (signal) =>
        untilAborted(Promise.resolve(reader(data, { path, signal })), signal),
      );
      const parts = parse(
        ownResult,
        given,
        "bad_input",
        "It must return a text, or a list of { text, place }",
      );
      const document = { parts: typeof parts === "string" ? [{ text: parts }] : parts };
      if (!exceedsMb(Buffer.byteLength(textOf(document)), textMb)) return { document };
      return { fault: `its text is larger than the limit of ${textMb} MB` };
    } catch (error) {
      return { fault: `its reader failed (${messageOf(error)})`, isTransient: true };
    }
  }
}

function fileStamp(stats: Stats | undefined): string {
  return `${stats?.size} ${stats?.mtimeMs} ${stats?.ctimeMs}`;
}

/** Removes what a store cannot hold, and turns a document without text into a fault. */
function cleaned(done: Extraction): Extraction {
  const clean = (text: string): string => normalizeText(text).replaceAll("\0", "").toWellFormed();
  if ("fault" in done) return { ...done, fault: clean(done.fault) };
  const document = {
    ...done.document,
    parts: done.document.parts.map(({ place, text }) => ({
      place: place && clean(place),
      text: clean(text),
    })),
    sheets: done.document.sheets?.map(({ name, rows }) => ({
      name,
      rows: rows.map((cells) => cells.map(clean)),
    })),
  };
  return textOf(document) ? { document } : { fault: NO_TEXT };
}

/** Whether reading failed on an HTML file that is all markup and scripts, whose source is then its content. */
export function isBareMarkup(file: string, error: unknown): boolean {
  return formatOf(file) === "html" && error instanceof UnreadableDocument && error.fault === NO_TEXT;
}

/** The warning for a document of which only some could be read. */
export function omissionWarning(file: string, { omitted }: Extracted): string | undefined {
  return omitted && `Part of ${file} was not read: ${omitted}.`;
}
