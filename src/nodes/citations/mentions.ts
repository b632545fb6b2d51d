/** Finds the sources that a model has written inside its prose, and removes those that it has invented. */

import { hasSourceForm, inUsualSpelling, locationOf, passagesNamed } from "../../spec/run/source-names.js";
import { REMOVED_SOURCE, type RetrievedPassage, type Source } from "../../spec/run/sources.js";
import { sourceOf } from "./source.js";

const NAME = String.raw`(?<![\w./\\-])[\w./\\-]{0,200}[\p{L}\p{N}_)]`;
const DOCUMENT = String.raw`\.(?:mdx?|markdown|txt|rst|pdf|docx?|pptx?|xlsx?|od[tps]|rtf|html?|csv)\b(?!\()`;
/** Any extension, apart from the ends of host names, which a port follows as a line follows a file. */
const EXTENSION = String.raw`\.(?!(?:com|org|net|io|local|internal)\b)[a-z]\w{0,7}`;
const LINE = String.raw`:\d+(?:[-–]\d+)?`;
const NUMBERED = String.raw`(?:pages?|pp?\.|slides?|lines?) ?\d+`;
const PLACE = String.raw`(?:,? \(?${NUMBERED}|, (?:section|sheet) [^\s,.;:)]+)`;
/** A web address, a stored fact, a document with or without a place in it, or a place in any file. */
const MENTION = new RegExp(
  [
    String.raw`(?:https?://|\bwww\.)[^\s<>"\])]*[^\s<>"\]).,;:!?'\x60]`,
    String.raw`\bmemory #\d+`,
    String.raw`\b${NUMBERED} of ${NAME}${DOCUMENT}`,
    `${NAME}${DOCUMENT}(?:${LINE}|${PLACE})?`,
    `${NAME}${EXTENSION}(?:${LINE}|${PLACE})`,
  ].join("|"),
  "giu",
);
/** A name with a year or a page, such as `Smith 2020` or `Handbook, p. 4`. */
const REFERENCE = /\p{Lu}\p{L}.*\b(?:(?:19|20)\d\d|(?:pages?|pp?\.) ?\d+)\b/u;
/** A title, a single word or a footnote's number. A list of numbers is none, nor is a remark in lower case. */
const WORD_OR_NUMBER = /\p{Lu}\p{L}|^\p{L}{2,}$|^(?:\p{L}+ |\^)?\d+$/u;
/** Square brackets with the space before them. One that follows a backtick is code. */
const BRACKETS = /((?<!`) ?\[(?:[^[\]\n]|\[[^[\]\n]{0,100}\]){1,500}\])/;
const SENTENCE_END = /^(?:[.;!?]*\s*$|[.;!?]*\n|[.;!?]+\s|。)/;
const MAX_MENTION_LENGTH = 2000;

export interface CheckedProse {
  /** The text without its invented sources. */
  text: string;
  hadInvented: boolean;
  /** The true sources that it has in square brackets. */
  sources: Source[];
}

/** What a text may name. */
export interface Known {
  passages: readonly RetrievedPassage[];
  /** The user's own words, such as the goal. A name that they have is not the model's invention. */
  given: string;
  /** Sources that the model has been caught inventing. They are removed whatever they look like. */
  invented: readonly string[];
}

export function checkProse(prose: string, known: Known): CheckedProse {
  // Plain text and brackets take turns.
  const parts = prose.split(BRACKETS).map((part, index, all) => {
    if (index % 2 === 0) return checkPlainText(part, known);
    const [before = "", after = ""] = [all[index - 1], all[index + 1]];
    // Brackets that touch a word, as in `rows[0]`, are part of it.
    const standsApart = part.startsWith(" ") || /\W$/.test(before);
    return checkBrackets(part, standsApart && SENTENCE_END.test(after), known);
  });
  return {
    text: parts.map(({ text }) => text).join(""),
    hadInvented: parts.some(({ hadInvented }) => hadInvented),
    sources: parts.flatMap(({ sources }) => sources),
  };
}

/** Leaves brackets alone, so it also suits a line of code. */
export function checkPlainText(given: string, known: Known): CheckedProse {
  const text = known.invented
    .filter((source) => given.includes(source) && !isInMaterial(source, known))
    .reduce((rest, source) => rest.replace(asWholeWords(source), REMOVED_SOURCE), given)
    .replace(MENTION, (mention) => (isTrue(mention, known) ? mention : REMOVED_SOURCE));
  return { text, hadInvented: text !== given, sources: [] };
}

/** A citation stands at the end of a sentence, so there most brackets count as one, such as `[Handbook]`. */
function checkBrackets(part: string, endsSentence: boolean, known: Known): CheckedProse {
  const brackets = part.trim();
  const inside = brackets.slice(1, -1).trim();
  const sources = sourcesListed(inside, known.passages);
  if (sources) return { text: part, hadInvented: false, sources };
  const copiedFrom = known.passages.filter(({ text }) => text.includes(brackets));
  const isQuoted = known.given.includes(brackets) || copiedFrom.some((passage) => !isStoredFact(passage));
  const isCitation =
    checkPlainText(inside, known).hadInvented ||
    (endsSentence && hasSourceForm(inside)) ||
    (!isQuoted && (REFERENCE.test(inside) || (endsSentence && WORD_OR_NUMBER.test(inside))));
  // A passage's own citations, such as those of a stored brief, are not invented. This run has not read them either.
  const hadInvented = isCitation && !isQuoted && copiedFrom.length === 0;
  return { text: isCitation ? "" : part, hadInvented, sources: [] };
}

/** Reads one source, or several with semicolons or commas between them. It is undefined unless each names a passage. */
function sourcesListed(text: string, passages: readonly RetrievedPassage[]): Source[] | undefined {
  const split = (separator: RegExp): string[] =>
    text.split(separator).flatMap(endsOfRange).map(inUsualSpelling);
  const readings = [
    [text],
    split(/; ?/),
    split(/; ?|, (?!(?:pages?|slides?|section|sheet|row|lines?) |pp?\.)/),
  ];
  for (const names of readings) {
    const sources = names.flatMap((name) => {
      const [passage] = passagesNamed(name, passages);
      return passage ? [sourceOf(name, passage)] : [];
    });
    if (sources.length === names.length) return sources;
  }
  return undefined;
}

function endsOfRange(source: string): string[] {
  const [, start, first, last] = /^(.+ (?:pages|slides|pp\.) ?)(\d+)[-–](\d+)$/.exec(source) ?? [];
  return start ? [`${start}${first}`, `${start}${last}`] : [source];
}

function isTrue(mention: string, known: Known): boolean {
  const { passages } = known;
  const source = inUsualSpelling(mention);
  if (passagesNamed(source, passages).length > 0 || isInMaterial(mention, known)) return true;
  // In prose there is no telling where a name begins that has spaces, or letters outside ASCII.
  const { file = source } = locationOf(source);
  return passages.some((passage) => {
    const own = locationOf(passage.source).file;
    if (!own?.endsWith(file) || /[\w.-]$/.test(own.slice(0, -file.length))) return false;
    return passagesNamed(`${own}${source.slice(file.length)}`, [passage]).length > 0;
  });
}

/** A stored brief does not vouch for the sources in it, which this run has not read. */
function isInMaterial(mention: string, { passages, given }: Known): boolean {
  const pattern = asWholeWords(mention);
  const isCitation = locationOf(mention).file !== undefined;
  const has = (text: string): boolean => text.search(pattern) >= 0;
  const vouches = (passage: RetrievedPassage): boolean =>
    isStoredFact(passage)
      ? !isCitation && has(passage.text.replace(/\[.*?\]/g, ""))
      : has(passage.text) || has(passage.heading ?? "");
  return has(given) || passages.some((passage) => passage.source === mention || vouches(passage));
}

export function isStoredFact({ source }: RetrievedPassage): boolean {
  return source.startsWith("memory #");
}

function asWholeWords(text: string): RegExp {
  const literal = text.slice(0, MAX_MENTION_LENGTH).replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  return new RegExp(`(?<![\\w-])${literal}(?!\\w)`, "g");
}
