import type { Price } from "../store/ledger.js";
import type { Model } from "./model.js";

/** Dollars for a million tokens, by model name. */
export type PriceOverrides = Record<string, { input: number; output: number }>;

export interface Listing {
  price: Price;
  contextTokens?: number;
}

/** The user's price for a model, or else that of the table bundled with `@pydantic/genai-prices`. */
export async function lookUp({ provider, name, url }: Model, overrides: PriceOverrides): Promise<Listing> {
  const own = Object.hasOwn(overrides, name) ? overrides[name] : undefined;
  const price: Price | undefined =
    own && ((input, output) => (input * own.input + output * own.output) / 1e6);
  if (provider === "offline") return { price: price ?? (() => 0) };

  const { calcPrice } = await import("@pydantic/genai-prices");
  const listed = (url && calcPrice({}, name, { providerApiUrl: url })) || calcPrice({}, name);
  if (!listed) return { price: price ?? (() => null) };
  // Narrowed to the one model, so that no request searches the table again.
  const options = {
    provider: { ...listed.provider, models: [{ ...listed.model, match: { contains: "" } }] },
  };
  const listedPrice: Price = (input, output) =>
    calcPrice({ input_tokens: input, output_tokens: output }, name, options)?.total_price ?? null;
  return { price: price ?? listedPrice, contextTokens: listed.model.context_window };
}

/** Dollars for one token. NaN where there is no price. */
export interface Rate {
  input: number;
  output: number;
}

/** Some models charge more for every token of a long prompt. */
export function rateAt(price: Price, promptTokens: number): Rate {
  const input = price(promptTokens, 0) ?? Number.NaN;
  return { input: input / promptTokens, output: ((price(promptTokens, 1e6) ?? Number.NaN) - input) / 1e6 };
}
