/** Finds the passages in what a run has retrieved or was given. */

import { passagesOf } from "../../memory/chunking.js";
import type { Item } from "../../spec/data/items.js";
import type { RetrievedPassage } from "../../spec/run/sources.js";
import { isRecord } from "../../spec/values.js";

/** Only these tools write citation lines. In any other text, such as a web page, a line could pose as one. */
const SEARCH_TOOLS = ["knowledge_search", "memory_recall", "vault_search"];
const READ_TOOLS = ["file_read", "vault_read"];
const READ_HEADER = /^(.+) \(version \w+\)\n(?:Warning: .*\n)*\n/;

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
  const [header, name] = (READ_TOOLS.includes(tool) && READ_HEADER.exec(result)) || [];
  return header && name ? passagesInFile({ name, text: result.slice(header.length) }) : [];
}

export function passagesInFile({ name, text }: Pick<Item, "name" | "text">): RetrievedPassage[] {
  return passagesOf(text).map(({ line, heading, text }) => ({ source: `${name}:${line}`, heading, text }));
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
