import type { Tokens } from "../../../spec/run/result.js";

/** Normalizes the finish reasons and token counts of different providers. */
import { asText } from "../../../spec/values.js";
import type { ModelReply } from "../../model.js";

const TRUNCATION_REASONS = [
  "length",
  "max_tokens",
  "max_output_tokens",
  "model_length",
  "model_context_window_exceeded",
];

/** Throws if the server aborted the reply. */
export function parseFinishReason(finishReason: unknown): Pick<ModelReply, "cutOff" | "refusal"> {
  const reason = asText(finishReason).toLowerCase();
  const why = `it ended with "${reason}"`;
  if (["error", "abort", "insufficient_system_resource"].includes(reason)) throw new Error(why);
  return {
    cutOff: TRUNCATION_REASONS.includes(reason),
    refusal: ["content_filter", "refusal", "safety"].includes(reason) ? why : undefined,
  };
}

/** Some servers send a count as a string or a fraction. Returns undefined for any other invalid value. */
export function parseCount(given: unknown): number | undefined {
  const count = typeof given === "string" && given.trim() !== "" ? Number(given) : given;
  return typeof count === "number" && count >= 0 && count < 2 ** 31 ? Math.ceil(count) : undefined;
}

type Counts = Partial<
  Record<"input" | "output" | "total" | "cacheRead" | "cacheWrite" | "reasoning", unknown>
>;

/** `input` includes cached tokens. If it or `output` is missing, the reply is charged the maximum. */
export function tokensFrom(counts: Counts): Tokens | undefined {
  const [input, output] = [parseCount(counts.input), parseCount(counts.output)];
  if (!input || output === undefined) return undefined;
  // Some servers count reasoning in the total but not in the output tokens.
  const unlisted = Math.max(0, (parseCount(counts.total) ?? 0) - input - output);
  const cacheReadTokens = Math.min(input, parseCount(counts.cacheRead) ?? 0);
  return {
    inputTokens: input,
    outputTokens: output + unlisted,
    cacheReadTokens,
    cacheWriteTokens: Math.min(input - cacheReadTokens, parseCount(counts.cacheWrite) ?? 0),
    reasoningTokens: parseCount(counts.reasoning) || unlisted,
  };
}

export interface AnthropicUsage {
  input_tokens?: unknown;
  output_tokens?: unknown;
  cache_read_input_tokens?: unknown;
  cache_creation_input_tokens?: unknown;
  output_tokens_details?: { thinking_tokens?: unknown } | null;
}

/** Anthropic counts cached tokens separately from the rest of the prompt. */
export function anthropicTokens(usage: AnthropicUsage = {}): Tokens | undefined {
  const uncached = parseCount(usage.input_tokens) ?? 0;
  const cacheRead = parseCount(usage.cache_read_input_tokens) ?? 0;
  const cacheWrite = parseCount(usage.cache_creation_input_tokens) ?? 0;
  return tokensFrom({
    input: uncached + cacheRead + cacheWrite,
    output: usage.output_tokens,
    cacheRead,
    cacheWrite,
    reasoning: usage.output_tokens_details?.thinking_tokens,
  });
}
