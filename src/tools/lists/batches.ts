import { z } from "zod";
import { hashOf } from "../../files/hash.js";
import type { Item } from "../../spec/data/items.js";
import { AwfError } from "../../spec/errors.js";
import { UnknownResults } from "../../spec/plan/bounds.js";
import { boundsOf, Unknown } from "../../spec/plan/unknown.js";
import type { ItemResult } from "../../spec/run/result.js";
import { definePureTool, type PureTool } from "../../spec/tool.js";
import { oneLine } from "../../spec/values.js";

/** The bytes kept free for the agent's instructions, a title and the chat template. */
const MARGIN = 800;
const MIN_TEXT_BYTES = 200;
const LABEL_BYTES = 500;
const BYTES_PER_WORD = 7;
/** A key that comes this often, and several times in each batch's length, cannot place the boundaries. */
const CROWDED = { repeats: 8, perBatch: 4 };
/** A million items split about 50 levels deep, unless they happen to be sorted by their keys. */
const MAX_SPLIT_DEPTH = 200;
const SEPARATOR = "\n\n";

interface Piece {
  name: string;
  text: string;
  /** Decides the batch boundaries at the next level. It depends on the items, never on model output. */
  key: string;
}

/** Several results, joined for one request. */
interface Batch extends Piece {
  /** Tells a batch from an item. A batch's result needs no label, since its parts have their own. */
  isBatch: true;
}

type Result = ItemResult<Item | Batch, string>;

/**
 * Returns the two helpers that fit a list into a model's context window. `promptBytes` is the size limit of
 * one prompt, and `replyBytes` is the largest expected reply.
 */
export function batchingTools(promptBytes: number, replyBytes: number): PureTool[] {
  /** `beside` is the rest of the prompt, and `copies` is how many times the prompt includes the text. */
  const prompt = { beside: z.string(), copies: z.int().min(1) };
  const textBytesFor = ({ beside, copies }: { beside: string; copies: number }): number => {
    const left = Math.floor((promptBytes - MARGIN - Buffer.byteLength(beside)) / copies);
    if (left >= MIN_TEXT_BYTES) return left;
    throw new AwfError(
      "tool",
      "The goal and prompt leave no room in the model's context. Shorten them, or raise AWF_CONTEXT_TOKENS.",
    );
  };

  /** The plan's bound on a level's batches. It holds whenever any two results fit in one request. */
  const maxBatches = (results: number, { isFirst, ...sizes }: z.output<typeof level>): number =>
    isFirst ? results * Math.ceil((2 * replyBytes) / textBytesFor(sizes)) : Math.floor((results * 2) / 3);
  const level = z.object({ isFirst: z.boolean(), ...prompt });

  return [
    definePureTool({
      name: "split_items",
      input: z.object({ items: z.custom<Item[]>(Array.isArray), ...prompt }),
      run: (args) => splitItems(args.items, textBytesFor(args)),
    }),
    definePureTool({
      name: "batch_results",
      input: level.extend({ results: z.custom<Result[]>(Array.isArray) }),
      run({ results, ...args }) {
        const batches = batchResults(results, textBytesFor(args));
        const isStuck = batches.length > maxBatches(results.length, args);
        const maxWords = Math.ceil(textBytesFor(args) / 3 / BYTES_PER_WORD);
        return { batches: isStuck ? [] : batches, isStuck, maxWords };
      },
      bound({ results, ...rest }) {
        const { bytes: whole, length } = boundsOf(results);
        const bytes = results instanceof UnknownResults ? results.valueBytes + length * LABEL_BYTES : whole;
        const args = level.safeParse(rest).data;
        const count = args ? maxBatches(length, args) : Infinity;
        const batches = new Unknown(Math.min(bytes, count * promptBytes), count);
        return { batches, isStuck: new Unknown(5), maxWords: new Unknown(9) };
      },
    }),
  ];
}

function splitItems(items: Item[], size: number): Item[] {
  return items.flatMap((item) => {
    const parts = splitText(item.text, size);
    if (parts.length === 1) return [item];
    return parts.map((text, index) => {
      const part = `part ${index + 1}`;
      const title = item.title || oneLine(item.text, 60);
      return { name: `${item.name} (${part})`, title: `${title} (${part})`, text };
    });
  });
}

/** Splits text into pieces of at most `size` bytes, preferably at a paragraph, line, sentence or word. */
function splitText(text: string, size: number): string[] {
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

function batchResults(results: Result[], size: number): Batch[] {
  const entries = results.flatMap(({ item, value }): Piece[] => {
    if (value === null) return [];
    const isBatch = "isBatch" in item;
    const text = isBatch ? value : `### ${item.title || oneLine(item.text, 80)}\n${value}`;
    const key = isBatch ? item.key : item.title || item.text;
    const pieces = splitText(text, size - SEPARATOR.length);
    return pieces.map((piece, index) => ({ name: item.name, text: piece, key: hashOf(`${index}${key}`) }));
  });
  return partition(entries, size).map((members) => {
    const [first, last] = [members[0], members.at(-1)] as [Piece, Piece];
    const range = `${first.name.split(" … ")[0]} … ${last.name.split(" … ").at(-1)}`;
    const text = members.map((member) => member.text).join(SEPARATOR);
    return { name: first.name === last.name ? first.name : range, text, key: first.key, isBatch: true };
  });
}

/**
 * Recursively splits a list at the entry with the highest key, until each part fits. Filling batches in order
 * would pack them tighter, but one longer result would then move every later boundary, and all the later
 * batches would be paid for again.
 */
function partition(entries: Piece[], size: number): Piece[][] {
  const ends = [0];
  for (const { text } of entries) ends.push((ends.at(-1) ?? 0) + Buffer.byteLength(text) + SEPARATOR.length);
  const fits = (from: number, to: number): boolean => (ends[to] ?? 0) - (ends[from] ?? 0) <= size;

  const keys = entries.map(({ key }) => key);
  let numbered: string[] | undefined;

  const isCrowded = (key: string | undefined, from: number, to: number): boolean => {
    const places: number[] = [];
    for (let index = from; index < to; index++) if (keys[index] === key) places.push(ends[index] ?? 0);
    const span = (places.at(-1) ?? 0) - (places[0] ?? 0);
    return places.length >= CROWDED.repeats && span / (places.length - 1) < size / CROWDED.perBatch;
  };

  const part = (from: number, to: number, by: string[], depth: number): Piece[][] => {
    if (fits(from, to)) return from === to ? [] : [entries.slice(from, to)];
    // Avoid leaving a single entry on either side, since reducing one entry gains nothing.
    const edge = to - from >= 4 ? 2 : 1;
    let best = Math.floor((from + to) / 2);
    for (let index = from + edge; depth < MAX_SPLIT_DEPTH && index <= to - edge; index++) {
      if ((by[index] ?? "") > (by[best] ?? "")) best = index;
    }
    // Splitting at each repeat would give tiny batches. Other lists keep their keys, and so their stored replies.
    if (by === keys && isCrowded(keys[best], from, to))
      return part(from, to, (numbered ??= numberRepeats(keys)), depth);
    return [...part(from, best, by, depth + 1), ...part(best, to, by, depth + 1)];
  };
  return part(0, entries.length, keys, 0);
}

/** Gives each repeat of a key a key of its own. */
function numberRepeats(keys: string[]): string[] {
  const counts = new Map<string, number>();
  return keys.map((key) => {
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    return hashOf(`${key} ${count}`);
  });
}
