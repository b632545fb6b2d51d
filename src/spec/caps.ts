import { z } from "zod";

/** Limits on what one run spends, over all of its resumes. Zero is a real limit, not "unlimited". */
export const capsSchema = z
  .strictObject({
    maxCalls: z.int().min(0).describe("The most model requests"),
    maxTokens: z.int().min(0).describe("The most tokens, input and output together"),
    maxUsd: z.number().min(0).describe("The most US dollars"),
    timeout: z.number().min(0).describe("The most seconds of active time"),
  })
  .partial();

export type Caps = z.output<typeof capsSchema>;

/** Merges sets of caps. For each cap, the last set that defines it wins. */
export function mergeCaps(...layers: (Caps | undefined)[]): Caps {
  const entries = layers.flatMap((caps) => Object.entries(caps ?? {}));
  const defined = entries.filter(([name, limit]) => name in capsSchema.shape && limit !== undefined);
  return Object.fromEntries(defined);
}
