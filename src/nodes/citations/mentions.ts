/** Finds the sources that a model has written inside its prose, and removes those that it has invented. */

import { hasSourceForm, inUsualSpelling, locationOf, passagesNamed } from "../../spec/run/source-names.js";
import type { RetrievedPassage, Source } from "../../spec/run/sources.js";
import { sourceOf } from "./source.js";

const NAME = String.raw`(?<![\w./\\-])[\w./\\-]{0,200}[\p{L}\p{N}_)]`;
const DOCUMENT = String.raw`\.(?:mdx?|markdown|te?xt|rst|pdf|docx?|pptx?|xlsx?|html?|csv)\b`;
const LINE = String.raw`:\d+(?:[-–]\d+)?`;
const PLACE = String.raw`,? \(?(?:pages?|pp?\.|slides?|lines?) ?\d+`;
/** A web address, a stored fact, a document with or without a place in it, or a line of any file. */
const MENTION = new RegExp(
  [
    String.raw`https?://[^\s<>"\])]*[^\s<>"\]).,;:!?'\x60]`,
    String.raw`\bmemory #\d+`,
    `${NAME}${DOCUMENT}(?:${LINE}|${PLACE})?`,
    String.raw`${NAME}\.[a-z]\w{0,7}${LINE}`,
  ].join("|"),
  "giu",
);
/** Square brackets with the space before them. One that follows a backtick is code. */
const BRACKETS = /((?<!`) ?\[(?:[^[\]\n]|\[[^[\]\n]{0,100}\]){1,500}\])/;
const SENTENCE_END = /^(?:[.;!?]*\s*$|[.;!?]*\n|[.;!?]+\s|。)/;
const REMOVED = "(source removed)";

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

function checkPlainText(given: string, known: Known): CheckedProse {
  const text = known.invented
    .filter((source) => given.includes(source) && !isInMaterial(source, known))
    .reduce((rest, source) => rest.replace(asWholeWords(source), REMOVED), given)
    .replace(MENTION, (mention) => (isTrue(mention, known) ? mention : REMOVED));
  return { text, hadInvented: text !== given, sources: [] };
}

/** A citation stands at the end of a sentence, so there any brackets count as one, such as `[Smith 2020]`. */
function checkBrackets(part: string, endsSentence: boolean, known: Known): CheckedProse {
  const brackets = part.trim();
  const inside = brackets.slice(1, -1).trim();
  const sources = sourcesListed(inside, known.passages);
  if (sources) return { text: part, hadInvented: false, sources };
  // A passage's own citations, such as those of a stored brief, are not invented. This run has not read them either.
  const isCopied = [known.given, ...known.passages.map(({ text }) => text)].some((text) =>
    text.includes(brackets),
  );
  const isCitation =
    hasSourceForm(inside) || checkPlainText(inside, known).hadInvented || (endsSentence && !isCopied);
  return { text: isCitation ? "" : part, hadInvented: isCitation && !isCopied, sources: [] };
}

/** Reads one source, or several with semicolons or commas between them. It is undefined unless each names a passage. */
function sourcesListed(text: string, passages: readonly RetrievedPassage[]): Source[] | undefined {
  const readings = [[text], text.split(/; ?/).map(inUsualSpelling), text.split(/[;,] ?/)];
  for (const names of readings) {
    const sources = names.flatMap((name) => {
      const [passage] = passagesNamed(name, passages);
      return passage ? [sourceOf(name, passage)] : [];
    });
    if (sources.length === names.length) return sources;
  }
  return undefined;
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
  return (
    has(given) ||
    passages.some(
      ({ source, heading = "", text }) =>
        source === mention || (!(isCitation && source.startsWith("memory #")) && (has(text) || has(heading))),
    )
  );
}

function asWholeWords(text: string): RegExp {
  return new RegExp(`(?<![\\w-])${text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}(?!\\w)`, "g");
}
