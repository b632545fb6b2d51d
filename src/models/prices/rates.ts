import type { ModelPrice, TieredPrices } from "@pydantic/genai-prices";
import type { Tokens } from "../../spec/run/result.js";

/** Dollars for a million tokens. Cached tokens cost the same as other input unless they have their own rate. */
interface Rates {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

type Cost = (tokens: Tokens) => number | null;

/** What the price library says of some tokens: their cost, and the prices that are in force. */
export type Quote = (tokens: Tokens) => { total_price: number; model_price: ModelPrice } | null;

/** A short prompt and a long one, each with every kind of token. */
const SAMPLES: Tokens[] = [1000, 10_000_000].map((inputTokens) => ({
  inputTokens,
  outputTokens: 700,
  cacheReadTokens: 300,
  cacheWriteTokens: 200,
}));

export function costAt(
  { input, output, cacheRead = input, cacheWrite = input }: Rates,
  tokens: Tokens,
): number {
  const { inputTokens, outputTokens, cacheReadTokens: read = 0, cacheWriteTokens: written = 0 } = tokens;
  const promptCost = (inputTokens - read - written) * input + read * cacheRead + written * cacheWrite;
  return (promptCost + outputTokens * output) / 1e6;
}

/**
 * The library validates its table for every quote, and a request is priced several times. So its prices are fetched
 * once a minute, since they can depend on the date and the time of day, and are multiplied here.
 */
export function costFrom(quote: Quote): Cost {
  let current: { minute: number; cost: Cost } | undefined;
  return (tokens) => {
    const minute = Math.floor(Date.now() / 60_000);
    if (current?.minute !== minute) current = { minute, cost: currentCost(quote) };
    return current.cost(tokens);
  };
}

/** A model that is not priced by tokens alone, such as one with a fee for each request, is left to the library. */
function currentCost(quote: Quote): Cost {
  const prices = quote({ inputTokens: 0, outputTokens: 0 })?.model_price ?? {};
  const byRates = (tokens: Tokens): number => costAt(ratesFor(prices, tokens.inputTokens), tokens);
  const byQuote: Cost = (tokens) => quote(tokens)?.total_price ?? null;
  const agrees = (sample: Tokens): boolean =>
    Math.abs(byRates(sample) - (byQuote(sample) ?? Infinity)) < 1e-9;
  return SAMPLES.every(agrees) ? byRates : byQuote;
}

/** A tier applies to every token of a request whose prompt is longer than the tier's start. */
function ratesFor(prices: ModelPrice, inputTokens: number): Rates {
  const rate = (price: number | TieredPrices | undefined): number | undefined =>
    typeof price === "object"
      ? (price.tiers.filter(({ start }) => inputTokens > start).sort((a, b) => b.start - a.start)[0]?.price ??
        price.base)
      : price;
  return {
    input: rate(prices.input_mtok) ?? 0,
    output: rate(prices.output_mtok) ?? 0,
    cacheRead: rate(prices.cache_read_mtok),
    cacheWrite: rate(prices.cache_write_mtok),
  };
}
