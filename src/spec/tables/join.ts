/** Puts the results of a map beside the rows that they came from. */
import { allowsNull, elementTypeOf, type JsonSchema } from "../data/fields.js";
import type { Item } from "../data/items.js";
import type { ItemResult } from "../run/result.js";
import { asText, isBlank, isRecord, type Scope } from "../values.js";
import { columnKeys, type Row, type Table } from "./table.js";

/** An item that is one row or a part of one. `same` names the later rows that have the same text. */
export type RowItem = Item & { same?: string[] };
export type RowResult = ItemResult<Pick<RowItem, "name" | "same">>;

const PART = / \(part \d+\)$/;
const NO_TEXT = "It has no text to read.";
export const NOT_FINISHED = "It is not finished, since the run stopped first.";

/** The name of the row that an item is, or is a part of. */
export function rowNameOf(name: string): string {
  return name.replace(PART, "");
}

/**
 * The table with a column for each field of `type`, and one for errors. A result that is a list of objects gives a
 * row for each of them. Any other result that is not an object goes into a column named `result`.
 */
export function joinResults(table: Table, results: readonly RowResult[], type: JsonSchema = {}): Table {
  const isList = type.type === "array" && elementTypeOf(type).properties !== undefined;
  const { properties } = isList ? elementTypeOf(type) : type;
  const fields = properties ? Object.keys(properties) : ["result"];
  const taken = new Set(columnKeys(table.columns));
  const unused = (name: string): string =>
    taken.has(name) ? unused(`extracted_${name}`) : (taken.add(name), name);
  const columns = [...table.columns, ...[...fields, "error"].map(unused)];

  const byRow = resultsByRow(table, results);
  const rows = table.rows.flatMap(({ name, cells, fault }): Row[] => {
    const { value, error } = outcomeOf(name, byRow.get(name) ?? [], type);
    const values = isList && Array.isArray(value) && value.length > 0 ? value : [isList ? null : value];
    return values.map((one: unknown) => {
      const added = properties ? fields.map((field) => (isRecord(one) ? one[field] : null) ?? null) : [one];
      const own = table.columns.map((_, index) => cells[index] ?? null);
      return { name, cells: own.concat(added, [fault ?? error]) };
    });
  });
  return { columns, rows };
}

function resultsByRow(table: Table, results: readonly RowResult[]): Map<string, RowResult[]> {
  const byRow = new Map(table.rows.map(({ name }): [string, RowResult[]] => [name, []]));
  for (const result of results) {
    const { name, same = [] } = result.item;
    for (const row of [byRow.has(name) ? name : rowNameOf(name), ...same]) byRow.get(row)?.push(result);
  }
  return byRow;
}

/** A result for the whole row comes before those of its parts. */
function outcomeOf(row: string, results: RowResult[], type: JsonSchema): Pick<ItemResult, "value" | "error"> {
  if (results.length === 0) return { value: null, error: NO_TEXT };
  const whole = results.find(({ item }) => item.name === row || !PART.test(item.name));
  const decisive = whole ?? results.find(({ ok }) => !ok);
  if (decisive) return decisive;
  const { value, unresolved } = mergeParts(
    results.map((part) => part.value),
    type,
  );
  if (unresolved.length === 0) return { value, error: null };
  return { value, error: `Its parts do not give one value for ${unresolved.join(", ")}.` };
}

/**
 * Merges the results of a long item's parts. Lists and texts are joined. A field of an object takes the one value
 * that the parts have for it. `unresolved` lists the fields for which they have several, which become a list, or none
 * although one is needed.
 */
export function mergeParts(parts: unknown[], type: JsonSchema): { value: unknown; unresolved: string[] } {
  if (parts.every(Array.isArray)) return { value: parts.flat(), unresolved: [] };
  if (!type.properties) return { value: parts.map(asText).join("\n\n"), unresolved: [] };
  const unresolved: string[] = [];
  const merged = Object.entries(type.properties).map(([field, own]) => {
    const given = parts.map((part) => (part as Scope)[field]).filter((value) => !isBlank(value));
    if (given.length > 0 && given.every(Array.isArray)) return [field, distinct(given.flat())];
    const [value = null, other] = distinct(given);
    const isNeeded = type.required?.includes(field) && !allowsNull(own as JsonSchema);
    if (other !== undefined || (value === null && isNeeded)) unresolved.push(field);
    return [field, other === undefined ? value : distinct(given)];
  });
  return { value: Object.fromEntries(merged), unresolved };
}

function distinct(values: unknown[]): unknown[] {
  return [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
}
