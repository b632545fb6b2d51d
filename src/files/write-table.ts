/** Writes a table as CSV, TSV, JSON, JSON Lines or a workbook, whole or not at all. */
import Papa from "papaparse";
import type { Cell } from "write-excel-file/node";
import { exactJsonOf } from "../spec/data/exact-json.js";
import { AwfError } from "../spec/errors.js";
import { cellText, columnKeys, type Table } from "../spec/tables/table.js";
import { extensionOf } from "./documents/kinds.js";
import { writeFileAtomic } from "./out.js";
import { statOf } from "./text.js";

/** A spreadsheet program takes a cell that starts with one of these signs for a formula, unless it is a number. */
const FORMULA = /^(?![-+]?\d[\d.,]*(?:[eE][-+]?\d+)?%?$|-$)[\t\r\n ]*[-+=@]/;
/** A number that reads the same once it is stored as one. A longer one is shown with an exponent. */
const PLAIN_NUMBER = /^(?=.{1,11}$)(?!-0$)-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?$/;
const DATE = /^(?:19[1-9]|2\d\d)\d-\d\d-\d\d$/;
const WORKBOOK_LIMITS = { cellLength: 32_767, rows: 1_048_575 };
const TEXTS = "xl/sharedStrings.xml";
const ROWS_AT_ONCE = 1000;

const WRITERS: Record<string, (table: Table) => Iterable<string> | Promise<Buffer>> = {
  ".csv": (table) => delimited(table, ","),
  ".tsv": (table) => delimited(table, "\t"),
  ".jsonl": jsonLines,
  ".ndjson": jsonLines,
  ".json": jsonArray,
  ".xlsx": workbook,
};

/** Whether `out` names a table. A folder that has such a name stays a folder. */
export function isTableFile(path: string): boolean {
  return extensionOf(path) in WRITERS && !statOf(path)?.isDirectory();
}

export async function writeTable(file: string, table: Table): Promise<void> {
  const problem = whyUnwritable(file, table);
  if (problem) throw new AwfError("out", problem);
  await writeFileAtomic(
    file,
    await (WRITERS[extensionOf(file)] as typeof workbook | typeof jsonLines)(table),
  );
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

/** A list of plain values reads better without JSON's marks, as long as its elements can be told apart. */
function shownText(cell: unknown): string {
  const isPlain = (one: unknown): boolean => typeof one !== "object" && !cellText(one).includes(";");
  return Array.isArray(cell) && cell.every(isPlain) ? cell.join("; ") : cellText(cell);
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

async function workbook({ columns, rows }: Table): Promise<Buffer> {
  const { default: writeWorkbook } = await import("write-excel-file/node");
  const writers = columns.map((_, index) => cellWriterFor(rows.map(({ cells }) => cells[index] ?? "")));
  const header = columns.map((name): Cell => ({ value: escaped(name), fontWeight: "bold" }));
  const body = rows.map(({ cells }) =>
    writers.map((write, index) => ((cells[index] ?? "") === "" ? null : write(cells[index]))),
  );
  const widths = columns.map((name, index) => {
    const lengths = rows.slice(0, 100).map(({ cells }) => shownText(cells[index]).length);
    return { width: Math.min(60, Math.max(8, name.length, ...lengths) + 2) };
  });
  const file = await writeWorkbook([header, ...body], {
    stickyRowsCount: 1,
    dateFormat: "yyyy-mm-dd",
    columns: widths,
  }).toBuffer();
  return withAllowedCharacters(file);
}

/**
 * The library drops characters such as U+0085 although XML allows them, so they were escaped too. LibreOffice reads
 * the escapes of only those that XML forbids, so these are put back as character references.
 */
async function withAllowedCharacters(file: Buffer): Promise<Buffer> {
  const { strFromU8, strToU8, unzipSync, zipSync } = await import("fflate");
  const texts = strFromU8(unzipSync(file, { filter: ({ name }) => name === TEXTS })[TEXTS] as Uint8Array);
  const restored = texts.replace(/_x005F_x[\dA-F]{4}|_x(00[7-9][\dA-F]|FFFD)_/g, (match, code?: string) =>
    code ? `&#x${code};` : match,
  );
  return restored === texts ? file : Buffer.from(zipSync({ ...unzipSync(file), [TEXTS]: strToU8(restored) }));
}

/** A column of texts becomes numbers or dates only if all of its cells can, so that ids such as 007 and 12 stay alike. */
function cellWriterFor(column: unknown[]): (cell: unknown) => Cell {
  const all = (test: (text: string) => boolean): boolean =>
    column.every((cell) => cell === "" || (typeof cell === "string" && test(cell)));
  if (all((text) => PLAIN_NUMBER.test(text))) return Number;
  if (all((text) => /^(true|false)$/i.test(text))) return (cell) => /true/i.test(cell as string);
  if (all((text) => DATE.test(text) && new Date(text).toJSON()?.startsWith(text)))
    return (cell) => new Date(cell as string);
  return (cell) => {
    const isId = Number.isInteger(cell) && !PLAIN_NUMBER.test(String(cell));
    return typeof cell === "boolean" || (typeof cell === "number" && !isId) ? cell : escaped(shownText(cell));
  };
}

/** A workbook writes a control character as `_x0001_`, so a text that looks like that needs an escape too. */
function escaped(text: string): string {
  const code = (character: string): string =>
    character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text.replace(
    /_(?=x[\dA-Fa-f]{4}_)|(?![\t\n])[\p{Cc}\ufffd-\uffff]/gu,
    (character) => `_x${code(character)}_`,
  );
}
