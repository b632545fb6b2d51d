import { OPENING } from "./calls.js";
import { continuesSentence } from "./mentions.js";
import { ANSWER_WRAPPERS, REASONING_BLOCKS, ROLE_MARKERS } from "./reasoning.js";

/** Longer than any closing marker with its whitespace. At most this many characters are searched twice. */
const TAIL_LENGTH = 40;

/**
 * Filters reasoning and answer wrappers out of streamed text. Reasoning without an opening marker gets
 * through, because it looks like an answer until it ends.
 */
export function withoutStreamedThinking(onText: (text: string) => void): (text: string) => void {
  let buffer = "";
  let hasReasoning = false;
  /** The current state. It consumes buffered text, and returns true if the next state should run at once. */
  let state: () => boolean = atStart;

  function atStart(): boolean {
    buffer = buffer.trimStart();
    const wrappers = ANSWER_WRAPPERS.filter(({ needsReasoning }) => hasReasoning || !needsReasoning);
    const markers = [...ROLE_MARKERS, ...[...REASONING_BLOCKS, ...wrappers].flatMap(({ open }) => open)];
    const marker = markers.find((known) => buffer.startsWith(known));
    if (!marker)
      return !markers.some((known) => known.startsWith(buffer)) && moveTo(() => flush(buffer.length));

    const block = REASONING_BLOCKS.find(({ open }) => open.includes(marker));
    const wrapper = wrappers.find(({ open }) => open.includes(marker));
    if (block ?? wrapper?.needsReasoning) {
      // The first word after the marker shows whether the marker is only the subject of a sentence.
      if (/^(?: [a-z]{0,20})?$/.test(buffer.slice(marker.length, marker.length + TAIL_LENGTH))) return false;
      if (continuesSentence(buffer, marker.length)) return moveTo(() => flush(buffer.length));
    }
    buffer = buffer.slice(marker.length);
    if (block) return moveTo(() => inReasoning(block.closing));
    return moveTo(wrapper ? () => beforeAnswer(wrapper.close) : atStart);
  }

  function inReasoning(closing: RegExp): boolean {
    const match = closing.exec(buffer);
    buffer = buffer.slice(match ? match.index + match[0].length : -TAIL_LENGTH);
    hasReasoning = true;
    return match !== null && moveTo(atStart);
  }

  function beforeAnswer(close: string[]): boolean {
    buffer = buffer.trimStart();
    return buffer !== "" && moveTo(() => inWrapper(close));
  }

  /** Buffers text that could be the closing marker, and emits it after all if more text follows. */
  function inWrapper(close: string[]): boolean {
    const mayBeClosing = (tail: string): boolean => close.some((marker) => marker.startsWith(tail));
    let length = Math.max(0, buffer.length - TAIL_LENGTH);
    while (!mayBeClosing(buffer.slice(length).trim())) length++;
    return flush(length);
  }

  function flush(length: number): false {
    if (length > 0) onText(buffer.slice(0, length));
    buffer = buffer.slice(length);
    return false;
  }

  function moveTo(next: () => boolean): true {
    state = next;
    return true;
  }

  return (text) => {
    buffer += text;
    while (state());
  };
}

const MARKUP = new RegExp(
  [
    OPENING,
    ...REASONING_BLOCKS.flatMap(({ opening, closing, isProse }) =>
      isProse ? [] : [opening ?? closing, closing],
    ),
  ]
    .map(({ source }) => source)
    .join("|"),
);
const MAY_BEGIN_MARKUP = new RegExp(`[<[\`◁]\\S{0,${TAIL_LENGTH}}$`);

/**
 * Passes streamed text on up to the first marker of a tool call or of reasoning, and drops the rest, since only the
 * whole reply shows what that is. With `mayBeBareCall`, it drops all of a reply that starts like a call without markers.
 */
export function untilMarkup(
  onText: (text: string) => void,
  { mayBeBareCall = false } = {},
): (text: string) => void {
  let sent = "";
  let held = "";
  let isOver = false;
  return (text) => {
    if (isOver) return;
    held += text;
    if (mayBeBareCall && sent === "" && /^\s*([{[]|```)/.test(held)) return void (isOver = true);
    // A marker that is made of words may have begun in the text that was sent.
    const marker = (sent + held).search(MARKUP);
    isOver = marker >= 0;
    const doubtful = held.search(MAY_BEGIN_MARKUP);
    const length = isOver ? Math.max(0, marker - sent.length) : doubtful < 0 ? held.length : doubtful;
    if (length > 0) onText(held.slice(0, length));
    sent = (sent + held.slice(0, length)).slice(-TAIL_LENGTH);
    held = held.slice(length);
  };
}
