import type { JsonSchema } from "../data/fields.js";
import { type Item, toChildItems } from "../data/items.js";
import { isTable, positionsIn, requiredColumnsOf, type Table, tableOfItems } from "./table.js";

/** What the nodes of a called workflow see of the list that is passed for an input of this type. */
export function childListOf(list: unknown, type: JsonSchema): Item[] | Table {
  const columns = requiredColumnsOf(type);
  if (!columns || !(Array.isArray(list) || isTable(list))) return toChildItems(list);
  const table = isTable(list) ? list : tableOfItems(list);
  positionsIn(table, columns);
  return table;
}
