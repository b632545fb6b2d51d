/** Cuts long texts into parts that fit a prompt. */
import { z } from "zod";
import type { Item } from "../../spec/data/items.js";
import { AwfError } from "../../spec/errors.js";
import { oneLine } from "../../spec/values.js";

/** The bytes kept free for the agent's instructions, a title and the chat template. */
const MARGIN = 800;
const MIN_TEXT_BYTES = 200;

/** `beside` is the rest of the prompt, and `copies` is how many times the prompt includes the text. */
export const promptShape = z.object({ beside: z.string(), copies: z.int().min(1) });

/** The room for a text in a prompt of at most `promptBytes`. */
export function textBytesIn(promptBytes: number, { beside, copies }: z.output<typeof promptShape>): number {
  const left = Math.floor((promptBytes - MARGIN - Buffer.byteLength(beside)) / copies);
  if (left >= MIN_TEXT_BYTES) return left;
  throw new AwfError(
    "tool",
    "The goal and prompt leave no room in the model's context. Shorten them, or raise AWF_CONTEXT_TOKENS.",
  );
}

export function splitItems<T extends Item>(items: T[], size: number): T[] {
  return items.flatMap((item) => {
    const parts = splitText(item.text, size);
    if (parts.length === 1) return [item];
    return parts.map((text, index) => {
      const part = `part ${index + 1}`;
      const title = item.title || oneLine(item.text, 60);
      return { ...item, name: `${item.name} (${part})`, title: `${title} (${part})`, text };
    });
  });
}

/** Splits text into pieces of at most `size` bytes, preferably at a paragraph, line, sentence or word. */
export function splitText(text: string, size: number): string[] {
  const pieces: string[] = [];
  const buffer = new Uint8Array(Buffer.byteLength(text) > size ? size : 0);
  let rest = text;
  while (buffer.length > 0) {
    const { read } = new TextEncoder().encodeInto(rest.slice(0, size + 1), buffer);
    if (read === rest.length) break;
    const head = rest.slice(0, read);
    const breaks = ["\n\n", "\n", ". ", "。", " "].map((mark) => head.lastIndexOf(mark) + mark.length);
    const end = breaks.find((index) => index > read / 2) ?? read;
    pieces.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  return [...pieces, rest];
}
