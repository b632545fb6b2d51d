/** Reads what earlier runs really used, to correct an estimate by. */
import type { StoredReply } from "../../models/gateway/stored-reply.js";
import { mapValues } from "../../spec/objects.js";
import { sumOf, type Used } from "../../spec/plan/scale.js";
import { repliesOf } from "../../store/runs/calls.js";
import type { Store } from "../../store/store.js";

/** What each node of a run used, in all and for each of its items. It is undefined if a reply had no token counts. */
export async function usedBy(
  { db }: Store,
  run: string,
): Promise<{ used: Record<string, Used>; byItem: Record<string, Used[]> } | undefined> {
  const nodes = new Map<string, Map<string, Used>>();
  for (const { step, reply } of await repliesOf<StoredReply>(db, run)) {
    if (!reply.tokens) return undefined;
    const [node = "", item] = [step.split("#")[0], step.split("/", 2).join("/")];
    const items = nodes.get(node) ?? new Map<string, Used>();
    nodes.set(node, items.set(item, sumOf([items.get(item), { calls: 1, ...reply.tokens }])));
  }
  const byItem = Object.fromEntries(Array.from(nodes, ([node, items]) => [node, [...items.values()]]));
  return nodes.size > 0 ? { used: mapValues(byItem, sumOf), byItem } : undefined;
}
