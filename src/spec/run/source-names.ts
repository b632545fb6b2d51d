/** Reads a source as a model has written it, and finds the passages that it names. */

import type { RetrievedPassage, Source } from "./sources.js";

type Location = Pick<Source, "file" | "line" | "place"> & { lastLine?: number };

const WITH_PLACE = /^(.+?\.[A-Za-z]\w{0,7}), (.+)$/s;
const WITH_LINES = /^(.+):(\d+)(?:[-–](\d+))?$/s;

/** Reads `report.pdf, page 3`, `guide.md:12` or `guide.md:12-14`. Any other source has no location. */
export function locationOf(source: string): Location {
  const [, document, place] = WITH_PLACE.exec(source) ?? [];
  const [, file, line, lastLine = line] = WITH_LINES.exec(source) ?? [];
  // A place can end like a line, as in `a.docx, section At 10:30`, and a file's name can have a comma.
  if (document && !/\.\w+$/.test(file ?? "")) return { file: document, place };
  return file ? { file, line: Number(line), lastLine: Number(lastLine) } : {};
}

/** Whether a text is written like the source of a file's passage, or of a stored fact. */
export function hasSourceForm(text: string): boolean {
  const { file = "", place = "" } = locationOf(text);
  // A place starts in lower case, which tells `a.pdf, page 3` from the list `Node.js, Deno`.
  return (file.includes(".") && !/^\p{Lu}/u.test(place)) || /^memory #\d+$/.test(text);
}

/**
 * The passages that a source names. Besides a passage's id, it may name other lines of the passage. It may also
 * leave out the file's folders, or the line or place, as long as only one file fits.
 */
export function passagesNamed(source: string, passages: readonly RetrievedPassage[]): RetrievedPassage[] {
  const exact = passages.filter((passage) => passage.source === source);
  if (exact.length > 0 || source === "") return exact;
  const cited = locationOf(source);
  return passagesOfFile(cited.file ?? source, passages).filter((passage) => contains(passage, cited));
}

function passagesOfFile(name: string, passages: readonly RetrievedPassage[]): RetrievedPassage[] {
  const files = passages.map(({ source }) => locationOf(source).file);
  const fitting = new Set(files.includes(name) ? [name] : files.filter((file) => file?.endsWith(`/${name}`)));
  return fitting.size === 1 ? passages.filter((_, index) => fitting.has(files[index])) : [];
}

function contains({ source, text }: RetrievedPassage, { line, lastLine, place }: Location): boolean {
  const start = locationOf(source);
  // A place may leave out its last words, such as a sheet's row.
  if (line === undefined)
    return (
      place === undefined || `${start.place} `.replaceAll(",", "").startsWith(`${place.replaceAll(",", "")} `)
    );
  const isInside = (number = line): boolean =>
    start.line !== undefined && number >= start.line && number < start.line + text.split("\n").length;
  return isInside(line) && isInside(lastLine);
}

/** Rewrites `report.pdf p. 3` or `guide.md, line 12` as a passage's id has it. */
export function inUsualSpelling(source: string): string {
  return source
    .replace(/^(?:sources?: ?)?(?:\.\/)?/i, "")
    .replace(/^(\w+\.? ?\d+) of (.+)$/, "$2, $1")
    .replace(/,? \(?lines? ?(\d[\d–-]*)\)?$/i, ":$1")
    .replace(/,? \(?(?:pp?\.|pages?) ?(\d+)\)?$/i, ", page $1")
    .replace(/,? \(?slides? ?(\d+)\)?$/i, ", slide $1");
}
