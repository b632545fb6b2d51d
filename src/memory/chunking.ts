import type { Passage } from "../store/memory/passages.js";

/** A passage ends at the first blank line after this many characters, or before it reaches twice that. */
const PASSAGE_LENGTH = 600;
const LONG_LINE = new RegExp(`.{1,${2 * PASSAGE_LENGTH}}(?:\\s|$)|.{1,${2 * PASSAGE_LENGTH}}`, "gsu");

/** Splits a document at its headings, and long sections at their paragraphs. */
export function passagesOf(document: string): Passage[] {
  const passages: Passage[] = [];
  const headings: string[] = [];
  let open: Passage | undefined;
  let inCode = false;

  for (const [index, line] of document.split("\n").entries()) {
    if (/^\s*(```|~~~)/.test(line)) inCode = !inCode;
    const [, marks, title] = (!inCode && /^(#{1,6})\s+(.*)/.exec(line)) || [];
    if (marks && title !== undefined) {
      headings.length = marks.length - 1;
      headings.push(title.slice(0, 200).trim());
      open = undefined;
    } else if (line.trim() === "") {
      if (open && !inCode && open.text.length > PASSAGE_LENGTH) open = undefined;
      else if (open) open.text += "\n";
    } else if (open && open.text.length + line.length < 2 * PASSAGE_LENGTH) {
      open.text += `\n${line}`;
    } else {
      for (const text of line.match(LONG_LINE) ?? []) {
        open = { line: index + 1, heading: headings.filter(Boolean).join(" > "), text };
        passages.push(open);
      }
    }
  }
  return passages.map((passage) => ({ ...passage, text: passage.text.trimEnd() }));
}
