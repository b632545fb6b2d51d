/** Finds the sources that a model has written inside its prose, and removes those that it has invented. */

import type { RetrievedPassage, Source } from "../../spec/run/sources.js";
import { locationOf, passagesNamed, sourceOf } from "./match.js";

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
const BRACKETS = /( ?\[(?:[^[\]\n]|\[[^[\]\n]{0,100}\]){1,500}\])/;
const REMOVED = "(source removed)";

export interface CheckedProse {
  /** The text without its invented sources. */
  text: string;
  invented: string[];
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
  const invented: string[] = [];
  const sources: Source[] = [];
  const remove = (mention: string): string => {
    invented.push(mention);
    return REMOVED;
  };
  const checkPlain = (text: string): string =>
    known.invented
      .filter((source) => text.includes(source) && !isInMaterial(source, known))
      .reduce((rest, source) => rest.replace(asWholeWords(source), remove), text)
      .replace(MENTION, (mention) => (isTrue(mention, known) ? mention : remove(mention)));

  const checkBrackets = (part: string): string => {
    const inside = part.trim().slice(1, -1).trim();
    const lists = [[inside], inside.split(/; ?/), inside.split(/[;,] ?/)];
    const cited = lists.find((list) => list.every((one) => passagesNamed(one, known.passages).length > 0));
    for (const one of cited ?? [])
      sources.push(sourceOf(one, passagesNamed(one, known.passages)[0] as RetrievedPassage, ""));
    if (cited) return part;
    if (checkPlain(inside) !== inside) return "";
    const isCitation = locationOf(inside).file?.includes(".") && !isInMaterial(inside, known);
    if (isCitation) invented.push(inside);
    return isCitation ? "" : part;
  };

  const parts = prose.split(BRACKETS).map((part, index) => (index % 2 ? checkBrackets : checkPlain)(part));
  return { text: parts.join(""), invented, sources };
}

function isTrue(mention: string, known: Known): boolean {
  const { passages } = known;
  const source = mention
    .replace(/,? \(?lines? ?/i, ":")
    .replace(/,? \(?(?:p\.|page) ?/i, ", page ")
    .replace(/,? \(?slide ?/i, ", slide ");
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
