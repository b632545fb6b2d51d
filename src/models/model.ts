import type { JsonSchema } from "../spec/data/fields.js";
import type { Tap } from "../spec/run/probe.js";
import type { Tokens } from "../store/runs/ledger.js";
import type { Quirk } from "./quirks.js";

export interface ToolCall {
  name: string;
  /** An object or, where the model wrote bad JSON, its text. */
  args: unknown;
}

/** Parts of a reply with tool calls, such as its reasoning, that its provider wants back untouched. */
export interface Echo {
  /** The model that they came from. No other gets them. */
  from: string;
  /** Fields of the message, and of each of its calls. */
  message: Record<string, unknown>;
  calls: Record<string, unknown>[];
  /** The whole reply, for the APIs that take it back as a list of blocks or items. */
  items?: unknown[];
  /** A hash of the tools and messages that the reply followed. */
  prefix?: string;
}

export type ChatMessage =
  | { role: "system"; content: string }
  /** The images are data URLs. */
  | { role: "user"; content: string; images?: string[] }
  | { role: "assistant"; content: string; toolCalls?: (ToolCall & { id: string })[]; echo?: Echo }
  | { role: "tool"; content: string; id: string };

export interface ModelRequest {
  messages: ChatMessage[];
  /** The agent's tools. */
  tools: { name: string; description: string; parameters: JsonSchema }[];
  /** Whether it may call them in this turn. */
  mayCall: boolean;
  /** The JSON that the reply must be, if it is not text. */
  schema?: JsonSchema;
  /** The run's goal and the values in the prompt, for a model that cannot tell data from instructions. */
  material: { goal: string; values: unknown[]; remembered?: string[] };
}

export interface Reply {
  text: string;
  toolCalls: ToolCall[];
  /** The output limit ended it. */
  cutOff: boolean;
  /** Why the provider withheld some or all of it. */
  refusal?: string;
  tokens?: Tokens;
  echo?: Echo;
}

/** How one request is to be sent. */
export interface Sending {
  outputLimit: number;
  signal: AbortSignal;
  /** What the model is known to refuse. */
  lacks: ReadonlySet<Quirk>;
  /** Set where the reply is to be streamed. */
  onText?: (text: string) => void;
  /** Set where bodies are logged. */
  tap?: Tap;
}

/** Where a model is, and how it is to answer. */
export interface Connection {
  model: string;
  baseUrl: string;
  apiKey?: string;
  command?: string;
  /** Which of OpenAI's APIs to use. Unset, it is chat completions until the server asks for the other. */
  api?: "chat" | "responses";
  temperature?: number;
  effort?: string;
}

/** A provider. It makes one request and throws what went wrong; all else is the gateway's. */
export interface Model {
  provider: string;
  name: string;
  /** Where requests go, for messages and prices. */
  url?: string;
  /** What it can never do. */
  lacks?: Quirk[];
  /** Set where the output limit is the model's own and cannot be sent. */
  fixedLimit?: number;
  /** Why no token or dollar cap can be held on it, if none can. */
  unbounded?: string;
  /** It tells LangChain's callbacks of its requests itself. */
  tracesItself?: boolean;
  reply(request: ModelRequest, sending: Sending): Promise<Reply>;
}

export function idOf({ provider, url, name }: Pick<Model, "provider" | "url" | "name">): string {
  return `${url ?? provider} ${name}`;
}

/** Whether a request sends any of the model's earlier reasoning back. */
export function hasEcho({ messages }: Pick<ModelRequest, "messages">): boolean {
  return messages.some((message) => message.role === "assistant" && message.echo !== undefined);
}

/** The usual length of a token, for where none can be counted. */
export const BYTES_PER_TOKEN = 4;
/** The same for text that is denser than prose, such as code or a table. */
export const DENSE_BYTES_PER_TOKEN = 3;

/** Generous allowances for what a chat template adds, and for an image, which providers scale down. */
const TEMPLATE = { request: 64, message: 32, tools: 512, image: 50_000 };

/** No tokenizer gives more tokens than a text has bytes, so this bounds a prompt without running one. */
export function promptBound({ messages, tools, schema }: ModelRequest): number {
  const bytes = (value: unknown): number => (value ? Buffer.byteLength(JSON.stringify(value)) : 0);
  const size = (message: ChatMessage): number =>
    TEMPLATE.message +
    Buffer.byteLength(message.content) +
    (message.role === "user" ? TEMPLATE.image * (message.images?.length ?? 0) : 0) +
    (message.role === "assistant" ? bytes(message.toolCalls) + bytes(message.echo) : 0);
  const fixed = TEMPLATE.request + bytes(schema) + (tools.length > 0 ? TEMPLATE.tools + bytes(tools) : 0);
  return messages.reduce((sum, message) => sum + size(message), fixed);
}

/** The tokens of a window that are left to the prompt. */
export function promptRoom(window: number, outputLimit: number): number {
  return window - Math.min(outputLimit, Math.floor(window / 2));
}
