import { isBlank, jsonIn } from "../../spec/values.js";
import { callsIn, spansIn } from "../marks/calls.js";
import { type Parts, splitReasoning, unwrapped } from "../marks/reasoning.js";
import type { Tools } from "../marks/syntaxes.js";
import type { ModelRequest, Reply } from "../model.js";

export { withoutStreamedThinking } from "../marks/streaming.js";

/**
 * Removes reasoning from a reply's text, and parses tool calls that the model wrote as text, so that later
 * steps never mistake either for the answer. The supported formats are listed in markup/formats.ts.
 */
export function cleanUp(reply: Reply, { tools }: ModelRequest): Reply {
  const parts = splitReasoning(reply.text, reply.cutOff);
  const parsed = reply.toolCalls.length === 0 && tools.length > 0 ? callsInText(parts, tools) : undefined;
  const { text, toolCalls } = parsed ?? { text: parts.rest, toolCalls: reply.toolCalls };
  return {
    ...reply,
    text: unwrapped(text, parts.hasReasoning),
    toolCalls: toolCalls.map(({ name, args }) => ({ name, args: parseArguments(args) })),
  };
}

function callsInText(
  { rest, hasReasoning, unclosed }: Parts,
  tools: Tools,
): Pick<Reply, "text" | "toolCalls"> | undefined {
  if (unclosed === undefined) return callsIn(unwrapped(rest, hasReasoning), tools);
  // Apertus and Qwen 3.5 may call a tool in unclosed reasoning. If more reasoning follows, it was a draft.
  const last = spansIn(unclosed, tools).at(-1);
  return last?.end === unclosed.length ? { text: "", toolCalls: last.calls } : undefined;
}

/** Blank text means no arguments. Some servers JSON-encode the arguments twice. */
function parseArguments(args: unknown): unknown {
  if (isBlank(args)) return {};
  const json = typeof args === "string" ? jsonIn(args) : undefined;
  return json === undefined ? args : parseArguments(json);
}
