import { type Extracted, tableRow } from "../../files/documents/extracted.js";
import { omissionWarning, UnreadableDocument } from "../../files/documents/reader.js";
import { MAX_FILE_BYTES } from "../../files/editing.js";
import type { ResolvedFile } from "../../files/granted-folder.js";
import { readText } from "../../files/text.js";
import { placedPassagesOf } from "../../memory/chunking.js";
import { createYielder } from "../../spec/async.js";
import { clip, plural } from "../../spec/values.js";

const MAX_MATCHES = 100;
const MAX_WARNINGS = 10;

/** Reads a file as a document, or returns nothing if it is to be read as text. */
export type ReadDocument = (file: string, signal: AbortSignal) => Promise<Extracted | undefined>;

/** Lists the lines that hold a text, each with its file and its number or place. */
export async function searchFiles(
  files: ResolvedFile[],
  query: string,
  readDocument: ReadDocument,
  signal: AbortSignal,
): Promise<string> {
  const normalize = (text: string): string => text.normalize().toLowerCase();
  const wanted = normalize(query);
  const breathe = createYielder();
  const matches: string[] = [];
  const warnings: string[] = [];
  let skipped = 0;
  const reply = (...remarks: string[]): string => {
    if (skipped > 0) warnings.push(`${plural(skipped, "file")} could not be read as text.`);
    const notes = [...warnings, ...remarks].map((note) => `(${note})`);
    return [matches.join("\n") || "No line matches.", ...notes].join("\n");
  };
  for (const { file, name } of files) {
    await breathe();
    signal.throwIfAborted();
    try {
      const document = await readDocument(file, signal);
      const omission = document && omissionWarning(name, document);
      if (omission && warnings.length < MAX_WARNINGS) warnings.push(omission);
      for (const [where, line] of document ? placedLines(document) : numberedLines(file)) {
        if (!normalize(line).includes(wanted)) continue;
        if (matches.length === MAX_MATCHES)
          return reply("There are more. Search a folder, or for a longer text.");
        matches.push(`${name}${where}: ${clip(line.trim(), 300)}`);
      }
    } catch (error) {
      if (error instanceof UnreadableDocument && warnings.length < MAX_WARNINGS)
        warnings.push(`Cannot read ${name}: ${error.fault}.`);
      else skipped++;
    }
  }
  return reply();
}

function* numberedLines(file: string): Iterable<[string, string]> {
  for (const [index, line] of readText(file, MAX_FILE_BYTES).split("\n").entries())
    yield [`:${index + 1}`, line];
}

function* placedLines({ parts, sheets = [] }: Extracted): Iterable<[string, string]> {
  let lastHeading = "";
  for (const { place, heading, text } of placedPassagesOf({ parts })) {
    if (heading !== lastHeading) yield [`, ${place}`, heading];
    lastHeading = heading;
    for (const line of text.split("\n")) yield [`, ${place}`, line];
  }
  for (const { name, rows } of sheets)
    for (const [index, cells] of rows.entries()) yield [`, sheet ${name}, row ${index + 1}`, tableRow(cells)];
}
