/** Checks the claims and the prose of one reply against the passages of its run. */

import type { Fields, JsonSchema } from "../../spec/data/fields.js";
import { mapValues } from "../../spec/objects.js";
import { containsQuote } from "../../spec/run/quotes.js";
import { inUsualSpelling, passagesNamed } from "../../spec/run/source-names.js";
import { NO_SOURCE, type RetrievedPassage, type Source } from "../../spec/run/sources.js";
import { asText, type Scope } from "../../spec/values.js";
import { mapReply } from "./claims.js";
import { checkProse, type Known } from "./mentions.js";
import { sourceOf } from "./source.js";

const INLINE_QUOTE = /["“]([^"“”]*)["”]/g;
/** Fewer words in quotation marks are more often a term than a quotation. */
const MIN_QUOTED_WORDS = 4;
/** A shorter invented source, such as "1", cannot be told from ordinary words. */
const MIN_SOURCE_LENGTH = 4;

export const FAULTS = {
  source: "its source is not a passage that this run retrieved",
  quote: "its quotation is not in the passage that it cites",
  mention: "it names a source that this run did not retrieve",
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

/** With `mayCiteNothing`, a reply in which no claim has a source passes, as the way to say that there is no answer. */
export function checkReply(
  reply: unknown,
  type: JsonSchema,
  earlier: Known,
  mayCiteNothing: boolean,
): CheckedReply {
  const cited: string[] = [];
  mapReply(reply, type, { claim: (claim) => cited.push(citedBy(claim, earlier)), prose: () => "" });
  const needsSource = !mayCiteNothing || cited.some(Boolean);
  const invented = cited.filter(
    (source) => source.length >= MIN_SOURCE_LENGTH && passagesNamed(source, earlier.passages).length === 0,
  );
  const known = { ...earlier, invented: [...earlier.invented, ...invented] };
  const faults: CheckedReply["faults"] = [];
  const sources: Source[] = [];

  const checkLine = (line: string): string => {
    const checked = checkProse(line, known);
    if (checked.hadInvented) faults.push({ claim: checked.text, fault: "mention" });
    sources.push(...checked.sources);
    return checked.text;
  };
  const prose = (text: string): string => text.split("\n").map(checkLine).join("\n");
  const claim = (given: Scope, fields: Fields): Scope => {
    const { texts, source, fault } = checkClaim(given, known, needsSource);
    if (fault) faults.push({ claim: texts.text ?? Object.values(texts)[0] ?? "", fault });
    if (source) sources.push(source);
    const checkInner = (value: unknown, key: string): unknown =>
      typeof value === "string" ? texts[key] : mapReply(value, fields[key] ?? {}, { claim, prose });
    return {
      ...mapValues(given, checkInner),
      source: source?.source ?? "",
      ...("quote" in given && { quote: source?.quote ?? "" }),
      ...(fields.unsupported && { unsupported: fault !== undefined }),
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

function checkClaim(claim: Scope, known: Known, needsSource: boolean): CheckedClaim {
  const { source: _, quote: givenQuote, ...others } = claim;
  const checked = Object.entries(others).flatMap(([key, value]) =>
    typeof value === "string" ? [{ key, ...checkProse(value, known) }] : [],
  );
  const texts = Object.fromEntries(checked.map(({ key, text }) => [key, text]));
  const cited = citedBy(claim, known);
  const named = passagesNamed(cited, known.passages);
  if (cited !== "" && named.length === 0) return { texts, fault: "source" };
  if (checked.some(({ hadInvented }) => hadInvented)) return { texts, fault: "mention" };
  if (cited === "") return { texts, fault: needsSource ? "none" : undefined };

  const quote = asText(givenQuote).trim();
  const quotes = [quote, ...Object.values(texts).flatMap(quotesIn)];
  const passage = named.find((one) => quotes.every((words) => hasQuote(one, words)));
  return passage ? { texts, source: sourceOf(cited, passage, quote) } : { texts, fault: "quote" };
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
  return Array.from(text.matchAll(INLINE_QUOTE), ([, words = ""]) => words.replace(/[.,]$/, "")).filter(
    (words) => words.trim().split(/\s+/).length >= MIN_QUOTED_WORDS,
  );
}
