/** Writes a table as CSV, TSV, JSON, JSON Lines or a workbook, whole or not at all. */
import Papa from "papaparse";
import { exactJsonOf } from "../spec/data/exact-json.js";
import { AwfError } from "../spec/errors.js";
import { cellText, columnKeys, shownText, type Table } from "../spec/tables/table.js";
import { extensionOf } from "./documents/kinds.js";
import { writeFileAtomic } from "./out.js";
import { statOf } from "./text.js";
import { workbookOf } from "./workbook.js";

/** A spreadsheet program takes a cell that starts with one of these signs for a formula, unless it is a number. */
const FORMULA = /^(?![-+]?\d[\d.,]*(?:[eE][-+]?\d+)?%?$|-$)[\t\r\n ]*[-+=@]/;
const WORKBOOK_LIMITS = { cellLength: 32_767, rows: 1_048_575 };
const ROWS_AT_ONCE = 1000;

const WRITERS: Record<string, (table: Table) => Iterable<string> | Promise<Buffer>> = {
  ".csv": (table) => delimited(table, ","),
  ".tsv": (table) => delimited(table, "\t"),
  ".jsonl": jsonLines,
  ".ndjson": jsonLines,
  ".json": jsonArray,
  ".xlsx": workbookOf,
};

/** Whether `out` names a table. A folder that has such a name stays a folder. */
export function isTableFile(path: string): boolean {
  return extensionOf(path) in WRITERS && !statOf(path)?.isDirectory();
}

export async function writeTable(file: string, table: Table): Promise<void> {
  await writeFileAtomic(file, await tableContent(file, table));
}

/** What a file of this name would hold. */
export async function tableContent(file: string, table: Table): Promise<Iterable<string> | Buffer> {
  const problem = whyUnwritable(file, table);
  if (problem) throw new AwfError("out", problem);
  return (WRITERS[extensionOf(file)] as typeof workbookOf | typeof jsonLines)(table);
}

/** Says what a workbook cannot hold of this table, if the file is one. */
export function whyUnwritable(file: string, { rows }: Table): string | undefined {
  if (extensionOf(file) !== ".xlsx") return undefined;
  const { cellLength, rows: maxRows } = WORKBOOK_LIMITS;
  const long = rows.find(({ cells }) => cells.some((cell) => cellText(cell).length > cellLength));
  if (!long && rows.length <= maxRows) return undefined;
  const cause = long
    ? `${long.name} has a cell of more than ${cellLength.toLocaleString("en")} characters`
    : `it would have more than ${maxRows.toLocaleString("en")} rows`;
  return `${file} cannot be written: ${cause}, which Excel cannot hold. Write a .csv file.`;
}

function* delimited({ columns, rows }: Table, delimiter: string): Iterable<string> {
  const options = { delimiter, escapeFormulae: FORMULA };
  // Without the byte-order mark, Excel reads the file in the system's older encoding.
  yield `\ufeff${Papa.unparse([columns], options)}\r\n`;
  for (let from = 0; from < rows.length; from += ROWS_AT_ONCE) {
    const lines = rows.slice(from, from + ROWS_AT_ONCE).map(({ cells }) => cells.map(shownText));
    yield `${Papa.unparse(lines, options)}\r\n`;
  }
}

/** An object would move the keys that are numbers, such as years, to its front. */
function* jsonLines({ columns, rows }: Table): Iterable<string> {
  const keys = columnKeys(columns).map((key) => JSON.stringify(key));
  for (let from = 0; from < rows.length; from += ROWS_AT_ONCE) {
    const line = (cells: unknown[]): string =>
      `{${keys.map((key, index) => `${key}:${exactJsonOf(cells[index] ?? null)}`).join(",")}}\n`;
    yield rows
      .slice(from, from + ROWS_AT_ONCE)
      .map(({ cells }) => line(cells))
      .join("");
  }
}

function* jsonArray(table: Table): Iterable<string> {
  let separator = "[";
  for (const lines of jsonLines(table)) {
    yield `${separator}\n${lines.trimEnd().replaceAll("\n", ",\n")}`;
    separator = ",";
  }
  yield separator === "[" ? "[]\n" : "\n]\n";
}
