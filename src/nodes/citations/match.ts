/** Matches a source and a quotation with the passages of a run. */

import { containsQuote } from "../../spec/run/quotes.js";
import type { RetrievedPassage, Source } from "../../spec/run/sources.js";

type Location = Pick<Source, "file" | "line" | "place">;

/** Reads the two forms that a file's sources have. Any other source is only an id. */
export function locationOf(source: string): Location {
  const [, document, place] = /^(.+?\.[A-Za-z]\w{0,7}), (.+)$/s.exec(source) ?? [];
  const [, file, line] = /^(.+):(\d+)(?:[-–]\d+)?$/s.exec(source) ?? [];
  if (document && !/\.\w+$/.test(file ?? "")) return { file: document, place };
  return file ? { file, line: Number(line) } : {};
}

/**
 * The passages that a source names. Besides a passage's id, it may name another line of the passage, and it may
 * leave out the file's folders, or its line or place, as long as only one file fits.
 */
export function passagesNamed(source: string, passages: readonly RetrievedPassage[]): RetrievedPassage[] {
  const exact = passages.filter((passage) => passage.source === source);
  if (exact.length > 0 || source === "") return exact;
  const { file = source, line, place } = locationOf(source);
  const located = passages.map((passage) => ({ passage, at: locationOf(passage.source) }));
  const same = located.filter(({ at }) => at.file === file);
  const inFile = same.length > 0 ? same : located.filter(({ at }) => at.file?.endsWith(`/${file}`));
  if (new Set(inFile.map(({ at }) => at.file)).size > 1) return [];
  const lastLine = Number(/:\d+[-–](\d+)$/.exec(source)?.[1] ?? line);
  return inFile
    .filter(({ passage, at }) => {
      if (line === undefined) return place === undefined || place === at.place;
      if (at.line === undefined) return false;
      return line >= at.line && Math.max(line, lastLine) < at.line + passage.text.split("\n").length;
    })
    .map(({ passage }) => passage);
}

export function hasQuote({ heading = "", text }: RetrievedPassage, quote: string): boolean {
  return containsQuote(`${heading}\n${text}`, quote);
}

/** Describes a citation that has passed. One that names a passage's first line moves to the line of its quotation. */
export function sourceOf(cited: string, passage: RetrievedPassage, quote: string): Source {
  const location = locationOf(passage.source);
  const { file, line } = location;
  const given = locationOf(cited);
  const rest = { text: passage.text, ...(quote !== "" && { quote }) };
  if (cited !== passage.source && given.file !== undefined)
    return { source: cited, ...location, ...(given.line !== undefined && { line: given.line }), ...rest };
  if (line === undefined || quote === "") return { source: passage.source, ...location, ...rest };
  const quotedLine = line + linesBefore(passage.text, quote);
  return { source: `${file}:${quotedLine}`, file, line: quotedLine, ...rest };
}

/** Searches by halves for the most leading lines that the text can lose and still have the quotation. */
function linesBefore(text: string, quote: string): number {
  const lines = text.split("\n");
  const hasIt = (from: number, to?: number): boolean =>
    containsQuote(lines.slice(from, to).join("\n"), quote);
  let [low, high] = [0, lines.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (hasIt(middle) && !hasIt(0, middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}
