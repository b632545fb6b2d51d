import { z } from "zod";
import { accountNameSchema } from "../spec/account.js";
import { capsSchema } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { permissionsSchema } from "../spec/permissions.js";
import { EFFORTS, MAX_CONCURRENCY } from "../spec/schema.js";
import { namespaceSchema } from "./sources.js";

const path = z.string().min(1);
const paths = z.preprocess((given: string | string[]) => [given].flat(), z.array(path));

function isEncoding(name: string): boolean {
  try {
    return Boolean(new TextDecoder(name));
  } catch {
    return false;
  }
}

export const threadSchema = z
  .string()
  .min(1)
  .max(256)
  .describe("The thread's name. Runs on one thread share their conversation history");

export const contextSchema = z
  .strictObject({
    caps: capsSchema,
    account: accountNameSchema.describe(
      "The account to charge. An account limits what many runs spend together",
    ),
    namespace: namespaceSchema,
    model: z.string().min(1).describe("The model or profile that every agent uses"),
    effort: z.enum(EFFORTS).describe("The reasoning effort for every agent"),
    data: z.json().describe("JSON data that the run's tools receive and models do not see"),
    docs: paths.describe("Folders or files to search, instead of those added with awf docs add"),
    vault: paths.describe("An Obsidian vault, for agents that have the vault tools"),
    vaultWrite: z.boolean().describe("Allow agents to write to the vault"),
    permissions: permissionsSchema,
    concurrency: z.int().min(1).max(MAX_CONCURRENCY).describe("How many items run at once"),
    batch: z
      .boolean()
      .describe(
        "Send the requests through the provider's batch API: half the price, and up to a day for each round",
      ),
    minBatch: z
      .int()
      .min(1)
      .describe("With --batch, send any round smaller than this directly, at the standard price"),
    out: path.describe(
      "A table to write (.csv, .tsv, .xlsx or .jsonl), or a folder that gets each item's result as it finishes",
    ),
    whenWaiting: z
      .enum(["refuse", "continue"])
      .describe(
        "Whether to refuse this run or continue, if an earlier run on the thread is waiting for approval",
      ),
    reuse: z.string().describe('An earlier run, or "last", whose stored replies are reused at no cost'),
    sample: z
      .int()
      .min(1)
      .describe("Run only this many items, chosen at random, and project the cost of them all"),
    seed: z.int().describe("The random seed that chooses the sample"),
    sheet: z.string().min(1).describe("Read only this sheet of a workbook"),
    encoding: z
      .string()
      .refine(isEncoding, "expected the name of an encoding, such as windows-1252")
      .describe("The encoding of the input's text files, such as windows-1252"),
  })
  .partial();

/** The options that a caller may set for one run, in addition to its input. */
export type RunContext = z.input<typeof contextSchema>;
export type Context = z.output<typeof contextSchema>;

export function checkVaultWrite(isWanted: unknown, vault: readonly string[]): void {
  if (isWanted && vault.length === 0)
    throw new AwfError("bad_input", "There is no vault to write to. Name one with --vault.");
}
