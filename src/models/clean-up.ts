import { asText, isBlank, isRecord, jsonIn } from "../spec/values.js";
import type { ModelRequest, Reply, ToolCall } from "./model.js";

const THINKING = /^(?:\s*(?:<(think|thinking)>.*?(?:<\/\1>|$)|\[THINK\].*?(?:\[\/THINK\]|$)))+/s;
const OPENINGS = ["<think>", "<thinking>", "[THINK]"];
/** Fenced, inline and indented code, where a mark is only being talked about. */
const CODE = /```.*?```|`[^`\n]*`|(?<=^|\n) {4}[^\n]*/gs;
/** How chat templates mark a tool call. A server that does not parse it passes it on as text. */
const CALL_MARK = /(?:<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁calls▁begin｜>)/g;

/** A reply as every later step may take it: with no thinking in its text, and no tool call passing for an answer. */
export function cleanUp(reply: Reply, { tools }: ModelRequest): Reply {
  const visible = withoutThinking(reply.text);
  const written =
    reply.toolCalls.length === 0 && tools.length > 0
      ? callsIn(
          visible,
          tools.map(({ name }) => name),
        )
      : undefined;
  const { text, toolCalls } = written ?? { text: visible, toolCalls: reply.toolCalls };
  return {
    ...reply,
    text,
    toolCalls: toolCalls.map(({ name, args }) => ({ name, args: argumentsOf(args) })),
  };
}

function withoutThinking(text: string): string {
  if (THINKING.test(text)) return text.replace(THINKING, "").trim();
  // Where the chat template has opened the block, the reply has only its end.
  const prose = withoutCode(text);
  const end = prose.indexOf("</think>");
  // In JSON, the mark is part of a string.
  const isOwn = end >= 0 && !prose.slice(0, end).includes("<think>") && jsonIn(text) === undefined;
  return (isOwn ? text.slice(end + "</think>".length) : text).trim();
}

/** With spaces in place of code, so that every index stays. */
function withoutCode(text: string): string {
  return text.replace(CODE, (code) => " ".repeat(code.length));
}

/** No text stands for no arguments, and some servers encode them twice. */
function argumentsOf(args: unknown): unknown {
  if (isBlank(args)) return {};
  const json = typeof args === "string" ? jsonIn(args) : undefined;
  return json === undefined ? args : argumentsOf(json);
}

/** One that cannot be read is a call with bad arguments, so that the model is told and can try again. */
function callsIn(reply: string, names: string[]): { text: string; toolCalls: ToolCall[] } | undefined {
  const text = /^```\w*\n((?:(?!```).)*)```$/s.exec(reply)?.[1]?.trim() ?? reply;
  const prose = withoutCode(text);
  const endsInCall = /<\/(?:tool_call|function)>$/.test(text);
  const mark = Array.from(prose.matchAll(CALL_MARK)).find(
    ({ index }) => endsInCall || prose.slice(prose.lastIndexOf("\n", index) + 1, index).trim() === "",
  );
  if (!mark) {
    const toolCalls = asCalls(jsonIn(text.replace(/^```\w*|```$/g, "")));
    return toolCalls.length > 0 && toolCalls.every(({ name }) => names.includes(name))
      ? { text: "", toolCalls }
      : undefined;
  }
  const blocks = text
    .slice(mark.index)
    .split(/<tool_call>|(?=<function=)/)
    .filter((block) => /\w/.test(block));
  const toolCalls = blocks.flatMap((block): ToolCall[] => {
    const body = block.replace(/^\s*\[TOOL_CALLS\]/, "");
    const json = jsonIn(
      body.slice(body.search(/[[{]/), Math.max(body.lastIndexOf("}"), body.lastIndexOf("]")) + 1),
    );
    const name = /<function=([\w-]+)>/.exec(block)?.[1];
    if (name) return [{ name, args: isRecord(json) ? json : block }];
    const calls = asCalls(json);
    return calls.length > 0
      ? calls
      : [{ name: names.find((known) => block.includes(known)) ?? "unknown", args: block }];
  });
  return {
    text: text.slice(0, mark.index).trim(),
    toolCalls: toolCalls.length > 0 ? toolCalls : [{ name: "unknown", args: text }],
  };
}

function asCalls(json: unknown): ToolCall[] {
  const calls = [json]
    .flat()
    .map((entry) => (isRecord(entry) && isRecord(entry.function) ? entry.function : entry));
  const isCall = (entry: unknown): entry is Record<string, unknown> =>
    isRecord(entry) && typeof entry.name === "string" && ("arguments" in entry || "parameters" in entry);
  return calls.every(isCall)
    ? calls.map((call) => ({ name: asText(call.name), args: call.arguments ?? call.parameters }))
    : [];
}

/** Passes streamed text on, once it is clear that it is not thinking. */
export function withoutStreamedThinking(onText: (text: string) => void): (text: string) => void {
  let held: string | undefined = "";
  return (text) => {
    if (held === undefined) return onText(text);
    held += text;
    const visible = held.replace(THINKING, "").trimStart();
    if (OPENINGS.some((opening) => opening.startsWith(visible))) return;
    held = undefined;
    onText(visible);
  };
}
