import { tryParseJson } from "../../spec/values.js";
import { findCallSpans } from "./calls.js";
import { anyOf, Cursor } from "./cursor.js";
import { MARKUP_FORMATS } from "./formats.js";
import { continuesSentence, markerFinder, mayEndReasoning } from "./mentions.js";

export const REASONING_BLOCKS = MARKUP_FORMATS.flatMap(({ reasoning }) => reasoning ?? []).map((markers) => ({
  ...markers,
  opening: markers.open.length > 0 ? anyOf(markers.open) : undefined,
  closing: anyOf(markers.close),
}));
export const ANSWER_WRAPPERS = MARKUP_FORMATS.flatMap(({ answer }) => answer ?? []);
export const ROLE_MARKERS = MARKUP_FORMATS.flatMap(({ role }) => role ?? []);

const ROLE = anyOf(ROLE_MARKERS);
const ANY_MARKER = anyOf([
  ...ROLE_MARKERS,
  ...REASONING_BLOCKS.flatMap(({ open, close }) => [...open, ...close]),
]);
const MAY_LACK_OPENING = REASONING_BLOCKS.filter(({ mayLackOpening }) => mayLackOpening);
const findMarker = markerFinder(MAY_LACK_OPENING.map(({ open, close }) => anyOf([...open, ...close])));

export interface SplitReply {
  /** The text after the reasoning. */
  rest: string;
  hasReasoning: boolean;
  /** The text of a reasoning block that was never closed. */
  unclosed?: string;
}

/** Splits the leading reasoning from a complete (not streamed) reply. */
export function splitReasoning(text: string, isCutOff: boolean): SplitReply {
  if (!ANY_MARKER.test(text)) return { rest: text.trim(), hasReasoning: false };
  const parts = skipReasoningBlocks(text, isCutOff);
  const end = parts.hasReasoning ? undefined : endOfUnopenedBlock(text);
  return end === undefined ? parts : { rest: text.slice(end).trim(), hasReasoning: true };
}

function skipReasoningBlocks(text: string, isCutOff: boolean): SplitReply {
  const cursor = new Cursor(text);
  for (let hasReasoning = false; ; hasReasoning = true) {
    cursor.take(ROLE);
    const start = cursor.index;
    const block = REASONING_BLOCKS.find(({ opening }) => opening && cursor.take(opening));
    if (block) {
      const inside = cursor.index;
      const mayBeMention = continuesSentence(text, inside);
      const closing = cursor.find(block.closing);
      if (closing && !(mayBeMention && continuesSentence(text, cursor.index))) continue;
      const isAnswer = closing !== undefined || block.isProse || (mayBeMention && !isCutOff);
      if (!isAnswer) return { rest: "", hasReasoning: true, unclosed: text.slice(inside).trim() };
    }
    return { rest: text.slice(start).trim(), hasReasoning };
  }
}

/** If the chat template opened the block, the reply has only the closing marker. Returns where that ends. */
function endOfUnopenedBlock(text: string): number | undefined {
  const cursor = new Cursor(text);
  const opened = new Set<unknown>();
  for (let match = findMarker(cursor); match; match = findMarker(cursor)) {
    const { 0: marker, index } = match;
    const block = MAY_LACK_OPENING.find(({ open, close }) => open.includes(marker) || close.includes(marker));
    if (block?.open.includes(marker)) {
      // A block that opens later in the text is an example, and the next closing marker belongs to it.
      opened.add(block);
    } else if (!opened.delete(block) && mayEndReasoning(text, index, cursor.index)) {
      return tryParseJson(text) !== undefined || isInArguments(text, index) ? undefined : cursor.index;
    }
  }
  return undefined;
}

function isInArguments(text: string, index: number): boolean {
  return findCallSpans(text, []).some(
    ({ start, end, calls }) =>
      start < index && index < end && calls.every(({ args }) => typeof args !== "string"),
  );
}

/** Removes a wrapper around the whole answer. The closing marker may be missing: servers stop on it. */
export function unwrapAnswer(text: string, hasReasoning: boolean): string {
  for (const { open, close, needsReasoning } of ANSWER_WRAPPERS) {
    const opening = open.find((marker) => text.startsWith(marker));
    if (!opening || (needsReasoning && !hasReasoning)) continue;
    const inner = text.slice(opening.length);
    const closing = close.find((marker) => inner.endsWith(marker));
    const first = inner.search(anyOf(close));
    // Keep tags that the user could have asked for, unless they are a single pair around everything.
    const isWrapper = closing ? !inner.includes(opening, first) : first < 0 && !continuesSentence(inner, 0);
    if (isWrapper || !needsReasoning) return inner.slice(0, inner.length - (closing?.length ?? 0)).trim();
  }
  return text;
}
