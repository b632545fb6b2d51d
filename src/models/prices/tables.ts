/** The price tables that the user has fetched. Each is saved to a new file and never overwritten. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Provider } from "@pydantic/genai-prices";
import { z } from "zod";
import { writeFileAtomic } from "../../files/out.js";
import { MB, readText, statOf } from "../../files/text.js";
import { readBodyUpTo } from "../../net/body.js";
import { proxiedFetch } from "../../net/proxy.js";
import { AwfError, messageOf, parse } from "../../spec/errors.js";
import { tryParseJson } from "../../spec/values.js";

const MAX_TABLE_BYTES = 50 * MB;
const FETCH_TIMEOUT_MS = 60_000;

const amount = z.number().min(0);
const tier = z.looseObject({ start: amount, price: amount });
const rates = z.record(z.string(), z.union([amount, z.looseObject({ base: amount, tiers: z.array(tier) })]));
const model = z.looseObject({
  id: z.string(),
  match: z.looseObject({}),
  prices: z.union([rates, z.array(z.looseObject({ prices: rates })).min(1)]),
});
const tableSchema = z
  .array(z.looseObject({ id: z.string(), models: z.array(model) }))
  .refine((providers) => providers.some(({ models }) => models.length > 0), "it has no models");

/** Returns the files' paths, newest first. */
export function priceTableFiles(home: string): string[] {
  const folder = join(home, "prices");
  const names = statOf(folder) ? readdirSync(folder).filter((name) => /^\d.*\.json$/.test(name)) : [];
  const newestFirst = names.sort().reverse();
  return newestFirst.map((name) => join(folder, name));
}

/** Skips files that are corrupt. */
export function latestPriceTable(home: string): Provider[] | undefined {
  for (const file of priceTableFiles(home)) {
    try {
      return tableSchema.parse(JSON.parse(readText(file, MAX_TABLE_BYTES))) as unknown as Provider[];
    } catch {}
  }
  return undefined;
}

export async function fetchPriceTable(
  home: string,
  from?: string,
): Promise<{ file: string; models: number }> {
  const { REMOTE_DATA_JSON_URL, calcPrice } = await import("@pydantic/genai-prices");
  const url = from ?? REMOTE_DATA_JSON_URL;
  try {
    const response = await proxiedFetch(url, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    const body = await readBodyUpTo(response, MAX_TABLE_BYTES);
    if (body.length > MAX_TABLE_BYTES) throw new Error(`it is larger than ${MAX_TABLE_BYTES / MB} MB`);
    const text = new TextDecoder().decode(body);
    const json = tryParseJson(text);
    if (json === undefined) throw new Error("it is not JSON");
    const table = parse(tableSchema, json, "endpoint", "it is not a price table") as unknown as Provider[];
    // A table in a newer format must fail here, not in the middle of a run.
    const usage = { input_tokens: 1, output_tokens: 1 };
    const costs = table.flatMap((provider) =>
      provider.models.map(
        (one) => calcPrice(usage, one.id, { provider: { ...provider, models: [one] } })?.total_price,
      ),
    );
    if (!costs.some(Boolean)) throw new Error("none of its models has a price that this awf can read");
    const file = join(home, "prices", `${new Date().toISOString().replaceAll(":", "-")}.json`);
    await writeFileAtomic(file, text);
    return { file, models: table.reduce((sum, { models }) => sum + models.length, 0) };
  } catch (error) {
    const cause = messageOf((error as Error).cause ?? error).replace(/\.$/, "");
    throw new AwfError(
      "endpoint",
      `No prices were taken from ${url}: ${cause}. The last good table stays in use.`,
    );
  }
}
