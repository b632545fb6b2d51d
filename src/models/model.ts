import type { JsonSchema } from "../spec/data/fields.js";
import type { Tap } from "../spec/run/probe.js";
import type { Tokens } from "../spec/run/result.js";
import type { RetrievedPassage } from "../spec/run/sources.js";
import type { Quirk, Quirks } from "./quirks.js";

export interface ToolCall {
  name: string;
  /** An object, or the raw text if the model wrote invalid JSON. */
  args: unknown;
}

/** The parts of a tool-calling reply, such as reasoning, that the provider needs sent back unchanged. */
export interface SavedReasoning {
  /** The id of the model that produced them. They are never sent to another model. */
  from: string;
  /** Provider-specific fields of the message, and of each tool call. */
  message: Record<string, unknown>;
  calls: Record<string, unknown>[];
  /** The whole reply, for the APIs that take it back as a list of blocks or items. */
  items?: unknown[];
  /** A hash of the tools and messages that preceded the reply. */
  prefix?: string;
}

export type ChatMessage =
  | { role: "system"; content: string }
  /** The images are data URLs. */
  | { role: "user"; content: string; images?: string[] }
  | { role: "assistant"; content: string; toolCalls?: (ToolCall & { id: string })[]; echo?: SavedReasoning }
  | { role: "tool"; content: string; id: string };

export type ToolSpec = { name: string; description: string; parameters: JsonSchema };

export interface ModelRequest {
  messages: ChatMessage[];
  tools: ToolSpec[];
  /** Whether the model may call the tools in this turn. */
  mayCall: boolean;
  /** Set if the reply must be JSON. */
  schema?: JsonSchema;
  /** The run's goal and the values in the prompt, for a model that cannot tell data from instructions. */
  material: { goal: string; values: unknown[]; remembered?: string[]; passages?: RetrievedPassage[] };
}

export interface ModelReply {
  text: string;
  toolCalls: ToolCall[];
  /** The reply was truncated at the output limit. */
  cutOff: boolean;
  /** Why the provider withheld some or all of the reply. */
  refusal?: string;
  tokens?: Tokens;
  /** The server says that it answered in its flex tier. */
  isFlex?: boolean;
  echo?: SavedReasoning;
}

export interface SendOptions {
  outputLimit: number;
  signal: AbortSignal;
  /** The request features that the model is known not to support. */
  lacks: Quirks;
  /** The program that serves the model, such as `llama.cpp`, if it has told awf. */
  server?: string;
  /** Set if the reply should be streamed. */
  onText?: (text: string) => void;
  /** Set if request and reply bodies are logged. */
  tap?: Tap;
}

export interface ModelConnection {
  model: string;
  baseUrl: string;
  apiKey?: string;
  command?: string;
  /** Which OpenAI API to use. The default is chat completions, until the server asks for Responses. */
  api?: "chat" | "responses";
  serviceTier?: "flex";
  temperature?: number;
  effort?: string;
}

/** What a provider implements. It sends one request and throws on failure; the gateway does the rest. */
export interface Model {
  provider: string;
  name: string;
  /** Used in messages and to look up prices. */
  url?: string;
  /** The request features that this model never supports. */
  lacks?: Quirk[];
  /** Set if the model has its own output limit, which a request cannot override. */
  fixedLimit?: number;
  /** Set to the reason if token and dollar caps cannot be enforced for this model. */
  unbounded?: string;
  /** The model reports its own requests to LangChain's callbacks. */
  tracesItself?: boolean;
  reply(request: ModelRequest, sending: SendOptions): Promise<ModelReply>;
  /** Set if the provider's API has batches. Whether this server has them is for `check` to say. */
  batchApi?: () => Promise<BatchApi>;
}

/** A batch as awf knows it before the provider does. Its `id` begins the `custom_id` of each of its requests. */
export interface BatchIntent {
  id: string;
  size: number;
  /** The path of the API that answers its requests. */
  route: string;
  /** When it was about to be submitted, in ms since 1970. */
  at: number;
  /** Its requests, once they are uploaded. `createdAt` is in seconds, by the provider's clock. */
  file?: { id: string; createdAt: number };
}

