/** The parts of MCP's messages that awf uses and that every revision shares. Only the two adapters import an SDK. */

export type ToolResult = {
  content: { type: "text"; text: string }[];
  structuredContent?: Record<string, unknown>;
  isError?: boolean;
};

export type InputSchema = { type: "object"; properties: Record<string, object>; required?: string[] };

/** What a host shows its user. The host's model cannot fill it in. */
export type Form = { message: string; requestedSchema: InputSchema };
export type FormResponse = { action: "accept" | "decline" | "cancel"; content?: Record<string, unknown> };

export type SamplingRequest = {
  systemPrompt?: string;
  messages: { role: "user" | "assistant"; content: { type: "text"; text: string } }[];
  includeContext: "none";
  temperature?: number;
  modelPreferences?: { hints: { name: string }[] };
  maxTokens: number;
};
export type SamplingResponse = { content: { type: string; text?: string }; stopReason?: string };

export const RPC_CODES = {
  invalidRequest: -32_600,
  methodNotFound: -32_601,
  invalidParams: -32_602,
  noResource: -32_002,
};

/** A request that is answered with a JSON-RPC error. Both SDKs send an error's `code` and `message`. */
export class RpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}
