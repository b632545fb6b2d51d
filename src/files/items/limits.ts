import { AwfError } from "../../spec/errors.js";
import { MB } from "../text.js";

export const MAX_LIST_ITEMS = 100_000;
export const MAX_ITEM_BYTES = 10 * MB;
export const MAX_LIST_BYTES = 100 * MB;
/** Blank lines give no items, but they take time to read. A spreadsheet's export can end in a million of them. */
const MAX_BLANK_LINES = 3_000_000;

export function checkItemCount(count: number): void {
  if (count <= MAX_LIST_ITEMS) return;
  const limit = MAX_LIST_ITEMS.toLocaleString("en");
  throw new AwfError("bad_input", `There are more items than the limit of ${limit}. Split the list.`);
}

export function checkItemSize(name: string, bytes: number): void {
  if (bytes <= MAX_ITEM_BYTES) return;
  throw new AwfError(
    "bad_input",
    `${name} is larger than the limit of ${MAX_ITEM_BYTES / MB} MB for one item.`,
  );
}

export function checkListSize(bytes: number): void {
  if (bytes <= MAX_LIST_BYTES) return;
  const message = `The items are larger than the limit of ${MAX_LIST_BYTES / MB} MB in all. Split the list.`;
  throw new AwfError("bad_input", message);
}

export function checkBlankLines(file: string, count: number): void {
  if (count <= MAX_BLANK_LINES) return;
  const limit = MAX_BLANK_LINES.toLocaleString("en");
  throw new AwfError("bad_input", `${file} has more blank lines than the limit of ${limit}. Remove them.`);
}
