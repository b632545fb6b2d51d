/** The helpers with which `map-reduce` reduces each group of its items apart. */
import { z } from "zod";
import type { Item } from "../../spec/data/items.js";
import { addTo } from "../../spec/objects.js";
import { boundsOf, Unknown } from "../../spec/plan/unknown.js";
import type { Group, ItemResult } from "../../spec/run/result.js";
import { rowNameOf } from "../../spec/tables/join.js";
import { cellText, isTable, itemsOfTable, positionsIn, type Table } from "../../spec/tables/table.js";
import { definePureTool, type PureTool } from "../../spec/tool.js";
import { type Scope, truncateToBytes } from "../../spec/values.js";
import {
  type Batch,
  batchResults,
  labelledBytes,
  levelBound,
  levelOutcome,
  levelShape,
  type Sizes,
} from "./batches.js";
import { promptShape, splitItems, textBytesIn } from "./split.js";

/** Items are grouped by their whole value, but a prompt has only the start of it, which fits in its margin. */
const SHOWN_BYTES = 200;

type Grouped<T> = T & { group?: string; count?: number; shown?: string };
type Result = ItemResult<Grouped<Item | Batch>>;

const list = <T>(): z.ZodType<T[]> => z.custom<T[]>(Array.isArray);
/** The field of the results that names their group. Without it, each item has its group from a column. */
const field = z.string().optional();

export function groupTools(sizes: Sizes): PureTool[] {
  return [
    definePureTool({
      name: "split_groups",
      input: promptShape.extend({ table: z.custom<Table>(isTable), column: z.string().optional() }),
      run({ table, column, ...prompt }) {
        const [position] = positionsIn(table, column === undefined ? [] : [column]);
        const items = itemsOfTable(table).flatMap((item, index): Grouped<Item>[] => {
          if (item.text === "") return [];
          return [
            position === undefined
              ? item
              : { ...item, group: cellText(table.rows[index]?.cells[position]).trim() },
          ];
        });
        const parts = splitItems(items, textBytesIn(sizes.promptBytes, prompt));
        const maxGroups =
          position === undefined ? parts.length : new Set(items.map(({ group }) => group)).size;
        return { parts, maxGroups };
      },
    }),
    definePureTool({
      name: "batch_groups",
      input: levelShape.extend({
        results: list<Result>(),
        ready: list<Batch>().nullish(),
        field,
        maxGroups: z.number(),
      }),
      // A group whose results fit one request is ready, and waits while the others are combined.
      run({ results, ready, field, ...level }) {
        const size = textBytesIn(sizes.promptBytes, level);
        const batched = Array.from(byGroup(results, field), ([group, members]) => {
          const about = {
            group,
            count: countOf(members.filter(({ ok }) => ok)),
            shown: truncateToBytes(group, SHOWN_BYTES),
          };
          return batchResults(members, size).map((batch) => ({ ...batch, ...about }));
        });
        const pending = batched.filter(({ length }) => length > 1).flat();
        const finished = batched.filter(({ length }) => length === 1).flat();
        return {
          ...levelOutcome(sizes, level, results.length, pending),
          ready: [...(ready ?? []), ...finished],
        };
      },
      bound({ ready, maxGroups, ...args }) {
        const count = typeof maxGroups === "number" ? maxGroups : Infinity;
        const bytes = boundsOf(ready).bytes + labelledBytes(args.results);
        return {
          ...levelBound(sizes, args),
          ready: new Unknown(Math.min(bytes, count * sizes.promptBytes), count),
        };
      },
    }),
    definePureTool({
      name: "join_groups",
      input: z.object({
        results: list<Result>(),
        summaries: list<ItemResult<Grouped<Batch>, string>>(),
        field,
      }),
      run({ results, summaries, field }) {
        const answers = new Map(summaries.map((result) => [result.item.group, result]));
        const groups = Array.from(byGroup(results, field), ([group, members]): Group => {
          const { value = null, error = "None of its items has a result." } = answers.get(group) ?? {};
          const [count, withResult] = [countOf(members), countOf(members.filter(({ ok }) => ok))];
          const gap = withResult < count ? `This rests on only ${withResult} of its ${count} items.` : null;
          return { group, count, summary: value, error: error ?? gap };
        });
        return groups.sort((a, b) => b.count - a.count || (a.group < b.group ? -1 : 1));
      },
      bound: () => new Unknown(),
    }),
  ];
}

/** An item has its group from a column or from an earlier level. Otherwise the results of all its parts decide it. */
function byGroup(results: Result[], field: string | undefined): Map<string, Result[]> {
  const byRow = new Map<unknown, Result[]>();
  for (const result of results)
    addTo(byRow, result.item.group === undefined ? rowNameOf(result.item.name) : result, result);
  const groups = new Map<string, Result[]>();
  for (const parts of byRow.values()) {
    const group = parts[0]?.item.group ?? mostCommonValue(parts, field ?? "");
    if (group !== undefined) for (const part of parts) addTo(groups, group, part);
  }
  return groups;
}

/** The parts of a long item can differ, and the item goes where most of them do. One that failed has no group. */
function mostCommonValue(parts: Result[], field: string): string | undefined {
  const votes = new Map<string, Result[]>();
  for (const part of parts) if (part.ok) addTo(votes, cellText((part.value as Scope)[field]).trim(), part);
  return [...votes].sort(
    ([a, forA], [b, forB]) => Number(!a) - Number(!b) || forB.length - forA.length,
  )[0]?.[0];
}

/** A long item counts once, however many parts it has. */
function countOf(members: Result[]): number {
  return members[0]?.item.count ?? new Set(members.map(({ item }) => rowNameOf(item.name))).size;
}