export interface BatchStatus {
  /** The provider may still refuse a batch that is `validating`. One that is `ending` can no longer be cancelled. */
  phase: "validating" | "running" | "ending" | "ended";
  succeeded: number;
  failed: number;
  isCancelled: boolean;
  /** How many requests it has, and the file that they are from. Not every provider tells both. */
  size?: number;
  inputFile?: string;
  /** Why the provider failed the batch as a whole. */
  error?: { code?: string; message: string };
  /** The ids of the files that hold its results. */
  files: string[];
}

/** What a request needs besides itself, to be written into a batch or to have its result read. */
export type BatchOptions = Pick<SendOptions, "outputLimit" | "lacks">;

export interface BatchResult {
  customId: string;
  /** A request is `skipped` if its batch expired or was cancelled first. */
  outcome: "succeeded" | "failed" | "skipped";
  /** Returns the reply, or throws the error that a direct request would have got. */
  read(request: ModelRequest, options: BatchOptions): ModelReply;
}

/** A provider's batch API. A method throws on failure, and never repeats a request that could create something. */
export interface BatchApi {
  maxRequests: number;
  /** Whether the server has this API. It costs nothing. */
  check(signal: AbortSignal): Promise<boolean>;
  /** Returns a request as a line of JSON, with the route that it needs. */
  encode(customId: string, request: ModelRequest, options: BatchOptions): { line: string; route: string };
  /** Set if the requests are uploaded first. No batch can exist before its intent has that file. */
  upload?(intent: BatchIntent, lines: string[], signal: AbortSignal): Promise<BatchIntent["file"]>;
  /** Returns the provider's id of the new batch. */
  create(intent: BatchIntent, lines: string[], signal: AbortSignal): Promise<string>;
  /** Looks for a batch whose id was never stored. `candidates` may be that batch, which shows only once they have ended. */
  find(intent: BatchIntent, signal: AbortSignal): Promise<{ id?: string; candidates?: string[] }>;
  status(id: string, signal: AbortSignal): Promise<BatchStatus>;
  results(id: string, status: BatchStatus, signal: AbortSignal): AsyncIterable<BatchResult>;
  cancel(id: string, signal: AbortSignal): Promise<unknown>;
  /** Deletes the requests and results that the provider holds. What is gone already is no error, and an error names what is left. */
  cleanUp(intent: BatchIntent, known: { id?: string; files?: string[] }, signal: AbortSignal): Promise<void>;
}

export function modelIdOf({ provider, url, name }: Pick<Model, "provider" | "url" | "name">): string {
  return `${url ?? provider} ${name}`;
}

export function hasSavedReasoning({ messages }: Pick<ModelRequest, "messages">): boolean {
  return messages.some((message) => message.role === "assistant" && message.echo !== undefined);
}

/** An estimate, for when tokens cannot be counted. */
export const BYTES_PER_TOKEN = 4;
/** The estimate for text that is denser than prose, such as code or a table. */
export const DENSE_BYTES_PER_TOKEN = 3;

/** Generous token allowances for chat template overhead. */
const OVERHEAD = { request: 64, message: 32, tools: 512 };
/** A generous allowance for an image, which providers scale down. */
export const IMAGE_TOKENS = 50_000;

/** An upper bound on a prompt's tokens. No tokenizer produces more tokens than the text has bytes. */
export function maxPromptTokens({ messages, tools, schema }: ModelRequest): number {
  const bytes = (value: unknown): number => (value ? Buffer.byteLength(JSON.stringify(value)) : 0);
  const size = (message: ChatMessage): number =>
    OVERHEAD.message +
    Buffer.byteLength(message.content) +
    (message.role === "user" ? IMAGE_TOKENS * (message.images?.length ?? 0) : 0) +
    (message.role === "assistant" ? bytes(message.toolCalls) + bytes(message.echo) : 0);
  const fixed = OVERHEAD.request + bytes(schema) + (tools.length > 0 ? OVERHEAD.tools + bytes(tools) : 0);
  return messages.reduce((sum, message) => sum + size(message), fixed);
}

export function promptTokensAvailable(window: number, outputLimit: number): number {
  return window - Math.min(outputLimit, Math.floor(window / 2));
}
