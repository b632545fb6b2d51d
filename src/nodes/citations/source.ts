import { containsQuote } from "../../spec/run/quotes.js";
import { locationOf } from "../../spec/run/source-names.js";
import type { RetrievedPassage, Source } from "../../spec/run/sources.js";

/** Describes a citation that has passed the check. One that is a passage's id moves to the line of its quotation. */
export function sourceOf(cited: string, passage: RetrievedPassage, quote = ""): Source {
  const { file, line: firstLine, place } = locationOf(passage.source);
  const words = { text: passage.text, ...(quote !== "" && { quote }) };
  if (file === undefined) return { source: passage.source, ...words };
  if (firstLine === undefined) return { source: passage.source, file, place, ...words };
  const citedLine = cited === passage.source ? undefined : locationOf(cited).line;
  if (citedLine !== undefined) return { source: cited, file, line: citedLine, ...words };
  const line = firstLine + linesBefore(passage.text, quote);
  return { source: `${file}:${line}`, file, line, ...words };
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
