/** A list that keeps its columns, so that results can be written beside them. */
import { exactJsonOf, withoutMarks } from "../data/exact-json.js";
import type { JsonSchema } from "../data/fields.js";
import { type Item, isItem, itemList, itemOf } from "../data/items.js";
import { AwfError, choices } from "../errors.js";
import { isRecord, plural, type Scope } from "../values.js";

export interface Table {
  /** The names as the file has them, so one can be empty or repeat another. */
  columns: string[];
  rows: Row[];
}

export interface Row {
  /** The name of its item, such as `row 12`. */
  name: string;
  /** A row can end before the last column. */
  cells: unknown[];
  /** The text of a document, whose only cell is its file's name. */
  text?: string;
  /** Why a document could not be read. */
  fault?: string;
}

/** An item as a reader finds it. One that has no columns is a document if it has a title, and otherwise a plain text. */
export interface Entry extends Item {
  columns?: readonly string[];
  cells?: unknown[];
  fault?: string;
}

const FILE_COLUMN = ["file"];
const TEXT_COLUMN = ["text"];
/** As many as a spreadsheet has. */
const MAX_COLUMNS = 16_384;
const MAX_CELLS = 30_000_000;
/** A few items with many different keys must not make a huge table. Beyond this size, one cell in 20 must be given. */
const SPARSE = { freeCells: 100_000, perGivenCell: 20 };

/** The type of an input that takes what `itemList` does, and that nodes see as a `Table`. It must have these columns. */
export function tableInput(description: string, columns: string[] = []): typeof itemList {
  return itemList.meta({ format: "items", description, "x-columns": columns });
}

/** The columns that an input must have, if its type is from `tableInput`. */
export function requiredColumnsOf({ format, "x-columns": columns }: JsonSchema): string[] | undefined {
  return format === "items" && Array.isArray(columns) ? columns : undefined;
}

export function isTable(value: unknown): value is Table {
  return isRecord(value) && Array.isArray(value.columns) && Array.isArray(value.rows);
}

/** Collects rows whose columns can differ, as those of two sheets or two JSON objects do. */
export class TableBuilder {
  readonly table: Table = { columns: [], rows: [] };
  readonly #positions = new Map<string, number>();
  #latest: { columns?: readonly string[]; positions: number[] } = { positions: [] };
  #givenCells = 0;

  add({ name, title, text, columns, cells, fault }: Entry): void {
    const positions = this.#positionsOf(columns ?? (title ? FILE_COLUMN : TEXT_COLUMN));
    const given = cells ?? [title || text];
    const width = given.reduce<number>((most, _, index) => Math.max(most, (positions[index] ?? 0) + 1), 0);
    // Every row is written with every column, so the cells that rows lack count too.
    const size = (this.table.rows.length + 1) * this.table.columns.length;
    if (size > MAX_CELLS) throw tooLarge(`${MAX_CELLS.toLocaleString("en")} cells`);
    this.#givenCells += given.length;
    if (size > SPARSE.freeCells + SPARSE.perGivenCell * this.#givenCells)
      throw new AwfError(
        "bad_input",
        `The items have ${plural(this.table.columns.length, "column")} between them, and most have few of those. Give them the same keys.`,
      );
    const placed = Array.from<unknown>({ length: width }).fill(null);
    for (const [index, cell] of given.entries()) placed[positions[index] ?? 0] = cell;
    this.table.rows.push(title ? { name, cells: placed, text, fault } : { name, cells: placed });
  }

  #positionsOf(columns: readonly string[]): number[] {
    if (columns === this.#latest.columns) return this.#latest.positions;
    const positions = columnKeys(columns).map((key, index) => {
      const position = this.#positions.get(key) ?? this.table.columns.push(columns[index] ?? "") - 1;
      if (position >= MAX_COLUMNS) throw tooLarge(`${MAX_COLUMNS.toLocaleString("en")} columns`);
      this.#positions.set(key, position);
      return position;
    });
    this.#latest = { columns, positions };
    return positions;
  }
}

function tooLarge(limit: string): AwfError {
  return new AwfError("bad_input", `The table passes the limit of ${limit}. Remove the unused columns.`);
}

/** An element of a list as an entry. The keys of an object are its columns. */
export function entryOf(value: unknown, name: string): Entry {
  const item = itemOf(value, name);
  if (typeof value !== "object" || value === null || item.text === "") return item;
  const text = item.text.includes('"$digits"') ? exactJsonOf(value) : item.text;
  if (!isRecord(value) || "$digits" in value) return { name, title: "", text };
  return { name, title: "", text, columns: Object.keys(value), cells: Object.values(value) };
}

/** The table of a list that is given as a value, such as to a called workflow. */
export function tableOfItems(items: readonly unknown[]): Table {
  const builder = new TableBuilder();
  for (const [index, value] of items.entries())
    builder.add(isItem(value) ? value : entryOf(value, `item ${index + 1}`));
  return builder.table;
}

/** A name of its own for each column, such as `column 3` for one with none, and `note (2)` for a repeat. */
export function columnKeys(columns: readonly string[]): string[] {
  const taken = new Set<string>();
  const counts = new Map<string, number>();
  return columns.map((column, index) => {
    const name = column.trim() || `column ${index + 1}`;
    let key = name;
    while (taken.has(key)) {
      counts.set(name, (counts.get(name) ?? 1) + 1);
      key = `${name} (${counts.get(name)})`;
    }
    taken.add(key);
    return key;
  });
}

/** The position of each of these columns. Throws for one that the table does not have. */
export function positionsIn({ columns }: Table, names: readonly string[]): number[] {
  const keys = columnKeys(columns);
  return names.map((name) => {
    if (keys.includes(name)) return keys.indexOf(name);
    throw new AwfError("bad_input", `The items have no column "${name}". ${choices(keys, name)}`);
  });
}

export function cellText(cell: unknown): string {
  if (cell == null) return "";
  return typeof cell === "string" ? cell : exactJsonOf(cell);
}

/** A list of plain values reads better without JSON's marks, as long as its elements can be told apart. */
export function shownText(cell: unknown): string {
  const isPlain = (one: unknown): boolean => typeof one !== "object" && !cellText(one).includes(";");
  return Array.isArray(cell) && cell.every(isPlain) ? cell.join("; ") : cellText(cell);
}

/** What a model is shown of each row: a document's text, or the `shown` columns as lines of `column: value`. */
export function itemsOfTable(table: Table, shown?: readonly string[]): Item[] {
  const keys = columnKeys(table.columns);
  const positions = shown?.length ? positionsIn(table, shown) : [...keys.keys()];
  return table.rows.map(({ name, cells, text }) => {
    if (text !== undefined) return { name, title: cellText(cells[0]), text };
    const lines = positions.flatMap((position) => {
      const value = cellText(cells[position]).trim();
      return value ? [`${keys[position]}: ${value}`] : [];
    });
    return { name, title: "", text: lines.join("\n") };
  });
}

/** Each row as an object, with a key for every column. */
export function recordsOf({ columns, rows }: Table): Scope[] {
  const keys = columnKeys(columns);
  return rows.map(({ cells }) =>
    Object.fromEntries(keys.map((key, index) => [key, withoutMarks(cells[index] ?? null)])),
  );
}
