/** Finds the parts of a goal that lists several things, with no model. */

/** Spans whose punctuation and conjunctions part nothing. */
const WHOLE = new RegExp(
  [
    /(?:\b[a-z]{2,10}:\/\/|\bwww\.)[!-~]*[\w/=#&%-]/,
    /```[^`]*```|`[^`\n]*`|"[^"\n]*"|“[^“”\n]*”|「[^「」\n]*」|《[^《》\n]*》/,
    /\((?!\d+\))[^()\n]*\)|（(?!\d+）)[^（）\n]*）|\[[^[\]\n]*\]|\{[^{}]*\}/,
    /\d(?:[.,，]\d+)+|\b(?:e\.g|i\.e|vs|etc)\.,?/,
    /\b(?:between|both) [^,;.\n]{1,60}? and\b|\bpros and cons\b|\band\/or\b/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gi",
);

const BULLET = /^[ \t]*(?:[-*•][ \t]+|・|[(（]?\d{1,3}(?:[.)][ \t]+|[、）．]))/gm;
const NUMBER = /(?:^|(?<=[\s:;,：；，。]))[(（]?(\d{1,3})(?:[.)]\s|[、）．])/g;
/** A line is only wrapped if it is long and ends in no punctuation, or if the next is indented. */
const STOP = /[;；。]|(?<=^.{0,60}|[.!?！？])\n(?![ \t])/gm;
const SENTENCE = /(?<=[.!?])\s+|(?<=[！？])/g;
const COMMA = /[,，、]/g;
const CONJUNCTION =
  /\b(?:and then|and also|as well as|and|then)(?=\s)(?<=\s\w+(?: \w+)*)|以及|并且|並且|然后|然後|接着|そして|および|及び|그리고/gi;
/** These are also parts of longer words, so they count only where they stand alone. */
const SHORT_CONJUNCTIONS = ["和", "与", "與", "及", "并", "並", "및"];

type Span = [start: number, end: number];

export type Split = "auto" | "always" | "never";

/** Splits at the strongest kind of separator that is there, and each part again, down to a depth. */
export function splitGoal(text: string, split: Split, depth: number): string[] {
  const parts = split === "never" || depth === 0 ? [] : partsOf(text, split);
  return parts.length > 1 ? parts.flatMap((part) => splitGoal(part, split, depth - 1)) : [text.trim()];
}

/** The entries of a bulleted or numbered list. What leads up to it is context, which every part gets with the goal. */
export function listEntries(text: string): string[] {
  const masked = mask(text);
  const bullets = spansOf(masked, BULLET);
  let count = 0;
  const numbers = Array.from(masked.matchAll(NUMBER)).filter(
    ([, number]) => Number(number) === count + 1 && ++count,
  );
  const marks = bullets.length > 1 ? bullets : numbers.map(spanOf);
  return marks.length > 1 ? cut(text, [[0, marks[0]?.[1] ?? 0], ...marks.slice(1)]) : [];
}

function partsOf(text: string, split: Split): string[] {
  const masked = mask(text);
  const stops = [...spansOf(masked, STOP), ...(split === "always" ? spansOf(masked, SENTENCE) : [])];
  const strong = [listEntries(text), cut(text, stops)].find((parts) => parts.length > 1);
  if (strong) return strong;

  const conjunctions = [...spansOf(masked, CONJUNCTION), ...shortConjunctions(masked)];
  const parts = cut(text, [...conjunctions, ...spansOf(masked, COMMA)]);
  // One comma is more often a clause than a list, and "salt and pepper" is one thing.
  const isPair =
    (conjunctions.length > 0 || /[，、]/.test(masked)) && parts.every((part) => wordsOf(part).length > 1);
  const isProse = spansOf(masked.trim(), SENTENCE).length > 0;
  return split === "always" || (!isProse && (parts.length > 2 || isPair)) ? parts : [];
}

function mask(text: string): string {
  return text.replace(WHOLE, (span) => "x".repeat(span.length));
}

function spanOf({ index, 0: match }: RegExpExecArray): Span {
  return [index, index + match.length];
}

function spansOf(text: string, pattern: RegExp): Span[] {
  return Array.from(text.matchAll(pattern), spanOf);
}

/** Segmenting takes time with the square of the length, and so is done in runs of at most 500 characters. */
function wordsOf(text: string): { segment: string; index: number }[] {
  const segmenter = new Intl.Segmenter("zh", { granularity: "word" });
  return Array.from(text.matchAll(/.{1,500}/gs)).flatMap((run) =>
    Array.from(segmenter.segment(run[0])).flatMap(({ segment, index, isWordLike }) =>
      isWordLike ? [{ segment, index: run.index + index }] : [],
    ),
  );
}

function shortConjunctions(text: string): Span[] {
  return wordsOf(text).flatMap(({ segment, index }): Span[] =>
    SHORT_CONJUNCTIONS.includes(segment) ? [[index, index + 1]] : [],
  );
}

function cut(text: string, separators: Span[]): string[] {
  let from = 0;
  const parts = [...separators.toSorted(([a], [b]) => a - b), [text.length, 0] as Span].map(
    ([start, end]) => {
      const part = text.slice(from, Math.max(from, start)).trim();
      from = Math.max(from, end);
      return part.replace(/^(?:and |then |然后|然後|そして)|[,;，；、]$/gi, "");
    },
  );
  // A line that ends in a colon only leads up to the others.
  return parts.filter((part) => /[\p{L}\p{N}]/u.test(part) && !/[:：]$/.test(part));
}
