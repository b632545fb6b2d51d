/** Normalises text for the full-text index and for queries. */

const FILLER = new Set(
  `a about also am an and any are as at be been but by can could did do does for from had has have how i if in into is
  it its me my of on or our please s should so t tell than that the their them then there these they this those to us
  was we were what when where which who whom why will with would you your`.split(/\s+/),
);

/** Scripts written without spaces. Korean has spaces, but attaches particles to the preceding word. */
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}ー]/gu;
/** Letters that Unicode does not decompose into a plain letter and an accent. */
const PLAIN: Record<string, string> = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };
const END_WORDS = 32;
const END_LENGTH = 2000;

/** Strips accents, and puts spaces around CJK characters, because the index splits words on spaces. */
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

/** A question's words without stop words, unless it has only those. A long one gives its start and end. */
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

/** The phrases to search for. A text matches the question if it contains any of them. */
export function phrasesOf(question: string): string[] {
  return keywords(question).flatMap(withPairs).map(indexable);
}

/** Adds a CJK word's bigrams, because word boundaries are unreliable and most words have two characters. */
function withPairs(word: string): string[] {
  const signs = word.match(UNSPACED) ?? [];
  if (signs.length < 3 || signs.length > 12) return [word];
  return [word, ...signs.slice(1).map((sign, index) => `${signs[index]}${sign}`)];
}
