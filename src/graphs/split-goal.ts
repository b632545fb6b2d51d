/** Splits a goal that lists several things into its parts, without calling a model. */

/** Spans that are never split: URLs, code, quotes, brackets, numbers, abbreviations and set phrases. */
const UNSPLITTABLE = new RegExp(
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
/** A newline separates too, unless it follows a long unpunctuated line or precedes an indented one. */
const CLAUSE_END = /[;；。]|(?<=^.{0,60}|[.!?！？])\n(?![ \t])/gm;
const SENTENCE = /(?<=[.!?])\s+|(?<=[！？])/g;
const COMMA = /[,，、]/g;
const CONJUNCTION =
  /(?<=\s)(?:and then|and also|as well as|and|then)(?=\s)|以及|并且|並且|然后|然後|接着|そして|および|及び|그리고/gi;
/** These characters also occur inside longer words, so they count only as whole words. */
const SHORT_CONJUNCTIONS = ["和", "与", "與", "及", "并", "並", "및"];

/** A question, a condition or a comparison makes sense only as a whole. */
const SINGLE_REQUEST =
  /^\s*(?:if|when|unless|because|compare|contrast)\b|\bdifferences?\b|[?？]\s*$|比较|比較|如果/i;
const SEGMENTER = new Intl.Segmenter("zh", { granularity: "word" });

type Span = [start: number, end: number];

export type SplitMode = "auto" | "always" | "never";

/** Splits at the strongest kind of separator in the text, and then splits each part, `depth` levels deep. */
export function splitGoal(text: string, split: SplitMode, depth: number, isPart = false): string[] {
  const parts = split === "never" || depth === 0 ? [] : partsOf(text, split, isPart);
  return parts.length > 1 ? parts.flatMap((part) => splitGoal(part, split, depth - 1, true)) : [text.trim()];
}

/** The outermost entries of a bulleted or numbered list, and the text before the list. */
export function findList(text: string): { lead: string; entries: string[] } {
  const masked = mask(text);
  const all = Array.from(masked.matchAll(BULLET));
  const indent = ([bullet]: string[] = []): number => bullet?.search(/\S/) ?? 0;
  const bullets = all.filter((bullet) => indent(bullet) <= indent(all[0]));
  let count = 0;
  const numbers = Array.from(masked.matchAll(NUMBER)).filter(
    ([, number]) => Number(number) === count + 1 && ++count,
  );
  const [first, ...others] = (bullets.length > 1 ? bullets : numbers).map(spanOf);
  if (!first || others.length === 0) return { lead: text, entries: [] };
  return { lead: text.slice(0, first[0]).trim(), entries: splitAt(text, [[0, first[1]], ...others]) };
}

function partsOf(text: string, split: SplitMode, isPart: boolean): string[] {
  const { lead, entries } = findList(text);
  if (entries.length > 0) {
    // A nested list's lead-in prefixes each entry. At the top level, its whole sentences form one more part.
    if (isPart) return entries.map((entry) => `${lead} ${entry}`.trim());
    return [...(/^.*[.!?。](?=\s|$)/s.exec(lead) ?? []), ...entries];
  }
  const masked = mask(text);
  const sentences = spansOf(masked.trimEnd(), SENTENCE);
  const lines = splitAt(text, [...spansOf(masked, CLAUSE_END), ...(split === "always" ? sentences : [])]);
  if (lines.length > 1) return lines;

  const conjunctions = [...spansOf(masked, CONJUNCTION), ...shortConjunctions(masked)];
  const parts = splitAt(text, [...conjunctions, ...spansOf(masked, COMMA)]);
  if (split === "always") return parts;
  if (sentences.length > 0 || SINGLE_REQUEST.test(masked)) return [];
  // Commas alone mostly separate adjectives or clauses, and "salt and pepper" is one thing.
  const isList = conjunctions.length > 0 || /[，、]/.test(masked);
  const isPhrase = (part: string): boolean => /\s/.test(part) || wordsOf(part).length > 1;
  return isList && (parts.length > 2 || parts.every(isPhrase)) ? parts : [];
}

function mask(text: string): string {
  return text.replace(UNSPLITTABLE, (span) => "x".repeat(span.length));
}

function spanOf({ index, 0: match }: RegExpExecArray): Span {
  return [index, index + match.length];
}

function spansOf(text: string, pattern: RegExp): Span[] {
  return Array.from(text.matchAll(pattern), spanOf);
}

/** The words of a CJK text. Segmenting takes quadratic time, so it is done 500 characters at a time. */
function wordsOf(text: string): { segment: string; index: number }[] {
  if (!/[\p{Script=Han}\p{Script=Hiragana}\p{Script=Hangul}]/u.test(text)) return [];
  return Array.from(text.matchAll(/.{1,500}/gs)).flatMap((run) =>
    Array.from(SEGMENTER.segment(run[0])).flatMap(({ segment, index, isWordLike }) =>
      isWordLike ? [{ segment, index: run.index + index }] : [],
    ),
  );
}

function shortConjunctions(text: string): Span[] {
  return wordsOf(text).flatMap(({ segment, index }): Span[] =>
    SHORT_CONJUNCTIONS.includes(segment) ? [[index, index + 1]] : [],
  );
}

function splitAt(text: string, separators: Span[]): string[] {
  let from = 0;
  const spans: Span[] = [...separators.toSorted(([a], [b]) => a - b), [text.length, 0]];
  const parts = spans.map(([start, end]) => {
    const part = text.slice(from, Math.max(from, start)).trim();
    from = Math.max(from, end);
    return part.replace(/^(?:and |then |然后|然後|そして)|[,;，；、]$/gi, "");
  });
  // A line that ends in a colon only introduces the others.
  return parts.filter((part) => /[\p{L}\p{N}]/u.test(part) && !/[:：]$/.test(part));
}
