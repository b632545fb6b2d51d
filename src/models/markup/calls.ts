import type { ModelReply, ToolCall, ToolSpec } from "../model.js";
import { Cursor } from "./cursor.js";
import { MARKUP_FORMATS } from "./formats.js";
import { continuesSentence, endsSentence, markerFinder, startsLine, textBefore } from "./mentions.js";
import { readCalls } from "./syntaxes.js";
import type { CallFormat } from "./types.js";

/** A range of a reply that holds tool calls, including the whitespace after them. */
export interface CallSpan {
  start: number;
  end: number;
  calls: ToolCall[];
}

export type TextCalls = Pick<ModelReply, "text" | "toolCalls">;

const CALL_FORMS = MARKUP_FORMATS.flatMap(({ call }) => call ?? []);
const findOpening = markerFinder(CALL_FORMS.map(({ open }) => open));
export const OPENING = new RegExp(CALL_FORMS.map(({ open }) => open.source).join("|"));

/** A failed parse may scan to the end of the reply, so limiting failures keeps the time linear. */
const MAX_FAILED_READS = 20;

/** The start of a call without markers, in Python and in JSON. Each pattern captures the tool's name. */
const UNMARKED = {
  python: /^\[\s*([\w.-]+)\(\s*(?:\w+\s*=|["')])/,
  json: /^(?:\[\s*)?\{\s*"name":\s*"([^"]+)",\s*"(?:arguments|parameters)"/,
};

/**
 * Returns the tool calls that a model wrote as text, and the text before them. A call that cannot be parsed
 * becomes a call with invalid arguments, so that the model gets an error and can try again.
 */
export function parseTextCalls(reply: string, tools: ToolSpec[]): TextCalls | undefined {
  const text = withoutFence(reply);
  const unmarked = unmarkedCalls(text, tools);
  if (unmarked) return { text: "", toolCalls: unmarked };
  const spans = findCallSpans(text, tools);
  if (!spans[0]) return undefined;
  return { text: text.slice(0, spans[0].start).trim(), toolCalls: spans.flatMap(({ calls }) => calls) };
}

/** Removes a code fence around the whole reply, unless the fence is itself a tool call marker. */
function withoutFence(text: string): string {
  const opening = /^```\w*\s?/.exec(text)?.[0];
  const isFenced = opening && !OPENING.test(opening) && text.indexOf("```", 3) === text.length - 3;
  return isFenced ? text.slice(opening.length, -3).trim() : text;
}

/** Llama and Gemma 3 write calls without markers. These must be the whole reply and name known tools. */
function unmarkedCalls(text: string, tools: ToolSpec[]): ToolCall[] | undefined {
  const isKnown = (name?: string): boolean => tools.some((tool) => tool.name === name);
  const syntax = UNMARKED.python.test(text) ? "python" : "json";
  const cursor = new Cursor(text);
  const calls = readCalls(cursor, syntax, tools);
  if (calls) return cursor.atEnd() && calls.every(({ name }) => isKnown(name)) ? calls : undefined;
  return isKnown(UNMARKED[syntax].exec(text)?.[1]) ? [invalidCall(text, tools)] : undefined;
}

/** Finds the calls between markers, skipping markers that are only quoted or mentioned. */
export function findCallSpans(text: string, tools: ToolSpec[]): CallSpan[] {
  const spans: CallSpan[] = [];
  const cursor = new Cursor(text);
  let failedReads = 0;
  for (let marker = findOpening(cursor); marker; marker = findOpening(cursor)) {
    const start = marker.index;
    // A lookahead pattern matches no characters, so skip the tag that starts there.
    if (cursor.index === start) cursor.take(/<[^<>]*>?|\S/);
    if (continuesSentence(text, cursor.index)) continue;

    const before = textBefore(text, start);
    const standsAlone = startsLine(before) || spans.at(-1)?.end === start;
    const reader = new Cursor(text, start);
    const calls = failedReads < MAX_FAILED_READS ? readAdjacent(reader, tools) : undefined;
    const hasFailed = !calls || reader.peek(OPENING) !== undefined;
    if (hasFailed) failedReads++;

    if (calls) {
      cursor.index = reader.index;
      const endsLine = startsLine(textBefore(text, cursor.index));
      // A call in the middle of a line of prose is only an example.
      if (standsAlone || hasFailed || cursor.atEnd() || (endsSentence(before) && endsLine))
        spans.push({ start, end: cursor.index, calls });
      continue;
    }
    const close = formsAt(text, start).find((form) => form.close)?.close;
    const isIntroduced = endsSentence(before) || /: ?$/.test(before) || endsWith(text, close);
    if (standsAlone || (isIntroduced && cursor.peek(/[\w{[<]/))) {
      if (!close || !cursor.find(close)) cursor.index = text.length;
      const call = invalidCall(text.slice(start, cursor.index), tools);
      cursor.skipSpace();
      spans.push({ start, end: cursor.index, calls: [call] });
    }
  }
  return spans;
}

function formsAt(text: string, index: number): CallFormat[] {
  return CALL_FORMS.filter(({ open }) => new Cursor(text, index).peek(open));
}

function endsWith(text: string, close: RegExp | undefined): boolean {
  const cursor = new Cursor(textBefore(text, text.length));
  return close !== undefined && cursor.find(close) !== undefined && cursor.atEnd();
}

/** Reads consecutive marked calls, and stops before one that cannot be parsed. */
function readAdjacent(cursor: Cursor, tools: ToolSpec[]): ToolCall[] | undefined {
  const groups: ToolCall[][] = [];
  for (let calls = readMarked(cursor, tools); calls; calls = readMarked(cursor, tools)) groups.push(calls);
  return groups.length > 0 ? groups.flat() : undefined;
}

/** Reads one marked block. Servers often drop the closing marker. On failure, the cursor does not move. */
function readMarked(cursor: Cursor, tools: ToolSpec[]): ToolCall[] | undefined {
  if (!cursor.peek(OPENING)) return undefined;
  for (const { open, syntax, close } of CALL_FORMS) {
    const attempt = new Cursor(cursor.text, cursor.index);
    const calls = attempt.take(open) && readCalls(attempt, syntax, tools);
    if (!calls) continue;
    if (close) attempt.take(close);
    cursor.index = attempt.index;
    return calls;
  }
  return undefined;
}

/** Attributes the call to the first tool that its text names. */
function invalidCall(text: string, tools: ToolSpec[]): ToolCall {
  const name = text.match(/[\w-]+/g)?.find((word) => tools.some((tool) => tool.name === word));
  return { name: name ?? "unknown", args: text };
}
