import Papa from "papaparse";
import type { AwfError } from "../../spec/errors.js";
import type { Entry } from "../../spec/tables/table.js";
import { oneLine } from "../../spec/values.js";
import { DELIMITERS, hasOneRowOnEachLine, layoutOf } from "./csv-layout.js";
import { type CsvRow, csvRowError, forEachCsvRow } from "./csv-rows.js";
import { type ListFile, readListChunks } from "./lines.js";

const ADVICE =
  "The first row must name every column: remove any title above it, and quote a value that holds the delimiter.";

/** Gives each CSV row to `add`, with lines of `column: value` as its text. */
export function readCsv(source: ListFile, add: (entry: Entry) => void): void {
  const file = source.name;
  const [head = ""] = readListChunks(source);
  // Excel names the delimiter in a `sep=` line.
  const [hint = "", named] = /^sep=(.)\n/i.exec(head) ?? [];
  const start = head.slice(hint.length, hint.length + 100_000).replace(/^\s*\n/, "");
  const layout = layoutOf(start, file, named);
  const { delimiter } = layout;
  const isOneLineEach = hasOneRowOnEachLine(source, layout);

  const firstCells: { number: number; cell: string }[] = [];
  const title: string[] = [];
  let header: CsvRow | undefined;
  let columns: string[] = [];
  forEachCsvRow(chunksFrom(source, hint.length), { file, delimiter, isOneLineEach }, (row) => {
    if (title.length < layout.titleRows) return void title.push(row.cells.join(" "));
    if (delimiter === "\t" && row.cells.some((cell) => cell.includes("\t") && cell.includes("\n")))
      throw csvRowError(
        file,
        row.number,
        "a quotation mark joins it to the rows below. Give every row all of its tabs.",
      );
    // A table that was copied from a chat ends in the fence that also stood above it.
    if (title[0]?.startsWith("```") && row.cells.join() === "```") return;
    if (!header) return void ([header, columns] = [row, row.raw.slice(0, row.cells.length)]);
    firstCells.push({ number: row.number, cell: row.cells[0] ?? "" });
    const [text, cells] = [textOfRow(row, header, file), row.raw.slice(0, columns.length)];
    add({ name: `row ${row.number}`, title: "", text, columns, cells });
  });
  if (header && title.length > 0) source.warn(titleWarning(file, header.number, title));
  if (!header || firstCells.length === 0) return;

  // Of only two columns, one without a name is more likely a mistake, unless it numbers the rows.
  const label = hasLabels(header) && header.raw.length <= 2 && firstCells.find(({ cell }) => cell);
  if (label && !firstCells.every(({ cell }) => /^\d+$/.test(cell)))
    throw unnamedColumn(file, label.number, 0, header);
  const isDelimitedBy = (mark: string): boolean =>
    firstCells.every(({ cell }) => cell.includes(mark)) &&
    Papa.parse<string[]>(start, { delimiter: mark, preview: 20, skipEmptyLines: true })
      .data.slice(1)
      .every(({ length }) => length > 1);
  if (header.raw.length === 1 && DELIMITERS.some((mark) => mark !== "," && isDelimitedBy(mark)))
    throw csvRowError(file, header.number, `it has one column, but the rows below have more. ${ADVICE}`);
}

export function titleWarning(where: string, header: number, above: string[]): string {
  return `${where}: row ${header} names the columns, so the text above it was skipped: "${oneLine(above.join(" "), 200)}"`;
}

function* chunksFrom(source: ListFile, offset: number): Iterable<string> {
  let skipped = offset;
  for (const chunk of readListChunks(source)) {
    yield chunk.slice(skipped);
    skipped = 0;
  }
}

/** pandas and R leave the column of row labels unnamed, and no other. */
function hasLabels({ cells, raw }: CsvRow): boolean {
  return cells[0] === "" && cells.length === raw.length && cells.lastIndexOf("") === 0;
}

function textOfRow({ number, cells }: CsvRow, header: CsvRow, file: string): string {
  const lines: string[] = [];
  for (let column = 0; column < cells.length; column++) {
    if (!cells[column]) continue;
    const name = header.cells[column] || (column === 0 && hasLabels(header) && "index");
    if (!name) throw unnamedColumn(file, number, column, header);
    lines.push(`${name}: ${cells[column]}`);
  }
  return lines.join("\n");
}

function unnamedColumn(file: string, row: number, column: number, { number }: CsvRow): AwfError {
  return csvRowError(file, row, `column ${column + 1} has a value, but no name in row ${number}. ${ADVICE}`);
}
