import { z } from "zod";
import type { Item } from "../../spec/data/items.js";
import { definePureTool, type PureTool } from "../../spec/tool.js";
import { batchResultsTool, type Sizes } from "./batches.js";
import { groupTools } from "./groups.js";
import { rowTools } from "./rows.js";
import { promptShape, splitItems, textBytesIn } from "./split.js";

/** The helpers with which the built-in workflows fit a list into a model's context window. */
export function listTools(sizes: Sizes): PureTool[] {
  const split = definePureTool({
    name: "split_items",
    input: promptShape.extend({ items: z.custom<Item[]>(Array.isArray) }),
    run: (args) => splitItems(args.items, textBytesIn(sizes.promptBytes, args)),
  });
  return [split, batchResultsTool(sizes), ...groupTools(sizes), ...rowTools(sizes)];
}
