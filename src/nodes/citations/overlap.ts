import type { RetrievedPassage } from "../../spec/run/sources.js";
import { isStoredFact } from "./mentions.js";

/** Shorter words are mostly those that every sentence has. */
const WORD = /[\p{L}\p{N}]{4,}/gu;
const MIN_WORDS = 3;

/**
 * Whether a claim is plainly about another passage than the ones that it cites: that one has most of its words, and
 * three times as many as they do. A claim in other words or in another language matches none, and so passes.
 */
export function belongsElsewhere(
  claim: string,
  cited: readonly RetrievedPassage[],
  all: readonly RetrievedPassage[],
): boolean {
  const words = [...new Set(claim.toLowerCase().match(WORD))];
  const sharedWith = ({ heading = "", text }: RetrievedPassage): number => {
    const lower = `${heading} ${text}`.toLowerCase();
    return words.filter((word) => lower.includes(word)).length;
  };
  const needed = Math.max(
    MIN_WORDS,
    words.length / 2,
    3 * cited.reduce((most, one) => Math.max(most, sharedWith(one)), 0),
  );
  // A stored brief has a model's own wording, which says nothing of where a claim comes from.
  return (
    needed <= words.length && all.some((passage) => !isStoredFact(passage) && sharedWith(passage) >= needed)
  );
}
