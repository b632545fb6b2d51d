import Papa from "papaparse";
import type { Item } from "../../spec/data/items.js";
import type { AwfError } from "../../spec/errors.js";
import { plural } from "../../spec/values.js";
import { type CsvRow, csvRowError, forEachCsvRow } from "./csv-rows.js";
import { ItemCollector } from "./limits.js";
import { readListChunks } from "./lines.js";

const DELIMITERS = [",", ";", "\t", "|"];

const ADVICE =
  "The first row must name every column: remove any title above it, and quote a value that holds the delimiter.";

/** Turns each CSV row into an item of `column: value` lines. Messages call the file `file`. */
export function readCsvItems(path: string, file: string): Item[] {
  const [head = ""] = readListChunks(path);
  // Detect the delimiter from the header, since prose in rows is full of commas. Excel's `sep=` line wins.
  const [hint = "", named] = /^sep=(.)\n/i.exec(head) ?? [];
  const start = head.slice(hint.length, hint.length + 100_000).trimStart();
  const width = (delimiter: string): number =>
    Papa.parse<string[]>(start, { delimiter, preview: 1 }).data[0]?.length ?? 0;
  const isTabbed = /\.tsv$/i.test(file) && width("\t") > 1;
  const widest = (): string => DELIMITERS.reduce((best, next) => (width(next) > width(best) ? next : best));
  const delimiter = named ?? (isTabbed ? "\t" : widest());

  const collector = new ItemCollector();
  const firstCells: { number: number; cell: string }[] = [];
  let header: CsvRow | undefined;
  forEachCsvRow(chunksFrom(path, hint.length), { file, delimiter }, (row) => {
    if (header) {
      firstCells.push({ number: row.number, cell: row.cells[0] ?? "" });
      collector.add(itemOfRow(row, header, file));
    }
    header ??= row;
  });
  if (!header || firstCells.length === 0) return [];

  // Of only two columns, one without a name is more likely a mistake, unless it numbers the rows.
  const label = hasLabels(header) && header.width <= 2 && firstCells.find(({ cell }) => cell);
  if (label && !firstCells.every(({ cell }) => /^\d+$/.test(cell)))
    throw unnamedColumn(file, label.number, 0, header);
  const isDelimitedBy = (mark: string): boolean =>
    firstCells.every(({ cell }) => cell.includes(mark)) &&
    Papa.parse<string[]>(start, { delimiter: mark, preview: 20, skipEmptyLines: true })
      .data.slice(1)
      .every(({ length }) => length > 1);
  if (header.width === 1 && DELIMITERS.some((mark) => mark !== "," && isDelimitedBy(mark)))
    throw csvRowError(file, header.number, `it has one column, but the rows below have more. ${ADVICE}`);
  return collector.items;
}

function* chunksFrom(path: string, offset: number): Iterable<string> {
  let skipped = offset;
  for (const chunk of readListChunks(path)) {
    yield chunk.slice(skipped);
    skipped = 0;
  }
}

/** pandas and R leave the column of row labels unnamed, and no other. */
function hasLabels({ cells, width }: CsvRow): boolean {
  return cells[0] === "" && cells.length === width && cells.lastIndexOf("") === 0;
}

function itemOfRow({ number, cells }: CsvRow, header: CsvRow, file: string): Item {
  const lines: string[] = [];
  for (let column = 0; column < cells.length; column++) {
    if (!cells[column]) continue;
    const name = header.cells[column] || (column === 0 && hasLabels(header) && "index");
    if (!name) throw unnamedColumn(file, number, column, header);
    lines.push(`${name}: ${cells[column]}`);
  }
  return { name: `row ${number}`, title: "", text: lines.join("\n") };
}

function unnamedColumn(file: string, row: number, column: number, { number, cells }: CsvRow): AwfError {
  const columns = plural(cells.filter(Boolean).length, "column");
  return csvRowError(
    file,
    row,
    `column ${column + 1} has a value, but row ${number} names ${columns}. ${ADVICE}`,
  );
}
