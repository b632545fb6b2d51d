import { continuesSentence } from "./mentions.js";
import { BLOCKS, ROLES, WRAPPERS } from "./reasoning.js";

/** Longer than any closing marker with its whitespace. At most this many characters are searched twice. */
const TAIL = 40;

/**
 * Filters reasoning and answer wrappers out of streamed text. Reasoning without an opening marker gets
 * through, because it looks like an answer until it ends.
 */
export function withoutStreamedThinking(onText: (text: string) => void): (text: string) => void {
  let held = "";
  let hasReasoning = false;
  /** The current state. It consumes buffered text, and returns true if the next state should run at once. */
  let step: () => boolean = atStart;

  function atStart(): boolean {
    held = held.trimStart();
    const wrappers = WRAPPERS.filter(({ needsReasoning }) => hasReasoning || !needsReasoning);
    const marks = [...ROLES, ...[...BLOCKS, ...wrappers].flatMap(({ open }) => open)];
    const mark = marks.find((known) => held.startsWith(known));
    if (!mark) return !marks.some((known) => known.startsWith(held)) && moveTo(() => pass(held.length));

    const block = BLOCKS.find(({ open }) => open.includes(mark));
    const wrapper = wrappers.find(({ open }) => open.includes(mark));
    if (block ?? wrapper?.needsReasoning) {
      // The first word after the marker shows whether the marker is only the subject of a sentence.
      if (/^(?: [a-z]{0,20})?$/.test(held.slice(mark.length, mark.length + TAIL))) return false;
      if (continuesSentence(held, mark.length)) return moveTo(() => pass(held.length));
    }
    held = held.slice(mark.length);
    if (block) return moveTo(() => inReasoning(block.closing));
    return moveTo(wrapper ? () => beforeAnswer(wrapper.close) : atStart);
  }

  function inReasoning(closing: RegExp): boolean {
    const match = closing.exec(held);
    held = held.slice(match ? match.index + match[0].length : -TAIL);
    hasReasoning = true;
    return match !== null && moveTo(atStart);
  }

  function beforeAnswer(close: string[]): boolean {
    held = held.trimStart();
    return held !== "" && moveTo(() => inWrapper(close));
  }

  /** Buffers text that could be the closing marker, and emits it after all if more text follows. */
  function inWrapper(close: string[]): boolean {
    const mayBeClosing = (tail: string): boolean => close.some((mark) => mark.startsWith(tail));
    let length = Math.max(0, held.length - TAIL);
    while (!mayBeClosing(held.slice(length).trim())) length++;
    return pass(length);
  }

  function pass(length: number): false {
    if (length > 0) onText(held.slice(0, length));
    held = held.slice(length);
    return false;
  }

  function moveTo(next: () => boolean): true {
    step = next;
    return true;
  }

  return (text) => {
    held += text;
    while (step());
  };
}
