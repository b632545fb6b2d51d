import { z } from "zod";
import { cutToBytes } from "../spec/data/template.js";
import { AwfError, choices } from "../spec/errors.js";
import { definePureTool, type PureTool } from "../spec/tool.js";

/** The most characters of a tool's result that a model gets at once. */
export const MAX_RESULT_LENGTH = 6000;
/** The characters that a page, and a shortened result, reserve for the line on how to read more. */
const MARGIN = { page: 200, shortened: 300 };

/** Stores an agent's long tool results, so that it can page through the omitted parts. */
export class ResultPager {
  /** The length limit of one result. It is lowered while the context window is nearly full. */
  length = MAX_RESULT_LENGTH;
  readonly tool: PureTool;
  readonly #results = new Map<string, string>();

  constructor(name: string) {
    this.tool = definePureTool({
      name,
      description: "Reads on in a tool's result that was too long to show whole.",
      input: z.object({ id: z.string(), offset: z.int().min(0).describe("The character to start at") }),
      run: ({ id, offset }) => this.#page(id, offset),
    });
  }

  /** Whether any result has been shortened yet. */
  get isUsed(): boolean {
    return this.#results.size > 0;
  }

  /** Returns a short text unchanged, and only the head and tail of a long one. */
  shorten(id: string, text: string, maxBytes = Infinity): string {
    let { length } = this;
    let shortened = this.#headAndTail(id, text, length);
    // Characters take from one to three bytes, so the length that fits is found by trying.
    while (
      Buffer.byteLength(shortened) > maxBytes &&
      (length = Math.floor(0.8 * length)) >= 3 * MARGIN.shortened
    )
      shortened = this.#headAndTail(id, text, length);
    return cutToBytes(shortened, maxBytes);
  }

  #headAndTail(id: string, text: string, length: number): string {
    if (text.length <= length) return text;
    this.#results.set(id, text);
    const head = Math.floor((length * 2) / 3);
    const tail = length - head - MARGIN.shortened;
    const [from, to] = [charBoundary(text, head), charBoundary(text, text.length - tail)];
    return `${text.slice(0, from)}\n${this.#continuationHint(id, from, to)}\n${text.slice(to)}`;
  }

  #page(id: string, offset: number): string {
    const text = this.#results.get(id);
    if (text === undefined)
      throw new AwfError("tool", `No result is kept as "${id}". ${choices(this.#results.keys())}`);
    const end = charBoundary(text, offset + this.length - MARGIN.page);
    const next = end < text.length ? this.#continuationHint(id, end, text.length) : "[That is the end.]";
    return `${text.slice(charBoundary(text, offset), end)}\n${next}`;
  }

  #continuationHint(id: string, from: number, to: number): string {
    const args = JSON.stringify({ id, offset: from });
    return `[${to - from} characters are left out. To read them, call ${this.tool.name} with ${args}.]`;
  }
}

/** Moves an index back if it would split a surrogate pair. */
function charBoundary(text: string, index: number): number {
  return /[\udc00-\udfff]/.test(text.charAt(index)) ? index - 1 : index;
}
