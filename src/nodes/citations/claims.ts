/** Checks the claims of a reply. A claim is an object whose type has a text named `source`. */

import { elementTypeOf, type Fields, type JsonSchema, variantsOf } from "../../spec/data/fields.js";
import { mapValues } from "../../spec/objects.js";
import type { Source } from "../../spec/run/sources.js";
import { asText, isRecord, type Scope } from "../../spec/values.js";
import { hasQuote, passagesNamed, sourceOf } from "./match.js";
import { checkProse, type Known } from "./mentions.js";

/** A quotation inside a claim's text. One or two words in quotation marks are more often a term. */
const INLINE_QUOTE = /["“]([^"“”]*)["”]/g;
const MIN_QUOTED_WORDS = 4;
/** A shorter invented source, such as "1", cannot be told from ordinary words. */
const MIN_SOURCE_LENGTH = 4;

export const FAULTS = {
  source: "its source is not a passage that this run retrieved",
  quote: "its quotation is not in the passage that it cites",
  mention: "it names a source that this run did not retrieve",
  none: "it cites no passage",
};

export interface CheckedReply {
  /** The reply with no invented source. A claim that failed has an empty source and quotation. */
  value: unknown;
  faults: { claim: string; fault: keyof typeof FAULTS }[];
  sources: Source[];
  /** The sources that its claims gave, and that name no passage. */
  invented: string[];
}

function claimFields(type: JsonSchema): Fields | undefined {
  const fields = type.properties as Fields | undefined;
  return fields?.source && variantsOf(fields.source).some((one) => one.type === "string")
    ? fields
    : undefined;
}

/** The schema as a model gets it: a claim must have every key, and its source is one of `ids`, if those are given. */
export function citingSchema(type: JsonSchema, ids: string[] | undefined): JsonSchema {
  const inner = (part: unknown): JsonSchema => citingSchema(part as JsonSchema, ids);
  if (type.anyOf) return { ...type, anyOf: type.anyOf.map(inner) };
  if (type.oneOf) return { ...type, oneOf: type.oneOf.map(inner) };
  if (isRecord(type.items)) return { ...type, items: inner(type.items) };
  if (!type.properties) return type;
  const properties: Fields = mapValues(type.properties, inner);
  if (!claimFields(type)) return { ...type, properties };
  const { unsupported: _, ...asked } = properties;
  if (ids) asked.source = { type: "string", enum: ["", ...ids] };
  return { ...type, properties: asked, required: Object.keys(asked) };
}

/** With `mayCiteNothing`, a reply in which no claim has a source passes, as the way to say that there is no answer. */
export function checkReply(
  reply: unknown,
  type: JsonSchema,
  earlier: Known,
  mayCiteNothing: boolean,
): CheckedReply {
  const cited: string[] = [];
  const collect = (claim: Scope): void => void cited.push(citedBy(claim, earlier));
  mapReply(reply, type, { claim: collect, prose: () => "" });
  const needsSource = !mayCiteNothing || cited.some(Boolean);
  const invented = cited.filter(
    (source) => source.length >= MIN_SOURCE_LENGTH && passagesNamed(source, earlier.passages).length === 0,
  );
  const known = { ...earlier, invented: [...earlier.invented, ...invented] };
  const faults: CheckedReply["faults"] = [];
  const sources: Source[] = [];

  const prose = (text: string): string =>
    text
      .split("\n")
      .map((line) => {
        const checked = checkProse(line, known);
        if (checked.invented.length > 0) faults.push({ claim: checked.text, fault: "mention" });
        sources.push(...checked.sources);
        return checked.text;
      })
      .join("\n");

  const claim = (given: Scope, fields: Fields): Scope => {
    const source = citedBy(given, known);
    const quote = asText(given.quote).trim();
    const texts = Object.entries(given).flatMap(([key, value]) =>
      typeof value === "string" && key !== "source" && key !== "quote"
        ? [{ key, ...checkProse(value, known) }]
        : [],
    );
    const named = passagesNamed(source, known.passages);
    const quotes = [quote, ...texts.flatMap(({ text }) => quotesIn(text))];
    const passage = named.find((one) => quotes.every((words) => hasQuote(one, words)));
    let fault: keyof typeof FAULTS | undefined;
    if (source === "") fault = needsSource ? "none" : undefined;
    else if (!passage) fault = named.length === 0 ? "source" : "quote";
    if (texts.some(({ invented }) => invented.length > 0)) fault ??= "mention";

    const statement = texts.find(({ key }) => key === "text") ?? texts[0];
    if (fault) faults.push({ claim: statement?.text ?? "", fault });
    const checked = passage && !fault ? sourceOf(source, passage, quote) : undefined;
    if (checked) sources.push(checked);
    const inner = (value: unknown, key: string): unknown =>
      typeof value === "string" ? value : mapReply(value, fields[key] ?? {}, { claim, prose });
    return {
      ...mapValues(given, inner),
      ...Object.fromEntries(texts.map(({ key, text }) => [key, text])),
      source: checked?.source ?? "",
      ...("quote" in given && { quote: checked?.quote ?? "" }),
      ...(fields.unsupported && { unsupported: fault !== undefined }),
    };
  };

  return { value: mapReply(reply, type, { claim, prose }), faults, sources, invented };
}

/** A model may copy the brackets around an id, or leave the source in the text, as a note has it. */
function citedBy({ source, text }: Scope, known: Known): string {
  const given = asText(source).trim();
  if (given === "") return checkProse(asText(text), known).sources[0]?.source ?? "";
  return passagesNamed(given, known.passages).length > 0 ? given : given.replace(/^\[(.*)\]$/, "$1");
}

function quotesIn(text: string): string[] {
  // A sentence's own full stop or comma often stands inside the marks.
  return Array.from(text.matchAll(INLINE_QUOTE), ([, words = ""]) => words.replace(/[.,]$/, "")).filter(
    (words) => words.trim().split(/\s+/).length >= MIN_QUOTED_WORDS,
  );
}

interface Visitor {
  claim(claim: Scope, fields: Fields): unknown;
  prose(text: string): string;
}

/** Replaces each claim of a reply, and each text outside the claims. */
function mapReply(value: unknown, declared: JsonSchema, visitor: Visitor): unknown {
  const variants = variantsOf(declared);
  if (typeof value === "string") return variants.some((one) => one.enum) ? value : visitor.prose(value);
  if (Array.isArray(value)) {
    const type = elementTypeOf(variants.find((one) => one.type === "array") ?? {});
    return value.map((element) => mapReply(element, type, visitor));
  }
  if (!isRecord(value)) return value;
  const fields = "source" in value ? variants.map(claimFields).find(Boolean) : undefined;
  if (fields) return visitor.claim(value, fields);
  const typeOf = (key: string): JsonSchema =>
    (variants.find(({ properties }) => properties?.[key])?.properties?.[key] ?? {}) as JsonSchema;
  return mapValues(value, (part, key) => mapReply(part, typeOf(key), visitor));
}
