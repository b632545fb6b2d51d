/** Normalises text for the full-text index and for queries. */

const STOP_WORDS = new Set(
  `a about also am an and any are as at be been but by can could did do does for from had has have how i if in into is
  it its me my of on or our please s should so t tell than that the their them then there these they this those to us
  was we were what when where which who whom why will with would you your`.split(/\s+/),
);

/** Chinese and Japanese are written without spaces. Korean has spaces, but attaches particles to the preceding word. */
const CJK = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}ー]/gu;
/** A letter and its marks, in the other scripts that have no spaces between words. */
const UNSPACED_LETTER =
  /(?=\p{L})[\p{sc=Thai}\p{sc=Lao}\p{sc=Tibetan}\p{sc=Myanmar}\p{sc=Khmer}\p{sc=Tai_Le}\p{sc=New_Tai_Lue}\p{sc=Tai_Tham}\p{sc=Balinese}\p{sc=Javanese}]\p{M}*/gu;
/** Letters that Unicode does not decompose into a plain letter and an accent. */
const PLAIN: Record<string, string> = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };
const WORDS_PER_END = 32;
const CHARS_PER_END = 2000;

/** Strips accents, and puts spaces around the letters of scripts that have none, because the index splits words on spaces. */
export function normalizeForIndex(text: string): string {
  if (!/[^\p{ASCII}]/u.test(text)) return text;
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC")
    .replace(/[ßæœøłđıς]/g, (letter) => PLAIN[letter] as string)
    .replace(CJK, " $& ")
    .replace(UNSPACED_LETTER, asWord);
}

/** A letter and its marks as one word. It is spelt in code points, since SQLite would drop the marks, which are vowels. */
function asWord(letter: string): string {
  return ` ${Array.from(letter, (character) => `x${character.codePointAt(0)}`).join("")} `;
}

/** Whether a text has a script that the first release did not split. */
export function hasNewlySplitScript(text: string): boolean {
  return text.search(UNSPACED_LETTER) >= 0;
}

/** A question's words without stop words, unless it has only those. A long one gives its start and end. */
export function keywords(text: string): string[] {
  const ends =
    text.length > 2 * CHARS_PER_END ? `${text.slice(0, CHARS_PER_END)} ${text.slice(-CHARS_PER_END)}` : text;
  const segments = Array.from(
    new Intl.Segmenter("en", { granularity: "word" }).segment(ends.normalize("NFC").toLowerCase()),
  );
  const all = segments.flatMap(({ segment }) => segment.match(/[\p{L}\p{N}\p{M}_]+/gu) ?? []);
  const meaningful = all.filter((word) => !STOP_WORDS.has(word));
  const words = meaningful.length > 0 ? meaningful : all;
  const first = (list: string[]): string[] => [...new Set(list)].slice(0, WORDS_PER_END);
  return [...new Set([...first(words), ...first(words.toReversed()).reverse()])];
}

/** The phrases to search for. A text matches the question if it contains any of them. */
export function phrasesOf(question: string): string[] {
  return keywords(question).flatMap(withBigrams).map(normalizeForIndex);
}

/** Adds a CJK word's bigrams, because word boundaries are unreliable and most words have two characters. */
function withBigrams(word: string): string[] {
  const chars = word.match(CJK) ?? [];
  if (chars.length < 3 || chars.length > 12) return [word];
  return [word, ...chars.slice(1).map((char, index) => `${chars[index]}${char}`)];
}
