/** Packs results into batches that each fit one request, for the levels of a tree reduce. */
import { z } from "zod";
import { hashOf } from "../../files/hash.js";
import { UnknownResults } from "../../spec/plan/bounds.js";
import { boundsOf, Unknown } from "../../spec/plan/unknown.js";
import { isItemResult } from "../../spec/run/result.js";
import { definePureTool, type PureTool } from "../../spec/tool.js";
import { asText, isRecord, oneLine, type Scope } from "../../spec/values.js";
import { type Piece, partition, SEPARATOR } from "./partition.js";
import { promptShape, splitText, textBytesIn } from "./split.js";

const LABEL_BYTES = 500;
const BYTES_PER_WORD = 7;

/** Several results, joined for one request. */
export interface Batch extends Piece {
  /** Tells a batch from an item. A batch's result needs no label, since its parts have their own. */
  isBatch: true;
}

/** The size limit of one prompt, and the largest expected reply. */
export interface Sizes {
  promptBytes: number;
  replyBytes: number;
}

/** One level of the tree. With `isAnyLength`, its results are not replies, and so can be longer than one. */
export const levelShape = promptShape.extend({
  isFirst: z.boolean(),
  isAnyLength: z.boolean().default(false),
});
type Level = z.output<typeof levelShape>;

export function batchResultsTool(sizes: Sizes): PureTool {
  return definePureTool({
    name: "batch_results",
    input: levelShape.extend({ results: z.custom<unknown[]>(Array.isArray) }),
    run({ results, ...level }) {
      const batches = batchResults(results, textBytesIn(sizes.promptBytes, level));
      return levelOutcome(sizes, level, results.length, batches);
    },
    bound: (args) => levelBound(sizes, args),
  });
}

/** A level that leaves more batches than the plan has counted on is stuck, and the run stops there. */
export function levelOutcome<T>(sizes: Sizes, level: Level, results: number, batches: T[]): Scope {
  const isStuck = !level.isAnyLength && batches.length > maxBatches(sizes, level, results);
  const maxWords = Math.ceil(textBytesIn(sizes.promptBytes, level) / 3 / BYTES_PER_WORD);
  return { batches: isStuck ? [] : batches, isStuck, maxWords };
}

export function levelBound(sizes: Sizes, { results, ...rest }: Scope): Scope {
  const { length } = boundsOf(results);
  const bytes = labelledBytes(results);
  const level = levelShape.safeParse(rest).data;
  let count = level ? maxBatches(sizes, level, length) : Infinity;
  // A text is cut into pieces that each fill at least a quarter of the room.
  if (level?.isAnyLength) count = length + Math.ceil((4 * bytes) / textBytesIn(sizes.promptBytes, level));
  const batches = new Unknown(Math.min(bytes, count * sizes.promptBytes), count);
  return { batches, isStuck: new Unknown(5), maxWords: new Unknown(9) };
}

/** An upper bound on the bytes of the batches that these results make. */
export function labelledBytes(results: unknown): number {
  const { bytes, length } = boundsOf(results);
  return results instanceof UnknownResults ? results.valueBytes + length * LABEL_BYTES : bytes;
}

/** The plan's bound on a level's batches. It holds whenever any two results fit in one request. */
function maxBatches({ promptBytes, replyBytes }: Sizes, level: Level, results: number): number {
  if (!level.isFirst) return Math.floor((results * 2) / 3);
  return results * Math.ceil((2 * replyBytes) / textBytesIn(promptBytes, level));
}

/** `results` are those of a map, or plain values. */
export function batchResults(results: unknown[], size: number): Batch[] {
  const entries = results.flatMap((result, position): Piece[] => {
    const isOfMap = isItemResult(result);
    const value = isOfMap ? result.value : result;
    if (value == null) return [];
    const { name = `item ${position + 1}`, label, key } = describe(isOfMap ? result.item : undefined, value);
    const pieces = splitText(`${label && `### ${label}\n`}${asText(value)}`, size - SEPARATOR.length);
    return pieces.map((piece, index) => ({ name, text: piece, key: hashOf(`${index}${key}`) }));
  });
  return partition(entries, size).map((members) => {
    const [first, last] = [members[0], members.at(-1)] as [Piece, Piece];
    const range = `${first.name.split(" … ")[0]} … ${last.name.split(" … ").at(-1)}`;
    const text = members.map((member) => member.text).join(SEPARATOR);
    return { name: first.name === last.name ? first.name : range, text, key: first.key, isBatch: true };
  });
}

function describe(item: unknown, value: unknown): { name?: string; label: string; key: string } {
  if (item === undefined) return { label: "", key: asText(value) };
  const { name, title, text = item, key, isBatch } = isRecord(item) ? item : ({} as Scope);
  const named = typeof name === "string" ? { name } : {};
  if (isBatch) return { ...named, label: "", key: asText(key) };
  return { ...named, label: asText(title) || oneLine(asText(text), 80), key: asText(title) || asText(text) };
}
