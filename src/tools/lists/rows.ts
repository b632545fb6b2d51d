/** The helpers with which `extract` turns a table into requests, and their results into a table. */
import { z } from "zod";
import type { JsonSchema } from "../../spec/data/fields.js";
import { addTo } from "../../spec/objects.js";
import { boundsOf, Unknown } from "../../spec/plan/unknown.js";
import type { ItemResult } from "../../spec/run/result.js";
import { joinResults, mergeParts, type RowItem, rowNameOf } from "../../spec/tables/join.js";
import { isTable, itemsOfTable, recordsOf, type Table } from "../../spec/tables/table.js";
import { definePureTool, type PureTool } from "../../spec/tool.js";
import { isBlank, type Scope } from "../../spec/values.js";
import type { Sizes } from "./batches.js";
import { promptShape, splitItems, textBytesIn } from "./split.js";

type Result = ItemResult<RowItem>;

const table = z.custom<Table>(isTable);
const results = z.custom<Result[]>(Array.isArray).nullish();
/** The type of one result, as JSON text. */
const type = z.string();

export function rowTools({ promptBytes }: Sizes): PureTool[] {
  return [
    definePureTool({
      name: "split_rows",
      input: promptShape.extend({ table, columns: z.array(z.string()) }),
      run({ table, columns, ...prompt }) {
        const size = textBytesIn(promptBytes, prompt);
        const items = distinctItems(itemsOfTable(table, columns));
        const isLong = ({ text }: RowItem): boolean => Buffer.byteLength(text) > size;
        const long = items.filter(isLong);
        return {
          short: items.filter((item) => !isLong(item)),
          parts: splitItems(long, size),
          longCount: long.length,
        };
      },
    }),
    definePureTool({
      name: "find_conflicts",
      input: z.object({ results, type, longCount: z.number(), isRefined: z.boolean() }),
      run: ({ results, type, isRefined }) => conflictsIn(results ?? [], JSON.parse(type), isRefined),
      bound: ({ results, longCount }) =>
        new Unknown(boundsOf(results).bytes, typeof longCount === "number" ? longCount : Infinity),
    }),
    definePureTool({
      name: "join_rows",
      input: z.object({ table, results: z.array(results), type }),
      run({ table, results, type }) {
        const all = results.flatMap((list) => list ?? []);
        return {
          rows: recordsOf(joinResults(table, all, JSON.parse(type))),
          hasResult: all.some(({ ok }) => ok),
        };
      },
      bound: () => ({ rows: new Unknown(), hasResult: new Unknown(5) }),
    }),
  ];
}

/** Leaves out the items that have no text, and keeps only the first of those that look the same. */
function distinctItems(items: RowItem[]): RowItem[] {
  const firsts = new Map<string, RowItem>();
  for (const item of items) {
    // The model is shown a document's name too.
    const key = item.title ? `${item.title}\n${item.text}` : item.text;
    const first = firsts.get(key);
    if (first) (first.same ??= []).push(item.name);
    else if (item.text !== "") firsts.set(key, item);
  }
  return [...firsts.values()];
}

/**
 * The long rows whose parts code cannot merge, each with what its parts gave as its text. Only a model's reply is
 * checked against refinements, so with those, code merges none.
 */
function conflictsIn(results: Result[], type: JsonSchema, isRefined: boolean): RowItem[] {
  const byRow = new Map<string, Result[]>();
  for (const result of results) addTo(byRow, rowNameOf(result.item.name), result);
  return [...byRow].flatMap(([name, parts]) => {
    const values = parts.map(({ value }) => value as Scope);
    if (!parts.every(({ ok }) => ok)) return [];
    if (!isRefined && mergeParts(values, type).unresolved.length === 0) return [];
    const found = values.map((value) =>
      JSON.stringify(value, (_, part) => (isBlank(part) ? undefined : part)),
    );
    const { title, same } = (parts[0] as Result).item;
    return [{ name, title: rowNameOf(title), text: [...new Set(found)].join("\n"), ...(same && { same }) }];
  });
}
