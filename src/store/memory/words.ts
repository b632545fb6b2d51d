/** Turns ordinary text into what a search indexes and matches. */

const FILLER = new Set(
  `a about also am an and any are as at be been but by can could did do does for from had has have how i if in into is
  it its me my of on or our please s should so t tell than that the their them then there these they this those to us
  was we were what when where which who whom why will with would you your`.split(/\s+/),
);

/** Korean has spaces, but joins its particles to the word before them. */
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}ー]/gu;
/** Letters whose accent is not a mark that can be taken off. */
const PLAIN: Record<string, string> = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };
const END_WORDS = 32;
const END_LENGTH = 2000;

/** An index splits on spaces, so scripts written without them are indexed character by character. */
export function indexable(text: string): string {
  if (!/[^\p{ASCII}]/u.test(text)) return text;
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC")
    .replace(/[ßæœøłđıς]/g, (letter) => PLAIN[letter] as string)
    .replace(UNSPACED, " $& ");
}

/** The words of a question that carry its meaning, or all of them if none does. Of a long one, both ends count. */
export function keywords(text: string): string[] {
  const ends =
    text.length > 2 * END_LENGTH ? `${text.slice(0, END_LENGTH)} ${text.slice(-END_LENGTH)}` : text;
  const segments = Array.from(
    new Intl.Segmenter("en", { granularity: "word" }).segment(ends.normalize("NFC").toLowerCase()),
  );
  const all = segments.flatMap(({ segment }) => segment.match(/[\p{L}\p{N}\p{M}_]+/gu) ?? []);
  const meaningful = all.filter((word) => !FILLER.has(word));
  const words = meaningful.length > 0 ? meaningful : all;
  const first = (list: string[]): string[] => [...new Set(list)].slice(0, END_WORDS);
  return [...new Set([...first(words), ...first(words.toReversed()).reverse()])];
}

/** What a text must have one of, to match a question. */
export function phrasesOf(question: string): string[] {
  return keywords(question).flatMap(withPairs).map(indexable);
}

/** Where words have no clear edges, two characters side by side are what most of them share. */
function withPairs(word: string): string[] {
  const signs = word.match(UNSPACED) ?? [];
  if (signs.length < 3 || signs.length > 12) return [word];
  return [word, ...signs.slice(1).map((sign, index) => `${signs[index]}${sign}`)];
}
