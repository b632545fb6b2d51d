import { z } from "zod";

/** Limits on what one run spends, over all of its resumes. Zero is a limit like any other. */
export const capsSchema = z
  .strictObject({
    maxCalls: z.int().min(0).describe("The most model requests"),
    maxTokens: z.int().min(0).describe("The most tokens, input and output together"),
    maxUsd: z.number().min(0).describe("The most US dollars"),
    timeout: z.number().min(0).describe("The most seconds of active time"),
  })
  .partial();

export type Caps = z.output<typeof capsSchema>;

/** Lays caps over each other. A later one wins wherever it is set. */
export function mergeCaps(...layers: (Caps | undefined)[]): Caps {
  const entries = layers.flatMap((caps) => Object.entries(caps ?? {}));
  return Object.fromEntries(
    entries.filter(([name, limit]) => name in capsSchema.shape && limit !== undefined),
  );
}
