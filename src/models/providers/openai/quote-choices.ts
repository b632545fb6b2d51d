/**
 * A small model picks the right passage far more often than it copies from it correctly. Where a server turns the
 * schema into a grammar, a claim's quotation is therefore a choice among the sentences of the passage that it cites.
 */
import { type Fields, isFreeText, type JsonSchema } from "../../../spec/data/fields.js";
import { mapValues } from "../../../spec/objects.js";
import type { RetrievedPassage } from "../../../spec/run/sources.js";
import { isRecord } from "../../../spec/values.js";

/** With more text than this, the grammar is slow to build, and the model writes its own quotations. */
const MAX_TEXT_LENGTH = 30_000;
/** A long sentence is offered in pieces of whole words. */
const PIECE = /\S.{0,200}(?=\s|$)|\S.{0,200}/gu;

export function withQuoteChoices(schema: JsonSchema, passages: readonly RetrievedPassage[]): JsonSchema {
  if (passages.reduce((sum, { text }) => sum + text.length, 0) > MAX_TEXT_LENGTH) return schema;
  const inner = (part: unknown): JsonSchema => withQuoteChoices(part as JsonSchema, passages);
  if (schema.anyOf) return { ...schema, anyOf: schema.anyOf.map(inner) };
  if (isRecord(schema.items)) return { ...schema, items: inner(schema.items) };
  if (!schema.properties) return schema;
  const properties: Fields = mapValues(schema.properties, inner);
  const { source, quote } = properties;
  if (!source?.enum || !quote || !isFreeText(quote)) return { ...schema, properties };
  const variants = source.enum.map((id) => {
    const sentences = passages
      .filter((passage) => passage.source === id)
      .flatMap(({ text }) => sentencesIn(text));
    const choice = sentences.length > 0 ? { type: "string", enum: [...new Set(sentences)] } : quote;
    return {
      ...schema,
      properties: { ...properties, source: { type: "string", enum: [id] }, quote: choice },
    };
  });
  return { anyOf: variants as JsonSchema[] };
}

/** Leaves out those with a backslash or a control character, which llama.cpp does not escape in a grammar. */
function sentencesIn(text: string): string[] {
  const segments = new Intl.Segmenter("en", { granularity: "sentence" }).segment(text.replace(/\s+/g, " "));
  return Array.from(segments)
    .flatMap(({ segment }) => segment.trim().match(PIECE) ?? [])
    .filter((one) => !/[\\\p{Cc}]/u.test(one));
}
