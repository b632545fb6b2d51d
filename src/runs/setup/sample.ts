import { hashOf } from "../../files/hash.js";
import { AwfError } from "../../spec/errors.js";
import type { Spec } from "../../spec/schema.js";
import { isTable, type Table } from "../../spec/tables/table.js";
import { allWork } from "../../spec/traverse.js";
import { isRecord, type Scope } from "../../spec/values.js";

export interface Sample {
  /** The input with only the chosen items, in their order. */
  input: Scope;
  size: number;
  of: number;
}

/** The same seed always chooses the same items, and a larger sample includes a smaller one. */
export function drawSample(spec: Spec, input: Scope, size: number, seed = 0): Sample {
  const name = listInputOf(spec, input);
  const given = input[name];
  const list: unknown[] = isTable(given)
    ? given.rows.filter(({ text }) => text !== "")
    : (given as unknown[]);
  const ranked = list.map((_, index) => ({ index, rank: hashOf(`${seed} ${index}`) }));
  ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1));
  const chosen = ranked
    .slice(0, size)
    .sort((a, b) => a.index - b.index)
    .map(({ index }) => list[index]);
  const value = isTable(given) ? { ...given, rows: chosen } : chosen;
  return { input: { ...input, [name]: value }, size: chosen.length, of: list.length };
}

/** The table with only the rows that are among the items of a sample's input. */
export function withOnlyRowsOf({ columns, rows }: Table, input: Scope): Table {
  const items = Object.values(input).filter(Array.isArray).flat().filter(isRecord);
  const names = new Set(items.map(({ name }) => name));
  return { columns, rows: rows.filter(({ name }) => names.has(name)) };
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
