import { type Extracted, type Part, type Sheet, tableRow } from "../files/documents/extracted.js";
import { headerRowOf } from "../files/documents/header-row.js";
import { oneLine } from "../spec/values.js";
import type { Passage } from "../store/memory/passages.js";

/** A passage ends at the first blank line after this many characters, or before it reaches twice that. */
const PASSAGE_LENGTH = 600;
const LONG_LINE = new RegExp(`.{1,${2 * PASSAGE_LENGTH}}(?:\\s|$)|.{1,${2 * PASSAGE_LENGTH}}`, "gsu");
const MARKDOWN_FENCE = /^\s*(```|~~~)/;
/** In extracted text, a line of tildes is a divider that someone typed. */
const EXTRACTED_FENCE = /^```/;

/** A heading's marks, and those of what follows it: none for text, and no match at the end. */
const HEADING = /^(#{1,6}) .*$(?=\s*(?:(#{1,6}(?= )|(?=\S))|$))/gm;

/** Splits a document at its headings, and long sections at their paragraphs. */
export function passagesOf(document: string, fence = MARKDOWN_FENCE): Passage[] {
  const passages: Passage[] = [];
  const headings: string[] = [];
  let open: Passage | undefined;
  let inCode = false;

  for (const [index, line] of document.split("\n").entries()) {
    if (fence.test(line)) inCode = !inCode;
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

/** Splits a document that has no lines of its own. Every passage gets a place, and none spans two parts. */
export function placedPassagesOf({ parts, sheets = [] }: Extracted): Passage[] {
  // A source is written in square brackets, so a place has none.
  return [...parts.flatMap(passagesOfPart), ...sheets.flatMap(passagesOfSheet)].map((passage) => ({
    ...passage,
    place: oneLine(passage.place.replaceAll("[", "(").replaceAll("]", ")"), 100),
  }));
}

type PlacedPassage = Passage & { place: string };

function passagesOfPart({ place, text }: Part): PlacedPassage[] {
  // A heading with no text under it, such as a slide's only line, is indented so that it is indexed as text.
  const passages = passagesOf(
    text.replace(HEADING, (line, marks: string, next: string | undefined) =>
      next === undefined || (next !== "" && next.length <= marks.length) ? ` ${line}` : line,
    ),
    EXTRACTED_FENCE,
  );
  const titles = new Set(Array.from(text.matchAll(/^#{1,6} (.*)/gm), ([, title = ""]) => title.trim()));
  let paragraphs = 0;
  const paragraphAt = text.split("\n").map((line) => (line.trim() ? ++paragraphs : paragraphs));
  return passages.map((passage) => {
    // A title can itself have the separator, as in "Settings > Billing".
    const endings = passage.heading.split(" > ").map((_, index, all) => all.slice(index).join(" > "));
    const section = endings.find((ending) => titles.has(ending)) ?? endings.at(-1);
    const own = section ? `section ${section}` : `paragraph ${paragraphAt[passage.line - 1]}`;
    return { ...passage, place: place || own };
  });
}

/** Each row is one line. The names of the columns head every passage that starts below them. */
function passagesOfSheet({ name, rows }: Sheet): PlacedPassage[] {
  const header = headerRowOf(rows);
  const columns = oneLine(tableRow(rows[header] ?? []), 400);
  return passagesOf(rows.map(tableRow).join("\n")).map(({ line, text }) => ({
    line,
    place: `sheet ${name}, row ${line}`,
    heading: line > header + 1 ? columns : "",
    text,
  }));
}
