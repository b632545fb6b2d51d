import { randomBytes } from "node:crypto";
import { hashOf } from "../../files/hash.js";
import { AwfError } from "../../spec/errors.js";
import { isLarge } from "../../spec/large-values.js";
import type { Database, Statement, WriteOptions } from "../database.js";

/** A shorter text is not worth a reference. */
const MIN_TEXT_LENGTH = 128;
/** What a reference starts with. A text that starts with it too is put in a page, however short it is. */
const MARK = "@";
/** A page ends once it has this many characters. */
const PAGE_LENGTH = 64_000;
/** An encoded large value is the ids of its pages in brackets, and then its JSON. No JSON starts that way. */
const HEADER = /^\(([^)]*)\)/;

const PUT_PAGE = `INSERT INTO run_values (run, name, value) SELECT id, ?, ? FROM runs WHERE id = ?
  ON CONFLICT (run, name) DO NOTHING`;
const GET_PAGE = "SELECT value FROM run_values WHERE run = ? AND name = ?";

interface Page {
  id: string;
  texts: string[];
  length: number;
}

/**
 * Encodes the values that one run stores. A list of items is in the run's input, in its journal and in several
 * fields. So the long texts of a large value are stored apart, once, in pages that never change, and the value
 * refers to them as `@page.index`. Any other value is plain JSON.
 */
export class RunTexts {
  /** The reference to each text that has been encoded or read, by the hash of the text. */
  readonly #references = new Map<string, string>();
  /** The pages that have been read, and those of the input. The values that are decoded share their texts. */
  readonly #pages = new Map<string, string[]>();
  readonly #unsaved = new Set<Page>();

  constructor(
    private readonly db: Database,
    readonly run: string,
  ) {}

  /** The result must be committed by `write`, or together with `pageStatements`. */
  encode(value: unknown): string {
    if (!isLarge(value)) return JSON.stringify(value);
    const ids = new Set<string>();
    let page: Page | undefined;
    const add = (text: string): string => {
      if (!page || page.length >= PAGE_LENGTH) {
        page = { id: randomBytes(6).toString("base64url"), texts: [], length: 0 };
        this.#unsaved.add(page);
      }
      page.length += text.length;
      return `${page.id}.${page.texts.push(text) - 1}`;
    };
    const json = JSON.stringify(value, (_, text: unknown) => {
      if (typeof text !== "string" || (text.length < MIN_TEXT_LENGTH && !text.startsWith(MARK))) return text;
      const key = keyOf(text);
      const reference = this.#references.get(key) ?? add(text);
      this.#references.set(key, reference);
      ids.add(reference.slice(0, reference.indexOf(".")));
      return `${MARK}${reference}`;
    });
    return ids.size > 0 ? `(${[...ids].join()})${json}` : json;
  }

  async decode<Value>(stored: string): Promise<Value> {
    const [header, ids] = HEADER.exec(stored) ?? [];
    if (!header || !ids) return JSON.parse(stored);
    for (const id of ids.split(",")) if (!this.#pages.has(id)) await this.#read(id);
    return JSON.parse(stored.slice(header.length), (_, part: unknown) => {
      if (typeof part !== "string" || !part.startsWith(MARK)) return part;
      const [id = "", index] = part.slice(MARK.length).split(".");
      return this.#pages.get(id)?.[Number(index)];
    });
  }

  /** Stores the pages that are not known to be stored. Storing a page twice does no harm. */
  pageStatements(): Statement[] {
    return Array.from(this.#unsaved, ({ id, texts }) => [
      PUT_PAGE,
      nameOf(id),
      () => JSON.stringify(texts),
      this.run,
    ]);
  }

  /** Commits statements that hold encoded values, together with their pages. */
  write(statements: Statement[], options?: WriteOptions): Promise<number> {
    if (this.#unsaved.size === 0) return this.db.write(statements, options);
    const pages = [...this.#unsaved];
    return this.db.write([...statements, ...this.pageStatements()], options).then((changes) => {
      for (const page of pages) this.#unsaved.delete(page);
      return changes;
    });
  }

  /** Notes that the run has been created with its pages. They stay in memory, as its input does anyway. */
  markInputStored(): void {
    for (const { id, texts } of this.#unsaved) this.#pages.set(id, texts);
    this.#unsaved.clear();
  }

  async #read(id: string): Promise<void> {
    const [row] = await this.db.read<{ value: string }>(GET_PAGE, this.run, nameOf(id));
    if (!row) throw new AwfError("not_found", `The run ${this.run} has been deleted.`);
    const texts: string[] = JSON.parse(row.value);
    this.#pages.set(id, texts);
    for (const [index, text] of texts.entries()) this.#references.set(keyOf(text), `${id}.${index}`);
  }
}

function nameOf(id: string): string {
  return `texts/${id}`;
}

/** A hash reads its text as UTF-8, in which all unpaired surrogates look the same. JSON tells them apart. */
function keyOf(text: string): string {
  return text.isWellFormed() ? hashOf(text) : `json ${hashOf(JSON.stringify(text))}`;
}
