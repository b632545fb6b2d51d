/** Tells apart what was spent, what awf had to estimate, what is held, and what has no price. */
import type { Output } from "./api.js";
import { dollars, plural } from "./format.js";

export type UsageRow = Output<"usage">[number];
type Summed = Exclude<keyof UsageRow, "name" | "usd" | "peakContext">;

export function sumOf(rows: UsageRow[], ...keys: Summed[]): number {
  return rows.reduce((total, row) => keys.reduce((sum, key) => sum + row[key], total), 0);
}

export function costText(rows: UsageRow[]): string {
  const unpriced = sumOf(rows, "unpriced");
  return unpriced > 0 && unpriced === sumOf(rows, "calls") ? "no price" : dollars(sumOf(rows, "pricedUsd"));
}

/** What a figure of cost does not show by itself. */
export function costNotes(rows: UsageRow[]): (string | false)[] {
  const [estimated, held, unpriced] = [
    sumOf(rows, "estimatedUsd"),
    sumOf(rows, "heldUsd"),
    sumOf(rows, "unpriced"),
  ];
  return [
    estimated > 0 && `${dollars(estimated)} of it is estimated`,
    held > 0 && `${dollars(held)} more is held for requests with no reply`,
    unpriced > 0 && `${plural(unpriced, "call")} with no price`,
  ];
}
