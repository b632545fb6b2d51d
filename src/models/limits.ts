/** Takes a model's context window and output limit from the settings, server, price table or defaults. */

import { type Model, promptTokensAvailable } from "./model.js";
import type { Quirk } from "./quirks.js";
import type { ResolvedModel } from "./resolve-model.js";
import type { ServerInfo } from "./server-info.js";

export const MODEL_DEFAULTS = { maxOutputTokens: 4096, contextTokens: 16_384, requestTimeout: 600 };
/** The default output limit for a model whose reasoning counts as output, as OpenAI recommends. */
export const REASONING_OUTPUT_TOKENS = 25_000;

/** A larger prompt reserves much of a cap at once, and is paid for again in full when one item changes. */
const MAX_PROMPT_BYTES = 100_000;

/** Model families that reason by default. Others are detected when reasoning uses up their output limit. */
const REASONING_NAMES = [
  /(^|\/)o\d\b|gpt-([5-9]|\d\d\b(?!-turbo)|oss)(?!.*chat)/,
  /claude-[a-z]+-([5-9]|\d\d)\b/,
  /gemini-(2\.5|[3-9])|grok-([4-9]|3-mini)/,
  /deepseek-(r1|v[4-9])|qwen3(?!.*(instruct|coder))|qwq|magistral|glm-(4\.[5-9]|[5-9])|minimax-m|kimi-k(2\.[5-9]|[3-9])/,
  /think|(?<!non-)reason/,
];

export interface ModelLimits {
  window: { tokens: number; source: "server" | "setting" | "table" | "assumed" };
  outputLimit: number;
  /** No output limit is configured, and the model is not known to reason. */
  mayNeedMoreOutput: boolean;
  /** No output limit is configured, and the default was raised because the model reasons. */
  isLimitRaised: boolean;
  /** The part of the context window that is available to the prompt. */
  promptTokens: number;
  /** The prompt size in bytes that is guaranteed to leave room for a reply. */
  promptBytes: number;
}

interface Sources {
  serverInfo: ServerInfo;
  listed: number | undefined;
  /** Output limits that failed in earlier requests. */
  badLimits: Quirk[];
}

export function modelLimitsOf(model: Model, described: ResolvedModel, sources: Sources): ModelLimits {
  const { serverInfo, listed, badLimits } = sources;
  const window = windowOf(described.contextTokens, serverInfo.window, listed);
  const given = model.fixedLimit ?? described.maxOutputTokens;
  const isNamedAsReasoning = REASONING_NAMES.some((names) => names.test(model.name.toLowerCase()));
  const seemsToReason = serverInfo.isReasoningModel ?? (described.effort !== undefined || isNamedAsReasoning);
  const reasons = seemsToReason || badLimits.includes("short_limit");
  const defaultLimit =
    reasons && !badLimits.includes("long_limit") ? REASONING_OUTPUT_TOKENS : MODEL_DEFAULTS.maxOutputTokens;
  // The prompt and the reply share the window, which on a local server can be as small as the default limit.
  const half = window.source === "assumed" ? Infinity : Math.floor(window.tokens / 2);
  const outputLimit =
    given ??
    Math.min(defaultLimit, serverInfo.window ? half : Math.max(half, MODEL_DEFAULTS.maxOutputTokens));
  // Few replies fill half a small window, and prompts count each byte as a token, so reserve only a quarter.
  const isShared = given === undefined && serverInfo.window !== undefined && !reasons;
  const replyTokens = isShared ? Math.min(outputLimit, Math.floor(window.tokens / 4)) : outputLimit;
  const promptTokens = promptTokensAvailable(window.tokens, replyTokens);
  return {
    window,
    outputLimit,
    mayNeedMoreOutput: given === undefined && !reasons,
    isLimitRaised: given === undefined && outputLimit > MODEL_DEFAULTS.maxOutputTokens,
    promptTokens,
    promptBytes: Math.min(MAX_PROMPT_BYTES, promptTokens),
  };
}

/** A setting can lower the window that the server reports, but cannot raise it. */
function windowOf(configured?: number, reported?: number, listed?: number): ModelLimits["window"] {
  if (reported && reported <= (configured ?? Infinity)) return { tokens: reported, source: "server" };
  if (configured) return { tokens: configured, source: "setting" };
  if (listed) return { tokens: listed, source: "table" };
  return { tokens: MODEL_DEFAULTS.contextTokens, source: "assumed" };
}
