import { isBlank, tryParseJson } from "../../spec/values.js";
import { findCallSpans, parseTextCalls, type TextCalls } from "../markup/calls.js";
import { type SplitReply, splitReasoning, unwrapAnswer } from "../markup/reasoning.js";
import type { ModelReply, ModelRequest, ToolSpec } from "../model.js";

/**
 * Removes reasoning from a reply's text, and parses tool calls that the model wrote as text, so that later
 * steps never mistake either for the answer. The supported formats are listed in markup/formats.ts.
 */
export function normalizeReply(reply: ModelReply, { tools }: ModelRequest): ModelReply {
  const parts = splitReasoning(reply.text, reply.cutOff);
  const parsed = reply.toolCalls.length === 0 && tools.length > 0 ? callsInText(parts, tools) : undefined;
  const { text, toolCalls } = parsed ?? { text: parts.rest, toolCalls: reply.toolCalls };
  return {
    ...reply,
    text: unwrapAnswer(text, parts.hasReasoning),
    toolCalls: toolCalls.map(({ name, args }) => ({ name, args: parseArguments(args) })),
  };
}

function callsInText({ rest, hasReasoning, unclosed }: SplitReply, tools: ToolSpec[]): TextCalls | undefined {
  if (unclosed === undefined) return parseTextCalls(unwrapAnswer(rest, hasReasoning), tools);
  // Apertus and Qwen 3.5 may call a tool in unclosed reasoning. If more reasoning follows, it was a draft.
  const last = findCallSpans(unclosed, tools).at(-1);
  return last?.end === unclosed.length ? { text: "", toolCalls: last.calls } : undefined;
}

/** Blank text means no arguments. Some servers JSON-encode the arguments twice. */
function parseArguments(args: unknown): unknown {
  if (isBlank(args)) return {};
  const json = typeof args === "string" ? tryParseJson(args) : undefined;
  return json === undefined ? args : parseArguments(json);
}
