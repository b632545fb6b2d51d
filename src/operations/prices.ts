import { join } from "node:path";
import { isMap, parseDocument } from "yaml";
import type { Engine } from "../api/open.js";
import { writeWhole } from "../files/out.js";
import { describeModel } from "../models/connections.js";
import type { Listing, OwnPrice } from "../models/prices/prices.js";
import { tableHistory } from "../models/prices/tables.js";
import { readIfPresent } from "../settings/sources.js";
import { AwfError } from "../spec/errors.js";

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

/** One model's prices, or those of every model that the settings name. */
export async function listPrices(
  { settings, profiles, prices }: Engine,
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
export async function changePrice(
  engine: Engine,
  name: string,
  price: OwnPrice | undefined,
): Promise<PriceList> {
  const { models, sources } = engine.settings;
  const model = Object.hasOwn(models.profiles, name)
    ? (models.profiles[name]?.model ?? describeModel(models, { model: name }).model)
    : name;
  const rival = sources.find(({ values, isLocal }) => isLocal && values.prices?.[model]);
  if (rival)
    throw new AwfError(
      "refused",
      `The price of ${model} is set by ${rival.describe("prices")}, which comes first. Change it there.`,
    );
  const file = join(engine.settings.home, "config.yaml");
  const config = parseDocument(readIfPresent(file));
  if (!isMap(config.get("prices"))) config.set("prices", config.createNode({}));
  if (price) config.setIn(["prices", model], config.createNode(price, { flow: true }));
  else if (!config.deleteIn(["prices", model]))
    throw new AwfError("not_found", `${file} has no price for "${model}".`);
  await writeWhole(file, config.toString({ lineWidth: 0 }), { mode: 0o600 });

  if (price) engine.prices.own.set(model, price);
  else engine.prices.own.delete(model);
  engine.profiles.forget();
  return listPrices(engine, model);
}
