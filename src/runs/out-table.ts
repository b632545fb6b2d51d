/** The table that a run writes to `out`: the input's columns, and the results of the maps that have `save`. */
import { realpathSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { statOf } from "../files/text.js";
import { whyUnwritable, writeTable } from "../files/write-table.js";
import { AwfError } from "../spec/errors.js";
import type { ItemResult, Result } from "../spec/run/result.js";
import type { Node, Spec } from "../spec/schema.js";
import { joinResults, NOT_FINISHED, type RowResult, rowNameOf } from "../spec/tables/join.js";
import { columnKeys, entryOf, isTable, type Table, TableBuilder } from "../spec/tables/table.js";
import { isRecord, type Scope, valueAt } from "../spec/values.js";
import type { Store } from "../store/store.js";
import type { RunProgress } from "./verdict.js";

/** Throws, before anything is spent, if the table would replace one of the input's files or could not be written. */
export function checkOutTable(file: string, inputFiles: string[], table: Table | undefined): void {
  const target = statOf(file) && realpathSync.native(file);
  if (target && inputFiles.some((path) => statOf(path) && realpathSync.native(path) === target))
    throw new AwfError(
      "bad_input",
      `${file} is part of the input, which is never overwritten. Write the table to another place.`,
    );
  const problem = table && whyUnwritable(file, table);
  if (problem) throw new AwfError("bad_input", problem);
}

/** Whether the file exists, and is not known to be the table of a recent sample. */
export async function holdsMoreThanASample({ runs }: Store, file: string): Promise<boolean> {
  if (!statOf(file)) return false;
  const writer = (await runs.list({ limit: 50 })).find(({ options: { outTable, evaluation } }) =>
    [outTable, evaluation?.out, evaluation?.outCases].includes(file),
  );
  return !writer?.options.sample;
}

export function savedMaps({ nodes }: Spec): Node[] {
  return Object.values(nodes).filter(({ save }) => save);
}

export function tableIn(input: Scope): Table | undefined {
  return Object.values(input).find(isTable);
}

/** `source` has the columns of the input's items, if the run has kept them. */
export async function writeOutTable(
  file: string,
  { spec, state, unfinished }: RunProgress,
  source: Table | undefined,
): Promise<NonNullable<Result["table"]>> {
  const fields = { ...state, ...unfinished.fields };
  const maps = savedMaps(spec);
  const results = maps.flatMap((map) => everyResult(map, fields));
  const { returns, agent } = maps[0]?.each ?? {};
  const isOverInput = maps.length === 1 && Object.hasOwn(spec.input, maps[0]?.map ?? "");
  const table = joinResults(...matchToRows(results, source, isOverInput), returns ?? agent?.format);
  await writeTable(file, table);
  return {
    file,
    columns: columnKeys(table.columns),
    rows: table.rows.length,
    failed: table.rows.filter(({ cells }) => cells.at(-1)).length,
  };
}

/** A map that was stopped has results for only some of its items, in their order. */
function everyResult({ map = "", writes = [], appends }: Node, fields: Scope): ItemResult[] {
  const listAt = (path = ""): unknown[] => [valueAt(fields, path)].filter(Array.isArray).flat();
  const items = listAt(map);
  const results = (appends === undefined ? listAt(writes[0]) : listAt(appends).flat()) as ItemResult[];
  if (results.length >= items.length) return results;
  let next = 0;
  return items.map((item) =>
    isDeepStrictEqual(results[next]?.item, item)
      ? (results[next++] as ItemResult)
      : { item, ok: false, value: null, error: NOT_FINISHED },
  );
}

/** If the maps worked on something other than the input's rows, their own items are the rows. */
function matchToRows(
  results: ItemResult[],
  source: Table | undefined,
  isOverInput: boolean,
): [Table, RowResult[]] {
  const inOrder = (table: Table): [Table, RowResult[]] => [
    table,
    results.map((result, index) => ({ ...result, item: { name: table.rows[index]?.name ?? "" } })),
  ];
  if (isOverInput && source?.rows.length === results.length) return inOrder(source);
  const names = new Set(source?.rows.map(({ name }) => name));
  const isOfRow = ({ item }: ItemResult): boolean =>
    isRecord(item) &&
    typeof item.name === "string" &&
    (names.has(item.name) || names.has(rowNameOf(item.name)));
  if (source && results.every(isOfRow)) return [source, results as RowResult[]];
  const builder = new TableBuilder();
  for (const [index, { item }] of results.entries()) builder.add(entryOf(item, `item ${index + 1}`));
  return inOrder(builder.table);
}
