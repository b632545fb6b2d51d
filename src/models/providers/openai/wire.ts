/** What OpenAI's two APIs, chat completions and Responses, have in common. */
import type { JsonSchema } from "../../../spec/data/fields.js";
import { isRecord } from "../../../spec/values.js";
import type { Remarks } from "../../gateway/failures.js";
import { type Connection, hasEcho, type ModelRequest, type Reply, type Sending } from "../../model.js";
import type { Quirk } from "../../quirks.js";

export interface Dialect extends Connection {
  isOpenAi: boolean;
  isOpenRouter: boolean;
}

/** A request in one API's format, with the functions that parse its response. */
export interface WireRequest {
  path: string;
  body: { stream: boolean };
  /** The features that the request uses, any of which a server could reject. */
  parts: Partial<Record<Quirk, unknown>>;
  /** Assembles a stream's events into the equivalent non-streamed response. */
  join(events: AsyncIterable<string>, progress: Remarks): Promise<unknown>;
  toReply(answer: unknown, modelId: string): Reply;
}

export type Format =
  { type: "json_schema"; name: string; schema: JsonSchema; strict: boolean } | { type: "json_object" };

/** Many servers cannot call tools under a response format, so a turn with tools relies on the prompt. */
export function formatOf({ schema, tools, mayCall }: ModelRequest, { lacks }: Sending): Format | undefined {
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
  format: Format | undefined;
  stream: boolean;
}

export function commonParts(
  request: ModelRequest,
  { temperature, effort, format, stream }: SentOptions,
): WireRequest["parts"] {
  const { messages, tools, mayCall } = request;
  return {
    echo: hasEcho(request),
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
export function hasOwnIds(ids: (string | undefined)[]): boolean {
  return new Set(ids.filter(Boolean)).size === ids.length;
}
