import { elementTypeOf, type JsonSchema } from "../../../spec/data/fields.js";
import { containsQuote } from "../../../spec/run/quotes.js";
import { passagesNamed } from "../../../spec/run/source-names.js";
import { NO_SOURCE, type RetrievedPassage } from "../../../spec/run/sources.js";
import { isRecord } from "../../../spec/values.js";
import { withCitation } from "../../../tools/built-in/citation.js";
import { BYTES_PER_TOKEN, type Model, maxPromptTokens } from "../../model.js";
import { matchingSentences, mostRelevant } from "./relevance.js";
import { type Sentence, sentencesOf } from "./sentences.js";

const MAX_SENTENCES = 6;
/** The most values and characters of padding in one reply. `minItems` in nested lists could ask for billions. */
const MAX_FILLED = 200_000;
const NOTHING = "There is no material to select from.";

/**
 * A deterministic model that generates no text. It selects the sentences in the prompt's values that are most
 * relevant to the goal, and returns them as a list or in the shape of the schema. Without values, it selects
 * from memory, or else from the goal. It calls no tools.
 */
export const offlineModel: Model = {
  provider: "offline",
  name: "offline",
  lacks: ["images"],
  async reply(request, { outputLimit }) {
    const { goal, remembered = [], passages } = request.material;
    const values = request.material.values.filter((value) => !isHeading(value));
    const given = passages?.length
      ? citedSentences(goal, values, passages)
      : mostRelevant(goal, sentencesOf(values), MAX_SENTENCES);
    const chosen =
      given.length > 0 ? given : matchingSentences(goal, sentencesOf(remembered)).slice(0, MAX_SENTENCES);
    const sentences = chosen.length > 0 ? chosen : sentencesOf(goal).slice(0, MAX_SENTENCES);
    const whole = request.schema ? JSON.stringify(fillSchema(request.schema, sentences)) : asList(sentences);
    const text = whole.slice(0, outputLimit * BYTES_PER_TOKEN);
    const tokens = {
      inputTokens: Math.ceil(maxPromptTokens(request) / BYTES_PER_TOKEN),
      outputTokens: Math.ceil(text.length / BYTES_PER_TOKEN),
    };
    return { text, toolCalls: [], cutOff: text !== whole, tokens };
  },
};

/** A workflow may keep a prompt's heading in a field, so that the heading appears only when its section has text. */
function isHeading(value: unknown): boolean {
  return typeof value === "string" && /^\n*[^\n]+:\n$/.test(value);
}

/** For an agent that cites: the prompt's own cited sentences, or else those of the passages. */
function citedSentences(goal: string, values: unknown[], passages: RetrievedPassage[]): Sentence[] {
  const inPrompt = sentencesOf(values).filter(({ source }) => source !== "");
  const inPassages = (): Sentence[] =>
    passages.flatMap(({ source, heading = "", text }) => {
      const sentences = sentencesOf(withCitation(source, heading, text));
      return sentences.every((one) => one.source)
        ? sentences
        : sentencesOf(text).map((one) => ({ ...one, source }));
    });
  return mostRelevant(goal, inPrompt.length > 0 ? inPrompt : inPassages(), MAX_SENTENCES).map((sentence) => {
    const isExact = passagesNamed(sentence.source, passages).some(({ text }) =>
      containsQuote(text, sentence.text),
    );
    return { ...sentence, quote: isExact ? sentence.text : "" };
  });
}

function cite({ text, source }: Sentence): string {
  return source ? `${text} [${source}]` : text;
}

function asList(sentences: Sentence[]): string {
  return sentences.map((sentence) => `- ${cite(sentence)}`).join("\n") || NOTHING;
}

/** The offline model cannot judge, so it picks the last enum value, `true`, and the number nearest zero. */
export function fillSchema(
  schema: JsonSchema,
  sentences: Sentence[],
  key = "",
  hasSourceField = false,
  room = { left: MAX_FILLED },
): unknown {
  if (--room.left < 0) return null;
  const [first] = sentences;
  const [variant] = schema.anyOf ?? schema.oneOf ?? schema.allOf ?? [];
  if (first?.quote !== undefined && (key === "source" || key === "quote")) return first[key];
  if (key === "source" && schema.enum?.includes(NO_SOURCE)) return NO_SOURCE;
  if (schema.const !== undefined) return schema.const;
  if (schema.enum) return schema.enum.at(-1);
  if (variant) return fillSchema(variant, sentences, key, hasSourceField, room);

  switch ([schema.type].flat()[0]) {
    case "object": {
      const properties = Object.entries(schema.properties ?? {});
      const hasSource = properties.some(([name]) => name === "source");
      const fill = (name: string, type: unknown): unknown =>
        fillSchema(isRecord(type) ? type : {}, sentences, name, hasSource, room);
      return Object.fromEntries(properties.map(([name, type]) => [name, fill(name, type)]));
    }
    case "array": {
      if (Array.isArray(schema.default)) return schema.default;
      const { minItems = 0, maxItems = Infinity, prefixItems } = schema;
      const length = prefixItems?.length ?? Math.max(minItems, Math.min(maxItems, sentences.length));
      return Array.from({ length: Math.min(length, room.left) }, (_, index) => {
        const type = prefixItems?.[index];
        return fillSchema(
          isRecord(type) ? type : elementTypeOf(schema),
          sentences.slice(index, index + 1),
          "",
          false,
          room,
        );
      });
    }
    case "boolean":
      return true;
    case "null":
      return null;
    case "integer":
    case "number":
      return fillNumber(schema);
    default: {
      room.left -= schema.minLength ?? 0;
      if (room.left < 0) return null;
      if (key === "source") return fillString(schema, first?.source ?? "");
      if (typeof schema.default === "string") return schema.default;
      return fillString(schema, first ? (hasSourceField ? first.text : cite(first)) : NOTHING);
    }
  }
}

const FORMATS: Record<string, string> = {
  date: "1970-01-01",
  time: "00:00:00Z",
  "date-time": "1970-01-01T00:00:00Z",
  email: "offline@example.com",
  uri: "https://example.com/",
  uuid: "00000000-0000-4000-8000-000000000000",
};

function fillString({ format = "", minLength = 0, maxLength }: JsonSchema, text: string): string {
  return FORMATS[format] ?? text.padEnd(minLength, ".").slice(0, maxLength);
}

function fillNumber(schema: JsonSchema): number {
  const { type, minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema;
  const above = typeof exclusiveMinimum === "number" ? exclusiveMinimum : -Infinity;
  const below = typeof exclusiveMaximum === "number" ? exclusiveMaximum : Infinity;
  const low = Math.max(minimum ?? -Infinity, above);
  const high = Math.min(maximum ?? Infinity, below);
  const step = multipleOf ?? (type === "integer" ? 1 : Math.min(1, (high - low) / 2) || Math.abs(low) || 1);
  const near = Math.round(Math.max(low, Math.min(high, 0)) / step);
  const candidates = [near, near + 1, near - 1].map((count) => count * step);
  return candidates.find((value) => value >= low && value <= high && value > above && value < below) ?? low;
}
