import { z } from "zod";
import { plural } from "./values.js";

/** Limits on what one run spends, over all of its resumes. Zero is a real limit, not "unlimited". */
export const capsSchema = z
  .strictObject({
    maxCalls: z.int().min(0).describe("The maximum number of model requests"),
    maxTokens: z.int().min(0).describe("The maximum number of tokens, input and output together"),
    maxUsd: z.number().min(0).describe("The maximum cost, in US dollars"),
    timeout: z.number().min(0).describe("The maximum running time, in seconds"),
  })
  .partial();

export type Caps = z.output<typeof capsSchema>;

/** The caps that a request uses up. */
export const SPEND_CAPS = ["maxCalls", "maxTokens", "maxUsd"] as const;

/** An amount of each of those. */
export type Spend = Record<(typeof SPEND_CAPS)[number], number>;

/** The name of what each cap counts, as usage, plans and accounts report it. */
export const UNIT_OF = { maxCalls: "calls", maxTokens: "tokens", maxUsd: "usd" } as const;

export const NO_SPEND: Readonly<Spend> = { maxCalls: 0, maxTokens: 0, maxUsd: 0 };

/** A limit with its unit, such as "$2" or "100 calls". */
export function limitText(cap: keyof Spend, limit: number): string {
  return cap === "maxUsd" ? `$${limit}` : plural(limit, cap === "maxCalls" ? "call" : "token");
}

/** A rounded amount, to be shown beside its limit. */
export function amountText(cap: keyof Spend, amount: number): string {
  return cap === "maxUsd" ? `$${Number(amount.toPrecision(3))}` : Math.ceil(amount).toLocaleString("en");
}

/** Merges sets of caps. For each cap, the last set that defines it wins. */
export function mergeCaps(...layers: (Caps | undefined)[]): Caps {
  const entries = layers.flatMap((caps) => Object.entries(caps ?? {}));
  const defined = entries.filter(([name, limit]) => name in capsSchema.shape && limit !== undefined);
  return Object.fromEntries(defined);
}
