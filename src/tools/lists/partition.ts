import { hashOf } from "../../files/hash.js";

/** A key that comes this often, and several times in each batch's length, cannot place the boundaries. */
const CROWDED = { repeats: 8, perBatch: 4 };
/** A million items split about 50 levels deep, unless they happen to be sorted by their keys. */
const MAX_SPLIT_DEPTH = 200;
export const SEPARATOR = "\n\n";

export interface Piece {
  name: string;
  text: string;
  /** Decides the batch boundaries at the next level. It depends on the items, never on model output. */
  key: string;
}

/**
 * Recursively splits a list at the entry with the highest key, until each part fits. Filling batches in order
 * would pack them tighter, but one longer result would then move every later boundary, and all the later
 * batches would be paid for again.
 */
export function partition(entries: Piece[], size: number): Piece[][] {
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
