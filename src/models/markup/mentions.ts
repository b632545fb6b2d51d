import type { Cursor } from "./cursor.js";

/** Code and strings, in which a marker is only quoted. */
const QUOTED = [
  /```[\s\S]*?```|~~~[\s\S]*?~~~/,
  /``[^`\n]+``|`[^`\n]*`/,
  /(?<=^|\n)(?: {4}|\t)[^\n]*/,
  // A JSON string. A failed match stops at the end of the line and passes no other possible start.
  /(?<=[{[,:] ?|\n {1,3})"[^"\\\n]*(?:\\.[^"\\\n]*)*"/,
];

/** How many characters on each side of a marker are checked to tell whether it is part of a sentence. */
const CONTEXT = 40;

/** Returns a function that moves a cursor past the next marker that is not in code or a JSON string. */
export function markerFinder(markers: RegExp[]): (cursor: Cursor) => RegExpExecArray | undefined {
  const either = (patterns: RegExp[]): string => patterns.map(({ source }) => source).join("|");
  const pattern = new RegExp(`(${either(markers)})|${either(QUOTED)}`);
  return (cursor) => {
    let match = cursor.find(pattern);
    while (match && match[1] === undefined) match = cursor.find(pattern);
    return match;
  };
}

/** The last characters before `index`. The start of the text counts as a line break. */
export function textBefore(text: string, index: number): string {
  return index < CONTEXT ? `\n${text.slice(0, index)}` : text.slice(index - CONTEXT, index);
}

export function startsLine(before: string): boolean {
  return /\n[ \t]*$/.test(before);
}

/** The number of an item in a list does not count as a sentence. */
export function endsSentence(before: string): boolean {
  return /[.!?。！？] *$/.test(before) && !/\n *\d+\. +$/.test(before);
}

/** Whether the text after a marker continues a sentence about it, as in "<think> is a tag". */
export function continuesSentence(text: string, index: number): boolean {
  return /^(?: [a-z]+[ ,.]| [-–—] |[.,;:!?](?:\s|$)|[)，。、])/.test(text.slice(index, index + CONTEXT));
}

/** Whether an unmatched closing marker is placed like the end of reasoning, rather than in a sentence. */
export function mayEndReasoning(text: string, start: number, end: number): boolean {
  const before = textBefore(text, start);
  const after = text.slice(end, end + 1);
  // After a colon, the marker is being shown to the reader.
  if (continuesSentence(text, end) || /[:：]\s*$/.test(before)) return false;
  if (startsLine(before) || endsSentence(before)) return true;
  if (before.endsWith(" ")) return /[\w{<[]/.test(after);
  const isEnclosed = /["'“‘«「*_|>]$/.test(before) && /["'”’»」*_|<]/.test(after);
  // Chinese and Japanese have no spaces around a word in mid-sentence.
  const unspaced = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]$/u;
  return !isEnclosed && !(unspaced.test(before) && unspaced.test(after));
}
