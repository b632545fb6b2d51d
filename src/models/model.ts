import type { JsonSchema } from "../spec/fields.js";

export interface ToolCall {
  name: string;
  /** An object or, where the model wrote bad JSON, its text. */
  args: unknown;
}

export type ChatMessage =
  | { role: "system" | "user"; content: string }
  | { role: "assistant"; content: string; toolCalls?: (ToolCall & { id: string })[] }
  | { role: "tool"; content: string; id: string };

export interface ModelRequest {
  messages: ChatMessage[];
  tools: { name: string; description: string; parameters: JsonSchema }[];
  /** The JSON that the reply must be, if it is not text. */
  schema?: JsonSchema;
  /** The run's goal and the values in the prompt, for a model that cannot tell data from instructions. */
  material: { goal: string; values: unknown[] };
}

export interface Reply {
  text: string;
  toolCalls: ToolCall[];
  /** The output limit ended it. */
  cutOff: boolean;
  /** Why the provider withheld some or all of it. */
  refusal?: string;
  tokens?: { inputTokens: number; outputTokens: number };
}

/** A provider. It makes one request and throws what went wrong; all else is the gateway's. */
export interface Model {
  provider: string;
  name: string;
  /** Where requests go, for messages and prices. */
  url?: string;
  /** Set where the output limit is the model's own and cannot be sent. `Infinity` if it has none. */
  fixedLimit?: number;
  reply(request: ModelRequest, outputLimit: number, signal: AbortSignal): Promise<Reply>;
}

/** The usual length of a token, for where none can be counted. */
export const BYTES_PER_TOKEN = 4;

/** Generous allowances for what a chat template adds. */
const TEMPLATE = { request: 64, message: 32, tools: 512 };

/** No tokenizer gives more tokens than a text has bytes, so this bounds a prompt without running one. */
export function promptBound({ messages, tools, schema }: ModelRequest): number {
  const bytes = (value: unknown): number => (value ? Buffer.byteLength(JSON.stringify(value)) : 0);
  const size = (message: ChatMessage): number =>
    TEMPLATE.message +
    Buffer.byteLength(message.content) +
    ("toolCalls" in message ? bytes(message.toolCalls) : 0);
  const fixed = TEMPLATE.request + bytes(schema) + (tools.length > 0 ? TEMPLATE.tools + bytes(tools) : 0);
  return messages.reduce((sum, message) => sum + size(message), fixed);
}
