import { isBlank, jsonIn } from "../../spec/values.js";
import { callsIn, spansIn } from "../marks/calls.js";
import { type Parts, splitReasoning, unwrapped } from "../marks/reasoning.js";
import type { Tools } from "../marks/syntaxes.js";
import type { ModelRequest, Reply } from "../model.js";

export { withoutStreamedThinking } from "../marks/streaming.js";

/**
 * A reply as every later step may take it: with no thinking in its text, and no tool call passing for an answer.
 * The forms that it knows are listed in marks/table.ts.
 */
export function cleanUp(reply: Reply, { tools }: ModelRequest): Reply {
  const parts = splitReasoning(reply.text, reply.cutOff);
  const written = reply.toolCalls.length === 0 && tools.length > 0 ? writtenCalls(parts, tools) : undefined;
  const { text, toolCalls } = written ?? { text: parts.rest, toolCalls: reply.toolCalls };
  return {
    ...reply,
    text: unwrapped(text, parts.hasReasoning),
    toolCalls: toolCalls.map(({ name, args }) => ({ name, args: argumentsOf(args) })),
  };
}

function writtenCalls(
  { rest, hasReasoning, unclosed }: Parts,
  tools: Tools,
): Pick<Reply, "text" | "toolCalls"> | undefined {
  if (unclosed === undefined) return callsIn(unwrapped(rest, hasReasoning), tools);
  // Apertus and Qwen 3.5 may call a tool without closing their reasoning. A call that more reasoning follows is a draft.
  const last = spansIn(unclosed, tools).at(-1);
  return last?.end === unclosed.length ? { text: "", toolCalls: last.calls } : undefined;
}

/** No text stands for no arguments, and some servers encode them twice. */
function argumentsOf(args: unknown): unknown {
  if (isBlank(args)) return {};
  const json = typeof args === "string" ? jsonIn(args) : undefined;
  return json === undefined ? args : argumentsOf(json);
}
