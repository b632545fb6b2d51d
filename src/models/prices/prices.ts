import { z } from "zod";
import type { Tokens } from "../../spec/run/result.js";
import type { Price } from "../../store/runs/spending.js";
import type { Model } from "../model.js";
import { costAt, costFrom, type Quote } from "./rates.js";
import { latestPriceTable } from "./tables.js";

const dollars = z.number().min(0);

/** Cached tokens cost the same as other input unless they have their own price. */
export const userPriceSchema = z.strictObject({
  input: dollars.describe("Dollars for a million input tokens"),
  output: dollars.describe("Dollars for a million output tokens"),
  cacheRead: dollars.optional().describe("Dollars for a million tokens read from the cache"),
  cacheWrite: dollars.optional().describe("Dollars for a million tokens written to the cache"),
  batchFactor: z
    .number()
    .min(0)
    .max(1)
    .optional()
    .describe("What the prices are multiplied by in a batch or the flex tier, such as 0.5"),
});

export type UserPrice = z.output<typeof userPriceSchema>;

/** The cheaper and slower ways to have a request answered, each as the price table names it. */
const TIERS = { batch: { processing: "batch" }, flex: { service_tier: "flex" } };
type Tier = keyof typeof TIERS;

export interface Pricing {
  /** The cost at current prices, or `null` if the model has no price. */
  cost: (tokens: Tokens) => number | null;
  /** The highest possible cost of these tokens, however they are cached. */
  price: Price;
}

export interface PriceListing extends Pricing {
  /** The prices in a tier. They are the standard ones if no others are known. */
  inTier: (tier: Tier) => Pricing;
  priceSource: "yours" | "refreshed" | "bundled" | "local" | "none";
  contextTokens?: number;
}

type Listed = Pick<PriceListing, "priceSource" | "contextTokens"> & {
  costIn: (tier?: Tier) => Pricing["cost"];
};

/** Prefers the user's prices, then the latest fetched table, then those in `@pydantic/genai-prices`. */
export class Prices {
  constructor(
    readonly userPrices: Map<string, UserPrice>,
    private readonly home: string,
  ) {}

  /** A model that runs on the user's own server (`isLocal`) is free, unless the user has set a price. */
  async lookUp(model: Pick<Model, "provider" | "name" | "url">, isLocal = false): Promise<PriceListing> {
    const own = this.userPrices.get(model.name);
    const listed = isLocal ? LOCAL : (PROVIDER_LISTINGS[model.provider] ?? (await this.#findInTables(model)));
    const { costIn, priceSource } = own ? listingOf(own) : listed;
    const inTier = (tier?: Tier): Pricing => pricingOf(costIn(tier));
    return { ...inTier(), inTier, priceSource, contextTokens: listed.contextTokens };
  }

  async #findInTables({ name, url }: Pick<Model, "name" | "url">): Promise<Listed> {
    const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
    if (LOCAL_NAME.test(name) && !(url && (await isKnownProvider(url)))) return UNPRICED;
    const bundled = (url && calcPrice({}, name, { providerApiUrl: url })) || calcPrice({}, name);
    // The library keeps one table for the whole process, so a fetched table is passed in as a provider.
    const id =
      (url && findProvider({ providerApiUrl: url })?.id) ||
      bundled?.provider.id ||
      findProvider({ modelId: name })?.id;
    const provider = latestPriceTable(this.home)?.find((known) => known.id === id);
    const refreshed =
      provider && calcPrice({}, name, { provider: { ...provider, fallback_model_providers: [] } });
    const found = refreshed ?? bundled;
    if (!found) return UNPRICED;

    // Narrow the provider to this one model, so that pricing a request does not search the table again.
    const narrowed = { ...found.provider, models: [{ ...found.model, match: { contains: "" } }] };
    const quote = (tokens: Tokens, tier?: Tier): ReturnType<Quote> => {
      const usage = {
        input_tokens: tokens.inputTokens,
        output_tokens: tokens.outputTokens,
        ...(tokens.cacheReadTokens && { cache_read_tokens: tokens.cacheReadTokens }),
        ...(tokens.cacheWriteTokens && { cache_write_tokens: tokens.cacheWriteTokens }),
      };
      return calcPrice(usage, name, { provider: narrowed, priceContext: tier && TIERS[tier] });
    };
    const priceSource = refreshed ? "refreshed" : "bundled";
    const costIn: Listed["costIn"] = (tier) => costFrom((tokens) => quote(tokens, tier));
    return { costIn, priceSource, contextTokens: found.model.context_window };
  }
}

function listingOf({ batchFactor = 1, ...rates }: UserPrice): Listed {
  return {
    priceSource: "yours",
    costIn: (tier) => (tokens) => costAt(rates, tokens) * (tier ? batchFactor : 1),
  };
}

function pricingOf(cost: Pricing["cost"]): Pricing {
  const sample = { inputTokens: 1000, outputTokens: 0 };
  const cacheWriteCostsMore = (cost({ ...sample, cacheWriteTokens: 1000 }) ?? 0) > (cost(sample) ?? 0);
  const price: Price = (inputTokens, outputTokens) =>
    cost({ inputTokens, outputTokens, cacheWriteTokens: cacheWriteCostsMore ? inputTokens : 0 });
  return { cost, price };
}

/** Whether the URL belongs to a hosted provider in the price table. */
export async function isKnownProvider(url: string): Promise<boolean> {
  return (await import("@pydantic/genai-prices")).findProvider({ providerApiUrl: url }) !== undefined;
}

/** Matches an Ollama tag, a quantization or a GGUF file, which must not get the hosted model's price. */
const LOCAL_NAME = /:(latest|cloud)$|:[\w.-]*\d[bm]\b|[-:.]i?q\d|\bgguf\b/i;

const LOCAL: Listed = { costIn: () => () => 0, priceSource: "local" };
const UNPRICED: Listed = { costIn: () => () => null, priceSource: "none" };

/** An MCP host treats the model name only as a hint, so the name says nothing about the price. */
const PROVIDER_LISTINGS: Partial<Record<string, Listed>> = {
  offline: { costIn: () => () => 0, priceSource: "bundled" },
  host: UNPRICED,
};

/** Dollars per token, or NaN if there is no price. */
export interface TokenRate {
  input: number;
  output: number;
}

/** Some models charge more for every token of a long prompt. */
export function rateAt(price: Price, promptTokens: number): TokenRate {
  const input = price(promptTokens, 0) ?? Number.NaN;
  return { input: input / promptTokens, output: ((price(promptTokens, 1e6) ?? Number.NaN) - input) / 1e6 };
}
