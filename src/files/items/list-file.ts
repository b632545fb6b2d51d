/** Reads a text file that holds a list, by its extension. */
import { itemOf } from "../../spec/data/items.js";
import { type Entry, entryOf } from "../../spec/tables/table.js";
import { extensionOf } from "../documents/kinds.js";
import { looksLikeText } from "../text.js";
import { readCsv } from "./csv.js";
import { parseJsonItem, splitJsonArray } from "./json.js";
import { checkItemCount } from "./limits.js";
import { type ListFile, readLines, readListChunks } from "./lines.js";

export type AddEntry = (entry: Entry) => void;

const FORMATS: Record<string, (file: ListFile, add: AddEntry) => void> = {
  ".json": (file, add) => readJsonArray([...readListChunks(file)].join(""), file.name, add),
  ".jsonl": readJsonLines,
  ".ndjson": readJsonLines,
  ".csv": readCsv,
  ".tsv": readCsv,
};

export const LIST_EXTENSIONS = Object.keys(FORMATS);

/** In a file of any other kind, each line is an item. */
export function readListFile(file: ListFile, add: AddEntry): void {
  const read = FORMATS[extensionOf(file.path)];
  if (read) return read(file, add);
  if (isExcelText(file)) return readCsv(file, add);
  for (const { line, number } of readLines(file)) add(itemOf(line, `line ${number}`));
}

/** Excel saves its "Unicode Text" as a .txt file in UTF-16, with tabs between the columns. */
function isExcelText(file: ListFile): boolean {
  const [start = ""] = readListChunks(file);
  return /^[^\n]*\t/.test(start) && !looksLikeText(file.path) && file.encoding === undefined;
}

export function readJsonArray(text: string, where: string, add: AddEntry): void {
  for (const [index, element] of splitJsonArray(text, where).entries())
    add(entryOf(parseJsonItem(element, `${where}, item ${index + 1},`), `item ${index + 1}`));
}

function readJsonLines(file: ListFile, add: AddEntry): void {
  // A line such as `null` gives no item, so the lines are counted too.
  let count = 0;
  for (const { line, number } of readLines(file)) {
    checkItemCount(++count);
    add(entryOf(parseJsonItem(line, `${file.name}, line ${number},`), `line ${number}`));
  }
}
