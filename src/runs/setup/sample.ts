import { hashOf } from "../../files/hash.js";
import { AwfError } from "../../spec/errors.js";
import type { Spec } from "../../spec/schema.js";
import { isTable, type Table } from "../../spec/tables/table.js";
import { allWork } from "../../spec/traverse.js";
import type { Scope } from "../../spec/values.js";

export interface Sample {
  /** The input with only the chosen items, in their order. */
  input: Scope;
  /** The positions of those among all of the items. */
  chosen: number[];
  total: number;
}

/** The same seed always chooses the same items, and a larger sample includes a smaller one. */
export function drawSample(spec: Spec, input: Scope, size: number, seed = 0): Sample {
  const name = listInputOf(spec, input);
  const given = input[name];
  const list = isTable(given) ? rowsWithText(given) : (given as unknown[]);
  const ranked = list.map((_, index) => ({ index, rank: hashOf(`${seed} ${index}`) }));
  ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1));
  const chosen = ranked
    .slice(0, size)
    .map(({ index }) => index)
    .sort((a, b) => a - b);
  const value = isTable(given) ? withOnlyRows(given, chosen) : chosen.map((index) => list[index]);
  return { input: { ...input, [name]: value }, chosen, total: list.length };
}

export function withOnlyRows(table: Table, chosen: number[]): Table {
  const rows = rowsWithText(table);
  return { columns: table.columns, rows: chosen.flatMap((index) => rows[index] ?? []) };
}

/** A document that is empty or cannot be read has a row, but is not an item. */
function rowsWithText({ rows }: Table): Table["rows"] {
  return rows.filter(({ text }) => text !== "");
}

/** The input that holds the items, or else the list that a map works through. */
function listInputOf(spec: Spec, input: Scope): string {
  const given = Object.keys(spec.input).filter((name) => Array.isArray(input[name]) || isTable(input[name]));
  const name =
    given.find((one) => spec.input[one]?.format === "items") ??
    given.find((one) => allWork(spec).some(({ work }) => work.map === one));
  if (name !== undefined) return name;
  throw new AwfError("bad_input", `The workflow ${spec.name} has no list of items to take a sample of.`);
}
