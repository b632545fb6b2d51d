import Papa from "papaparse";
import type { Item } from "../spec/data/items.js";
import { AwfError } from "../spec/errors.js";
import { plural } from "../spec/values.js";

const DELIMITERS = [",", ";", "\t", "|"];

/** Turns each CSV row into an item of `column: value` lines. `onCount` can throw to stop the parsing. */
export function parseCsvItems(text: string, file: string, onCount: (rows: number) => void): Item[] {
  const fail = (row: number, problem: string): never => {
    throw new AwfError("bad_input", `${file}, row ${row}: ${problem}`);
  };
  // Detect the delimiter from the header, since prose in rows is full of commas. Excel's `sep=` line wins.
  const [hint = "", named] = /^sep=(.)\n/i.exec(text) ?? [];
  const table = text.slice(hint.length);
  const start = table.slice(0, 100_000).trimStart();
  const width = (delimiter: string): number =>
    Papa.parse<string[]>(start, { delimiter, preview: 1 }).data[0]?.length ?? 0;
  const isTabbed = /\.tsv$/i.test(file) && width("\t") > 1;
  const widest = (): string => DELIMITERS.reduce((best, next) => (width(next) > width(best) ? next : best));
  const delimiter = named ?? (isTabbed ? "\t" : widest());

  const nonEmptyRows: { number: number; cells: string[] }[] = [];
  let number = 0;
  Papa.parse<string[]>(table, {
    delimiter,
    newline: "\n",
    fastMode: false,
    step({ data, errors: [error] }) {
      number++;
      if (error) fail(number, `${error.message}. Check its quotation marks.`);
      const cells = data.map((cell) => cell.trim());
      if (cells.some(Boolean)) onCount(nonEmptyRows.push({ number, cells }) - 1);
    },
  });
  const [header, ...rows] = nonEmptyRows;
  if (!header) return [];

  // pandas and R leave the column of row labels unnamed.
  const hasLabels = header.cells.length > 2 || rows.every(({ cells }) => /^\d+$/.test(cells[0] ?? ""));
  if (hasLabels && header.cells.lastIndexOf("") === 0) header.cells[0] = "index";
  const advice =
    "The first row must name every column: remove any title above it, and quote a value that holds the delimiter.";
  const isDelimitedBy = (mark: string): boolean =>
    rows.every(({ cells }) => cells[0]?.includes(mark)) &&
    Papa.parse<string[]>(start, { delimiter: mark, preview: 20, skipEmptyLines: true })
      .data.slice(1)
      .every(({ length }) => length > 1);
  const hasOneColumn = header.cells.length === 1 && rows.length > 0;
  if (hasOneColumn && DELIMITERS.some((mark) => mark !== "," && isDelimitedBy(mark)))
    fail(header.number, `it has one column, but the rows below have more. ${advice}`);
  const columns = plural(header.cells.filter(Boolean).length, "column");
  return rows.map(({ number, cells }) => {
    const lines = cells.flatMap((cell, column) => {
      const name = header.cells[column];
      if (cell && !name)
        fail(
          number,
          `column ${column + 1} has a value, but row ${header.number} names ${columns}. ${advice}`,
        );
      return cell ? [`${name}: ${cell}`] : [];
    });
    return { name: `row ${number}`, title: "", text: lines.join("\n") };
  });
}
