/** Works out a CSV file's delimiter, and which row is its header, from the start of the file. */
import Papa from "papaparse";
import { headerRowOf, isValue } from "../documents/header-row.js";
import { NO_QUOTE } from "./csv-rows.js";
import { MAX_LIST_ITEMS } from "./limits.js";
import { type ListFile, readLines } from "./lines.js";

export const DELIMITERS = [",", ";", "\t", "|"];
const PREVIEW_ROWS = 100;
const MAX_NAME_LENGTH = 100;
/** The share of the rows below a title that must be as wide as the header. The others can be notes. */
const REGULAR = 0.8;

export interface CsvLayout {
  delimiter: string;
  /** How many rows above the header have text, such as a title. */
  titleRows: number;
}

/** `named` is the delimiter that the file names itself. */
export function layoutOf(start: string, file: string, named?: string): CsvLayout {
  // The first row decides, since prose in the others is full of commas.
  const width = (delimiter: string): number =>
    Papa.parse<string[]>(start, { delimiter, preview: 1 }).data[0]?.length ?? 0;
  const isTabbed = /\.tsv$/i.test(file) && width("\t") > 1;
  const widest = (): string => DELIMITERS.reduce((best, next) => (width(next) > width(best) ? next : best));
  const usual = { delimiter: named ?? (isTabbed ? "\t" : widest()), titleRows: 0 };

  const [first = [], ...below] = previewOf(start, usual.delimiter).filter((cells) => filled(cells) > 0);
  const isNamed = below.every((cells) =>
    cells.every((cell, at) => at === 0 || !cell.trim() || first[at]?.trim()),
  );
  const isSplit = below.filter(({ length }) => length > 1).length > below.length / 2;
  if (isNamed && isSplit) return usual;
  const found = (named ? [named] : DELIMITERS).flatMap((delimiter) => {
    const header = headerBelowTitle(previewOf(start, delimiter), delimiter);
    return header ? [{ delimiter, ...header }] : [];
  });
  return found.sort((a, b) => b.width - a.width)[0] ?? usual;
}

function previewOf(start: string, delimiter: string): string[][] {
  const quoteChar = delimiter === "\t" ? NO_QUOTE : '"';
  return Papa.parse<string[]>(start, { delimiter, quoteChar, preview: PREVIEW_ROWS }).data;
}

function filled(cells: string[] = []): number {
  return cells.filter((cell) => cell.trim()).length;
}

/** Finds a header below other rows, but only one that is plain to see. Anything less sure is left to be refused. */
function headerBelowTitle(
  rows: string[][],
  delimiter: string,
): { titleRows: number; width: number } | undefined {
  const index = headerRowOf(rows.map((cells) => cells.map((cell) => cell.trim())));
  const header = rows[index] ?? [];
  const hasText = (cells: string[]): boolean => filled(cells) > 0;
  const [above, below] = [
    rows.slice(0, index).filter(hasText),
    rows.slice(index + 1).filter((cells) => hasText(cells) && cells[0] !== "```"),
  ];
  const width = filled(header);
  const names = header.filter(Boolean);
  // A space after the delimiter is the sign of prose in a file with one column.
  const isName = (cell: string): boolean => !/^\s/.test(cell) && cell.length <= MAX_NAME_LENGTH;
  const areNames =
    width > 1 && new Set(names).size === width && names.every(isName) && !isValue(names[0] ?? "");
  const isRegular =
    below.filter(({ length }) => length === header.length).length >= Math.max(1, REGULAR * below.length);
  // One word above pairs of words may be the header of a single column, as "name" is above "Smith,John".
  const mayBeOneColumn = delimiter === "," && width === 2 && /^\w+$/.test(above.flat().join(" "));
  // A row that is nearly as wide may be a header that lacks a name.
  const standsOut =
    filled(rows[index - 1]) === 0 ||
    (above.every((cells) => filled(cells) === 1) && !mayBeOneColumn) ||
    (!names.some(isValue) && below.every((cells) => cells.some(isValue)));
  return above.length > 0 && areNames && isRegular && standsOut
    ? { titleRows: above.length, width }
    : undefined;
}

/** Many programs write TSV with no quoting. If every line has the header's tabs, none continues the line before it. */
export function hasOneRowOnEachLine(file: ListFile, { delimiter, titleRows }: CsvLayout): boolean {
  if (delimiter !== "\t") return false;
  let [count, expected] = [0, 0];
  for (const { line } of readLines(file)) {
    if (++count <= titleRows) continue;
    let tabs = 0;
    for (let at = line.indexOf("\t"); at >= 0; at = line.indexOf("\t", at + 1)) tabs++;
    expected ||= tabs;
    if (tabs !== expected) return false;
    if (count > MAX_LIST_ITEMS + titleRows) break;
  }
  return true;
}
