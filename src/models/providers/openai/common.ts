/** What OpenAI's two APIs, chat completions and Responses, have in common. */
import type { JsonSchema } from "../../../spec/data/fields.js";
import { isRecord } from "../../../spec/values.js";
import type { ErrorHints } from "../../gateway/failures.js";
import {
  hasSavedReasoning,
  type ModelConnection,
  type ModelReply,
  type ModelRequest,
  type SendOptions,
} from "../../model.js";
import { type Quirk, supportedEffort } from "../../quirks.js";
import { withQuoteChoices } from "./quote-choices.js";

export interface Dialect extends ModelConnection {
  isOpenAi: boolean;
  isOpenRouter: boolean;
}

export type WireOptions = Omit<SendOptions, "signal">;

/** A request in one API's format, with the functions that parse its response. */
export interface WireRequest {
  path: string;
  body: { stream: boolean };
  /** The features that the request uses, any of which a server could reject. */
  features: Partial<Record<Quirk, unknown>>;
  /** Assembles a stream's events into the equivalent non-streamed response. */
  join(events: AsyncIterable<string>, progress: ErrorHints): Promise<unknown>;
  toReply(answer: unknown, modelId: string): ModelReply;
}

export type ResponseFormat =
  { type: "json_schema"; name: string; schema: JsonSchema; strict: boolean } | { type: "json_object" };

/** Many servers cannot call tools under a response format, so a turn with tools relies on the prompt. */
function formatOf(request: ModelRequest, { lacks, server }: WireOptions): ResponseFormat | undefined {
  const {
    schema: given,
    tools,
    mayCall,
    material: { passages },
  } = request;
  const hasGrammar = server === "llama.cpp" || server === "Ollama";
  const schema = given && hasGrammar && passages ? withQuoteChoices(given, passages) : given;
  if (!schema || (mayCall && tools.length > 0)) return undefined;
  if (!lacks.has("json_schema"))
    return { type: "json_schema", name: "reply", schema, strict: isStrict(schema) };
  return lacks.has("json_object") ? undefined : { type: "json_object" };
}

/** OpenAI enforces a schema only if every object in it is closed and has no optional key. */
function isStrict(schema: JsonSchema): boolean {
  const { type, properties = {}, required = [], additionalProperties, items, anyOf } = schema;
  if (anyOf) return anyOf.every(isStrict);
  if (type === "array") return isRecord(items) && isStrict(items);
  if (type !== "object") return type !== undefined;
  const isClosed =
    additionalProperties === false && Object.keys(properties).every((key) => required.includes(key));
  return isClosed && Object.values(properties).every((part) => isRecord(part) && isStrict(part));
}

interface SentOptions {
  temperature: number | undefined;
  effort: string | undefined;
  format: ResponseFormat | undefined;
  stream: boolean;
}

/** Returns the options that were asked for, without those that the server is known to reject. */
export function sentOptions(request: ModelRequest, sending: WireOptions, dialect: Dialect): SentOptions {
  const { lacks, onText } = sending;
  return {
    temperature: lacks.has("temperature") ? undefined : dialect.temperature,
    effort: supportedEffort(dialect, lacks),
    format: formatOf(request, sending),
    stream: onText !== undefined && !lacks.has("stream"),
  };
}

export function commonFeatures(request: ModelRequest, options: SentOptions): WireRequest["features"] {
  const { messages, tools, mayCall } = request;
  const { temperature, effort, format, stream } = options;
  return {
    echo: hasSavedReasoning(request),
    temperature,
    xhigh: effort === "xhigh",
    effort: effort !== "none" && effort,
    json_schema: format?.type === "json_schema",
    json_object: format?.type === "json_object",
    stream,
    images: messages.some((message) => message.role === "user" && message.images !== undefined),
    tool_choice: tools.length > 0 && !mayCall,
    tools: tools.length > 0,
    system: messages[0]?.role === "system",
  };
}

export function argumentsText(args: unknown): string {
  return JSON.stringify(isRecord(args) ? args : {});
}

/** Some servers give their tool calls no id, or all the same one. */
export function hasUniqueIds(ids: (string | undefined)[]): boolean {
  return new Set(ids.filter(Boolean)).size === ids.length;
}
