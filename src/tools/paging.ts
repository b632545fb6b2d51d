import { z } from "zod";
import { AwfError, choices } from "../spec/errors.js";
import { defineHelper } from "../spec/tool.js";

/** The most characters of a tool's result that a model gets at once. */
export const RESULT_LENGTH = 6000;
const HEAD = 4000;
const TAIL = 1700;
/** With room for the line that says how to go on. */
const PAGE = 5800;

/** Keeps an agent's long results, so that it can read what was left out of them. */
export class Pages {
  readonly #results = new Map<string, string>();

  readonly tool = defineHelper({
    name: "read_result",
    description: "Reads on in a tool's result that was too long to show whole.",
    input: z.object({ id: z.string(), offset: z.int().min(0).describe("The character to start at") }),
    run: ({ id, offset }) => {
      const text = this.#results.get(id);
      if (text === undefined)
        throw new AwfError("tool", `No result is kept as "${id}". ${choices(this.#results.keys())}`);
      const end = boundary(text, offset + PAGE);
      return `${text.slice(boundary(text, offset), end)}\n${end < text.length ? pointer(id, end, text.length) : "[That is the end.]"}`;
    },
  });

  /** The head and the tail of a long text. */
  shorten(id: string, text: string): string {
    this.#results.set(id, text);
    const [from, to] = [boundary(text, HEAD), boundary(text, text.length - TAIL)];
    return `${text.slice(0, from)}\n${pointer(id, from, to)}\n${text.slice(to)}`;
  }
}

function pointer(id: string, from: number, to: number): string {
  return `[${to - from} characters are left out. To read them, call read_result with ${JSON.stringify({ id, offset: from })}.]`;
}

/** Never between the halves of a surrogate pair. */
function boundary(text: string, index: number): number {
  return /[\udc00-\udfff]/.test(text.charAt(index)) ? index - 1 : index;
}
