import { join } from "node:path";
import { isMap, parseDocument } from "yaml";
import { z } from "zod";
import { writeFileAtomic } from "../files/out.js";
import { type PriceListing, type UserPrice, userPriceSchema } from "../models/prices/prices.js";
import { fetchPriceTable, priceTableFiles } from "../models/prices/tables.js";
import { resolveModel } from "../models/resolve-model.js";
import { readIfPresent } from "../settings/sources.js";
import { AwfError } from "../spec/errors.js";
import { type OperationDeps, operation } from "./operation.js";

/** Dollars per million tokens, at the rate for a short prompt. `null` means that the price is unknown. */
export interface ListedPrice extends Record<Exclude<keyof UserPrice, "batchFactor">, number | null> {
  model: string;
  source: PriceListing["priceSource"];
}

export interface PriceList {
  models: ListedPrice[];
  /** The price tables that were fetched. The first is the one in use. */
  tables: string[];
}

type Listing = Pick<PriceListing, "cost" | "priceSource">;
type Deps = Pick<OperationDeps, "settings" | "models">;

const model = z.string().min(1).describe("A model's name");
const httpUrl = z.url({ protocol: /^https?$/ });

export const PRICE_OPERATIONS = {
  prices: operation({
    description: "Show the prices of the models in the settings, or of one model",
    input: z.strictObject({ model: model.optional() }),
    args: ["model"],
    perform: (deps, { model }) => listPrices(deps, model),
  }),

  setPrice: operation({
    description: "Set your own price for a model",
    input: z.strictObject({ model, ...userPriceSchema.shape }),
    args: ["model"],
    perform: (deps, { model, ...price }) => changePrice(deps, model, price),
  }),

  unsetPrice: operation({
    description: "Remove your own price for a model",
    input: z.strictObject({ model }),
    args: ["model"],
    perform: (deps, { model }) => changePrice(deps, model, undefined),
  }),

  refreshPrices: operation({
    description: "Fetch the latest price table from the genai-prices project on GitHub",
    input: z.strictObject({ url: httpUrl.optional().describe("Fetch the table from this URL instead") }),
    async perform({ settings, models }, { url }) {
      const fetched = await fetchPriceTable(settings.home, url);
      models.profiles.clearCache();
      return fetched;
    },
  }),
};

/** One model's prices, or those of every model that the settings name. */
async function listPrices(
  { settings, models: { profiles, prices } }: Deps,
  name?: string,
): Promise<PriceList> {
  const { defaultModel, profiles: named } = settings.models;
  const listingOf = async (model: string | undefined): Promise<[string, Listing]> => {
    const profile = await profiles.for({ model }, "server").catch(() => undefined);
    if (profile && (profile.model.provider !== "offline" || model === undefined))
      return [profile.model.name, profile];
    const plain = named[model ?? ""]?.model ?? model ?? "";
    return [plain, await prices.lookUp({ provider: plain === "offline" ? plain : "openai", name: plain })];
  };
  const all = [
    undefined,
    ...Object.keys(named),
    ...(defaultModel.fallbacks ?? []),
    ...prices.userPrices.keys(),
  ];
  const listings = new Map(await Promise.all((name === undefined ? all : [name]).map(listingOf)));
  return { models: Array.from(listings, listedPrice), tables: priceTableFiles(settings.home) };
}

function listedPrice([model, { cost, priceSource }]: [string, Listing]): ListedPrice {
  const perMillion = (tokens: object): number | null => {
    const usd = cost({ inputTokens: 1000, outputTokens: 0, ...tokens });
    return usd === null ? null : Number((usd * 1000).toPrecision(6));
  };
  return {
    model,
    input: perMillion({}),
    output: perMillion({ inputTokens: 0, outputTokens: 1000 }),
    cacheRead: perMillion({ cacheReadTokens: 1000 }),
    cacheWrite: perMillion({ cacheWriteTokens: 1000 }),
    source: priceSource,
  };
}

/** Sets or removes one of the user's prices in `config.yaml`, and keeps the file's other lines and comments. */
async function changePrice(deps: Deps, name: string, price: UserPrice | undefined): Promise<PriceList> {
  const { models, sources } = deps.settings;
  const model = Object.hasOwn(models.profiles, name)
    ? (models.profiles[name]?.model ?? resolveModel(models, { model: name }).model)
    : name;
  const override = sources.find(({ values, isLocal }) => isLocal && values.prices?.[model]);
  if (override)
    throw new AwfError(
      "refused",
      `The price of ${model} is set by ${override.describe("prices")}, which comes first. Change it there.`,
    );
  const file = join(deps.settings.home, "config.yaml");
  const config = parseDocument(readIfPresent(file));
  if (!isMap(config.get("prices"))) config.set("prices", config.createNode({}));
  if (price) config.setIn(["prices", model], config.createNode(price, { flow: true }));
  else if (!config.deleteIn(["prices", model]))
    throw new AwfError("not_found", `${file} has no price for "${model}".`);
  await writeFileAtomic(file, config.toString({ lineWidth: 0 }), { mode: 0o600 });

  if (price) deps.models.prices.userPrices.set(model, price);
  else deps.models.prices.userPrices.delete(model);
  deps.models.profiles.clearCache();
  return listPrices(deps, model);
}
