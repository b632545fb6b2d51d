import { join } from "node:path";
import { isMap, parseDocument } from "yaml";
import { z } from "zod";
import { writeWhole } from "../files/out.js";
import { describeModel } from "../models/connections.js";
import type { Listing, OwnPrice } from "../models/prices/prices.js";
import { ownPriceSchema } from "../models/prices/prices.js";
import { fetchTable, tableHistory } from "../models/prices/tables.js";
import { readIfPresent } from "../settings/sources.js";
import { AwfError } from "../spec/errors.js";
import type { OperationParts } from "./operation.js";
import { operation } from "./operation.js";

/** Dollars for a million tokens of a short prompt, or `null` where there is no price. */
export interface ListedPrice extends Record<keyof OwnPrice, number | null> {
  model: string;
  source: Listing["priceSource"];
}

export interface PriceList {
  models: ListedPrice[];
  /** The tables that were fetched, the one in use first. */
  tables: string[];
}

type Parts = Pick<OperationParts, "settings" | "models">;

const model = z.string().min(1).describe("A model's name");

export const PRICE_OPERATIONS = {
  prices: operation({
    description: "Show the prices of the models in the settings, or of one model",
    input: z.strictObject({ model: model.optional() }),
    args: ["model"],
    perform: (parts, { model }) => listPrices(parts, model),
  }),

  setPrice: operation({
    description: "Give a model a price of your own",
    input: z.strictObject({ model, ...ownPriceSchema.shape }),
    args: ["model"],
    perform: (parts, { model, ...price }) => changePrice(parts, model, price),
  }),

  unsetPrice: operation({
    description: "Take your own price for a model away",
    input: z.strictObject({ model }),
    args: ["model"],
    perform: (parts, { model }) => changePrice(parts, model, undefined),
  }),

  refreshPrices: operation({
    description: "Fetch the latest price table from the genai-prices project on GitHub",
    input: z.strictObject({
      url: z
        .url({ protocol: /^https?$/ })
        .optional()
        .describe("Another address to fetch it from"),
    }),
    args: [],
    async perform({ settings, models }, { url }) {
      const fetched = await fetchTable(settings.home, url);
      models.profiles.forget();
      return fetched;
    },
  }),
};

/** One model's prices, or those of every model that the settings name. */
async function listPrices(
  { settings, models: { profiles, prices } }: Parts,
  name: string | undefined,
): Promise<PriceList> {
  const { usual, profiles: named } = settings.models;
  const listingOf = async (model: string | undefined): Promise<[string, Listing]> => {
    const profile = await profiles.for({ model }, "server").catch(() => undefined);
    if (profile && (profile.model.provider !== "offline" || model === undefined))
      return [profile.model.name, profile];
    const plain = named[model ?? ""]?.model ?? model ?? "";
    return [plain, await prices.lookUp({ provider: plain === "offline" ? plain : "openai", name: plain })];
  };
  const names =
    name === undefined
      ? [undefined, ...Object.keys(named), ...(usual.fallbacks ?? []), ...prices.own.keys()]
      : [name];
  const models = Array.from(
    new Map(await Promise.all(names.map(listingOf))),
    ([model, { cost, priceSource }]): ListedPrice => {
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
    },
  );
  return { models, tables: tableHistory(settings.home) };
}

/** Sets or removes one of the user's prices in `config.yaml`, whose other lines and comments stay. */
async function changePrice(parts: Parts, name: string, price: OwnPrice | undefined): Promise<PriceList> {
  const { models, sources } = parts.settings;
  const model = Object.hasOwn(models.profiles, name)
    ? (models.profiles[name]?.model ?? describeModel(models, { model: name }).model)
    : name;
  const rival = sources.find(({ values, isLocal }) => isLocal && values.prices?.[model]);
  if (rival)
    throw new AwfError(
      "refused",
      `The price of ${model} is set by ${rival.describe("prices")}, which comes first. Change it there.`,
    );
  const file = join(parts.settings.home, "config.yaml");
  const config = parseDocument(readIfPresent(file));
  if (!isMap(config.get("prices"))) config.set("prices", config.createNode({}));
  if (price) config.setIn(["prices", model], config.createNode(price, { flow: true }));
  else if (!config.deleteIn(["prices", model]))
    throw new AwfError("not_found", `${file} has no price for "${model}".`);
  await writeWhole(file, config.toString({ lineWidth: 0 }), { mode: 0o600 });

  if (price) parts.models.prices.own.set(model, price);
  else parts.models.prices.own.delete(model);
  parts.models.profiles.forget();
  return listPrices(parts, model);
}
