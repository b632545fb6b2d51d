/** The arithmetic of fitting a request into caps and accounts, and the errors for one that does not fit. */

import { PERIOD_WORDS } from "../../spec/account.js";
import { amountText, limitText, NO_SPEND, SPEND_CAPS, type Spend } from "../../spec/caps.js";
import { AwfError } from "../../spec/errors.js";
import type { AccountState } from "../accounts.js";

/** An upper bound on the dollars that these tokens cost, or `null` if the model has no price. */
export type Price = (inputTokens: number, outputTokens: number) => number | null;

export function costOf(
  { price, inputTokens }: { price: Price; inputTokens: number },
  outputTokens: number,
): Spend {
  const maxUsd = price(inputTokens, outputTokens) ?? 0;
  return { maxCalls: 1, maxTokens: inputTokens + outputTokens, maxUsd };
}

export function sumOf(first: Spend, second: Spend, sign: 1 | -1 = 1): Spend {
  return {
    maxCalls: first.maxCalls + sign * second.maxCalls,
    maxTokens: first.maxTokens + sign * second.maxTokens,
    maxUsd: first.maxUsd + sign * second.maxUsd,
  };
}

/** The first limit that `cost` would pass, on top of what is spent and what is kept for later. */
export function limitPassed(
  limits: Partial<Spend>,
  spent: Spend,
  cost: Spend,
  later: Spend = NO_SPEND,
): keyof Spend | undefined {
  return SPEND_CAPS.find((cap) => spent[cap] + cost[cap] + later[cap] > (limits[cap] ?? Infinity));
}

/** The largest whole number in the range that fits, given that `low` does. */
export function largestFitting(low: number, high: number, fits: (value: number) => boolean): number {
  if (low >= high || fits(high)) return high;
  const middle = Math.ceil((low + high) / 2);
  return fits(middle) ? largestFitting(middle, high - 1, fits) : largestFitting(low, middle - 1, fits);
}

/** `lost` is the part of `spent` that no reply has confirmed, and `later` is held back for later steps. */
export function capError(
  cap: keyof Spend,
  { limit, spent, lost, later, next }: Record<"limit" | "spent" | "lost" | "later" | "next", number>,
): AwfError {
  const show = (amount: number): string => amountText(cap, amount);
  const onLost = lost > 1e-9 ? `, including ${show(lost)} on requests whose reply was lost` : "";
  const forLater = later ? `, and had kept ${show(later)} for the steps that follow` : "";
  const message = [
    `The run reached its cap of ${limitText(cap, limit)} (${cap}).`,
    (spent !== limit || onLost || forLater) &&
      `At that point it had spent ${show(spent)}${onLost}${forLater}.`,
    cap !== "maxCalls" && `The next request could have taken up to ${show(next)}.`,
  ]
    .filter(Boolean)
    .join(" ");
  return new AwfError("cap", message, { cap });
}

export function accountError(
  { name, per, limits, spent, resetsAt }: AccountState,
  cap: keyof Spend,
  next: Spend,
): AwfError {
  const limit = `${limitText(cap, limits[cap] ?? 0)} ${PERIOD_WORDS[per]}`;
  const needed =
    cap === "maxCalls" ? "" : `, and the next request could take up to ${amountText(cap, next[cap])}`;
  const reset =
    resetsAt && ` The limit resets on ${new Date(resetsAt).toISOString().slice(0, 10)} at 00:00 UTC.`;
  return new AwfError(
    "account",
    `The account "${name}" cannot pay for another request within its limit of ${limit}. It has spent ${amountText(cap, spent[cap])}${needed}.${reset ?? ""}`,
  );
}
