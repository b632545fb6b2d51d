/** Checks the claims and the prose of one reply against the passages of its run. */

import type { Fields, JsonSchema } from "../../spec/data/fields.js";
import { mapValues } from "../../spec/objects.js";
import { containsQuote } from "../../spec/run/quotes.js";
import { inUsualSpelling, passagesNamed } from "../../spec/run/source-names.js";
import { NO_SOURCE, REMOVED_SOURCE, type RetrievedPassage, type Source } from "../../spec/run/sources.js";
import { asText, type Scope } from "../../spec/values.js";
import { mapReply } from "./claims.js";
import { checkPlainText, checkProse, type Known } from "./mentions.js";
import { belongsElsewhere } from "./overlap.js";
import { sourceOf } from "./source.js";

const INLINE_QUOTE =
  /["“「『]([^"“”「」『』]*)["”」』]|(?<![\p{L}\p{N}])['‘](\p{L}.{0,500}?)['’](?![\p{L}\p{N}])/gu;
/** Fewer words in quotation marks are more often a term than a quotation. */
const MIN_QUOTED_WORDS = 4;
/** In Chinese and Japanese, about two characters make a word. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{1,2}|[^\s\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+/gu;
/** An invented source such as "1" or "the notes" cannot be told from ordinary words. */
const ORDINARY_WORDS = /^(?:.{0,3}|\p{L}[\p{Ll} ]*)$/u;

export const FAULTS = {
  source: "its source is not a passage that this run retrieved",
  quote: "its quotation is not in the passage that it cites",
  mention: "it names a source that this run did not retrieve",
  elsewhere: "it is about another passage than the one that it cites",
  echo: "it only repeats the description of a field",
  none: "it cites no passage",
};

type Fault = keyof typeof FAULTS;

export interface CheckedReply {
  /** The reply with no invented source. A claim that failed has an empty source and quotation. */
  value: unknown;
  faults: { claim: string; fault: Fault }[];
  sources: Source[];
  /** The sources that its claims gave, and that name no passage. */
  invented: string[];
}

/** A reply in which no claim has a source passes, as the way to say that there is no answer. */
export function checkReply(reply: unknown, type: JsonSchema, earlier: Known): CheckedReply {
  const cited: string[] = [];
  mapReply(reply, type, { claim: (claim) => cited.push(citedBy(claim, earlier)), prose: () => "" });
  const needsSource = cited.some(Boolean);
  const invented = cited.filter(
    (source) => !ORDINARY_WORDS.test(source) && passagesNamed(source, earlier.passages).length === 0,
  );
  const known = { ...earlier, invented: [...earlier.invented, ...invented] };
  const faults: CheckedReply["faults"] = [];
  const sources: Source[] = [];

  const checkLine = (line: string, isCode: boolean): string => {
    const checked = (isCode ? checkPlainText : checkProse)(line, known);
    const cited = checked.sources.flatMap(({ source }) => passagesNamed(source, known.passages));
    const isMisquoted =
      cited.length > 0 && !quotesIn(line).every((words) => cited.some((one) => hasQuote(one, words)));
    if (checked.hadInvented) faults.push({ claim: checked.text, fault: "mention" });
    else if (isMisquoted) faults.push({ claim: checked.text, fault: "quote" });
    if (!isMisquoted) sources.push(...checked.sources);
    return isMisquoted ? `${checked.text} (unsupported)` : checked.text;
  };
  const prose = (text: string): string =>
    // Prose and fenced code take turns.
    text
      .split(/(^```[^]*?^```)/m)
      .map((part, index) => part.replace(/.+/g, (line) => checkLine(line, index % 2 === 1)))
      .join("");
  const claim = (given: Scope, fields: Fields): Scope => {
    const { texts, source, fault } = checkClaim(given, fields, known, needsSource);
    if (fault) faults.push({ claim: texts.text ?? Object.values(texts)[0] ?? "", fault });
    if (source) sources.push(source);
    // Its text has failed but its quotation holds, so the passage's own words take the text's place.
    if (fault && source?.quote) texts.text = source.quote;
    const checkInner = (value: unknown, key: string): unknown =>
      typeof value === "string" ? texts[key] : mapReply(value, fields[key] ?? {}, { claim, prose });
    return {
      ...mapValues(given, checkInner),
      source: source?.source ?? "",
      ...("quote" in given && { quote: source?.quote ?? "" }),
      ...(fields.unsupported && { unsupported: fault !== undefined && !source }),
    };
  };

  return { value: mapReply(reply, type, { claim, prose }), faults, sources, invented };
}

interface CheckedClaim {
  /** Its texts other than the source and the quotation, with no invented source in them. */
  texts: Record<string, string>;
  source?: Source;
  fault?: Fault;
}

function checkClaim(claim: Scope, fields: Fields, known: Known, needsSource: boolean): CheckedClaim {
  const { source: _, quote: givenQuote, ...others } = claim;
  const checked = Object.entries(others).flatMap(([key, value]) =>
    typeof value === "string" ? [{ key, ...checkProse(value, known) }] : [],
  );
  const texts = Object.fromEntries(
    checked.map(({ key, text, hadInvented }) => [key, hadInvented && !text.trim() ? REMOVED_SOURCE : text]),
  );
  const cited = citedBy(claim, known);
  const named = passagesNamed(cited, known.passages);
  if (cited !== "" && named.length === 0) return { texts, fault: "source" };
  if (checked.some(({ hadInvented }) => hadInvented)) return { texts, fault: "mention" };
  if (cited === "") return { texts, fault: needsSource ? "none" : undefined };

  const quote = asText(givenQuote).trim();
  const quotes = [quote, ...Object.values(texts).flatMap(quotesIn)];
  const passage = named.find((one) => quotes.every((words) => hasQuote(one, words)));
  if (!passage) return { texts, fault: "quote" };
  const source = sourceOf(cited, passage, quote);
  const text = texts.text ?? "";
  const isEcho = repeatsDescription(text, fields);
  if (!isEcho && !belongsElsewhere(text, named, known.passages)) return { texts, source };
  return { texts, fault: isEcho ? "echo" : "elsewhere", ...(quote !== "" && { source }) };
}

/** A small model may copy a field's description from the schema, instead of writing a claim. */
function repeatsDescription(text: string, fields: Fields): boolean {
  const lettersOf = (words: string): string => words.replace(/<[^<>]*>|[^\p{L}\p{N}]/gu, "").toLowerCase();
  const letters = lettersOf(text);
  return (
    letters !== "" && Object.values(fields).some(({ description = "" }) => lettersOf(description) === letters)
  );
}

/** A model may copy the brackets around an id, spell it in another way, or leave it in the text, as a note has it. */
function citedBy({ source, text }: Scope, known: Known): string {
  const given = asText(source).trim();
  const bare = given.replace(/^\[(.*)\]$/, "$1");
  const spellings = [given, inUsualSpelling(bare)];
  const id = spellings.find((one) => passagesNamed(one, known.passages).length > 0);
  if (id !== undefined) return id;
  if (bare !== "" && bare.toLowerCase() !== NO_SOURCE) return bare;
  return checkProse(asText(text), known).sources[0]?.source ?? "";
}

function hasQuote({ heading = "", text }: RetrievedPassage, quote: string): boolean {
  return containsQuote(`${heading}\n${text}`, quote);
}

function quotesIn(text: string): string[] {
  // A sentence's own full stop or comma often stands inside the marks.
  return Array.from(text.matchAll(INLINE_QUOTE), ([, double, single = ""]) =>
    (double ?? single).replace(/[.,。，]$/, ""),
  ).filter((words) => (words.match(WORD) ?? []).length >= MIN_QUOTED_WORDS);
}
