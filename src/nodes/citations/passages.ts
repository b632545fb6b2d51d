/** Finds the passages in what a run has retrieved or was given. */

import type { Part } from "../../files/documents/extracted.js";
import { formatOf } from "../../files/documents/kinds.js";
import { passagesOf, placedPassagesOf } from "../../memory/chunking.js";
import type { Item } from "../../spec/data/items.js";
import type { RetrievedPassage } from "../../spec/run/sources.js";
import { isRecord } from "../../spec/values.js";

/** Only these tools write citation lines. In any other text, such as a web page, a line could pose as one. */
const SEARCH_TOOLS = ["knowledge_search", "memory_recall", "vault_search"];
const READ_TOOLS = ["file_read", "vault_read"];
/** The lines above a text file, which has a version, or above a document's text. */
const READ_HEADER = /^(.+) \((?:(version \w+)|its text, which cannot be edited)\)\n(?:Warning: .*\n)*\n/;
/** The line that starts a page, slide or sheet in a document's whole text. */
const PLACE_LINE = /^--- ((?:page|slide) \d+|sheet .+) ---\n/m;

/** The passages in a tool's result. A user's tool gives them as `{ source, text }`, or as a list of those. */
export function passagesInResult(tool: string, result: unknown): RetrievedPassage[] {
  if (typeof result !== "string") {
    return [result].flat().flatMap((entry) => {
      const { source, text } = isRecord(entry) ? entry : ({} as Record<string, unknown>);
      const isPassage = typeof source === "string" && typeof text === "string" && source.trim() !== "";
      return isPassage ? [{ source: source.trim(), text }] : [];
    });
  }
  if (SEARCH_TOOLS.includes(tool)) return result.split(/(?:^|\n\n)(?=\[)/).flatMap(readCitedBlock);
  const [header, name, version] = (READ_TOOLS.includes(tool) && READ_HEADER.exec(result)) || [];
  if (!header || !name) return [];
  const file = { name, text: result.slice(header.length) };
  return version ? passagesByLine(file) : passagesByPlace(file);
}

type NamedText = Pick<Item, "name" | "text">;

/** The passages of a file that was given whole. */
export function passagesInFile(file: NamedText): RetrievedPassage[] {
  return isDocument(file) ? passagesByPlace(file) : passagesByLine(file);
}

/** Whether a file's text was extracted, so that its lines are not those of the file. */
export function isDocument({ name, text }: NamedText): boolean {
  return formatOf(name) !== undefined || text.search(PLACE_LINE) === 0;
}

function passagesByLine({ name, text }: NamedText): RetrievedPassage[] {
  return passagesOf(text).map(({ line, heading, text }) => ({ source: `${name}:${line}`, heading, text }));
}

function passagesByPlace({ name, text }: NamedText): RetrievedPassage[] {
  return placedPassagesOf({ parts: partsOf(text) }).map(({ place, heading, text }) => ({
    source: `${name}, ${place}`,
    heading,
    text,
  }));
}

/** Undoes `textOf`. A sheet's whole text has no row numbers, so its place is the sheet. */
function partsOf(text: string): Part[] {
  if (text.search(PLACE_LINE) !== 0) return [{ text }];
  const [, ...pieces] = text.split(PLACE_LINE);
  return pieces.flatMap((place, index) =>
    index % 2 === 0 ? [{ place, text: pieces[index + 1] ?? "" }] : [],
  );
}

/** Undoes `withCitation`. */
function readCitedBlock(block: string): RetrievedPassage[] {
  const [first = "", ...lines] = block.split("\n");
  const end = first.startsWith("[") ? closingBracket(first) : -1;
  if (end < 0) return [];
  const text = lines.join("\n").replace(/^ \[/gm, "[");
  return [{ source: first.slice(1, end), heading: first.slice(end + 1).trim(), text }];
}

/** Both a source and the heading after it can have brackets of their own. */
function closingBracket(line: string): number {
  let depth = 0;
  for (const { 0: bracket, index } of line.matchAll(/[[\]]/g)) {
    depth += bracket === "[" ? 1 : -1;
    if (depth <= 0 && (line[index + 1] ?? " ") === " ") return index;
  }
  return line.search(/\](?: |$)/);
}

export function distinctPassages(passages: readonly RetrievedPassage[]): RetrievedPassage[] {
  return [...new Map(passages.map((passage) => [`${passage.source}\n${passage.text}`, passage])).values()];
}
