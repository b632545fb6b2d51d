import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { untilAborted } from "../spec/async.js";
import { AwfError } from "../spec/errors.js";
import { pick } from "../spec/objects.js";
import { anthropicBaseUrl, openAiBaseUrl } from "./base-url.js";
import type { Endpoints } from "./gateway/endpoints.js";
import { MODEL_DEFAULTS, modelLimitsOf } from "./limits.js";
import type { Model, ModelConnection } from "./model.js";
import { isKnownProvider, type Prices, type Pricing, rateAt } from "./prices/prices.js";
import { COPIED_SETTINGS, type Profile } from "./profile.js";
import { MODEL_LOADERS } from "./providers/all.js";
import type { Quirk } from "./quirks.js";
import type { ModelChoice, ModelSettings, ResolvedModel } from "./resolve-model.js";
import { envVariableName, resolveModel } from "./resolve-model.js";
import type { ServerInfo } from "./server-info.js";

/**
 * How much to find out about a model: read only the `settings`, also ask its `server`, or also have the server
 * `load` the model. Only `load` is certain to report the context window that a run will get.
 */
export type LookupDepth = "settings" | "server" | "load";

interface KnownModel {
  described: ResolvedModel;
  serverInfo: ServerInfo;
  /** Output limits that failed in earlier requests. */
  badLimits: Quirk[];
}

/** In seconds. It is short because a search can fall back to keywords. */
const SEARCH_TIMEOUT = 60;
/** In seconds, as OpenAI recommends for its flex tier. */
const FLEX_TIMEOUT = 900;

/** Creates a model that answers through an MCP client's sampling. */
export type HostModel = (connection: ModelConnection) => Model;

/** Builds and caches a runtime's profiles. A profile is rebuilt when its server reports something new. */
export class Profiles {
  readonly #cache = new Map<string, Promise<Profile>>();
  /** Increases when prices change. Callers that cache a profile must then request it again. */
  revision = 0;

  constructor(
    private readonly settings: ModelSettings,
    private readonly prices: Prices,
    private readonly endpoints: Endpoints,
    /** Models that are passed in code instead of named in the settings. */
    private readonly injected: { chat?: BaseChatModel; host?: HostModel },
  ) {}

  /** Returns a copy for one MCP client. Its host's model becomes the default if no endpoint is configured. */
  withHost(host: HostModel): Profiles {
    const { defaultModel, isOfflineOnly } = this.settings;
    const provider = defaultModel.provider === "offline" && !isOfflineOnly ? "host" : defaultModel.provider;
    const settings = { ...this.settings, defaultModel: { ...defaultModel, provider } };
    return new Profiles(settings, this.prices, this.endpoints, { host });
  }

  /** Returns a copy whose default endpoint is that of this model's vendor. It has no key, so it serves only to price a plan. */
  withVendorEndpoint(model: string): Profiles {
    const provider = model.startsWith("claude") ? "anthropic" : "openai";
    const settings = { ...this.settings, defaultModel: { ...this.settings.defaultModel, provider } } as const;
    return new Profiles(settings, this.prices, this.endpoints, {});
  }

  /** Returns a copy without fallbacks, so that each model can be tested on its own. */
  withoutFallbacks(): Profiles {
    const alone = <T>(model: T): T => ({ ...model, fallbacks: [] });
    const entries = Object.entries(this.settings.profiles).map(([name, model]) => [name, alone(model)]);
    const defaultModel = alone(this.settings.defaultModel);
    const settings = { ...this.settings, defaultModel, profiles: Object.fromEntries(entries) };
    return new Profiles(settings, this.prices, this.endpoints, this.injected);
  }

  /** If the signal aborts, the profile is built without waiting for the server's answer. */
  async for(choice: ModelChoice, depth: LookupDepth = "load", signal?: AbortSignal): Promise<Profile> {
    const { model, effort, endpoint } = choice;
    const first = resolveModel(this.settings, { model, effort, endpoint });
    const others = (first.provider === "offline" && !this.injected.chat ? [] : (first.fallbacks ?? []))
      .map((name) => resolveModel(this.settings, { model: name, effort }))
      .filter((other) => (["model", "baseUrl", "apiKey"] as const).some((key) => other[key] !== first[key]));
    // Loading a fallback could push the first model out of its server's memory.
    const chain = await Promise.all([
      this.#inspect(first, depth, signal),
      ...others.map((other) => this.#inspect(other, depth === "load" ? "server" : depth, signal)),
    ]);
    const findings = chain.map(({ serverInfo, badLimits }) => [serverInfo, badLimits]);
    return this.#cached([model, effort, endpoint, findings], async () => {
      const [own, ...fallbacks] = await Promise.all(chain.map((known) => this.#build(known)));
      return { ...(own as Profile), fallbacks };
    });
  }

  /** Returns an embedding or reranking model, by model or profile name. Returns undefined when offline. */
  async forSearch(api: "embeddings" | "rerank", name: string | undefined): Promise<Profile | undefined> {
    if (name === undefined || this.settings.isOfflineOnly) return undefined;
    const setting = envVariableName(api === "rerank" ? "rerankModel" : "embeddingModel");
    const described = resolveModel(this.settings, { model: name });
    if (described.provider !== "openai")
      throw new AwfError(
        "bad_setting",
        `${setting} names ${name}, which has no OpenAI-compatible endpoint. Set AWF_BASE_URL, or name a profile.`,
      );
    const requestTimeout = Math.min(described.requestTimeout ?? Infinity, SEARCH_TIMEOUT);
    const settingName: Profile["settingName"] = (key) =>
      key === "model" ? setting : described.settingName(key);
    return this.#cached([api, name], async () => {
      const { searchModel } = await import("./providers/search-models.js");
      const adjusted = { ...described, requestTimeout, settingName, stream: false };
      return this.#build({ described: adjusted, serverInfo: {}, badLimits: [] }, searchModel(api, described));
    });
  }

  /** Call this when prices change. Active runs then continue with the new prices. */
  clearCache(): void {
    this.#cache.clear();
    this.revision++;
  }

  #cached(inputs: unknown[], build: () => Promise<Profile>): Promise<Profile> {
    const key = JSON.stringify(inputs);
    const profile = this.#cache.get(key) ?? build();
    this.#cache.set(key, profile);
    return profile;
  }

  /** Collects what the server reports about a model, and the output limits that have failed before. */
  async #inspect(
    described: ResolvedModel,
    depth: LookupDepth,
    signal = new AbortController().signal,
  ): Promise<KnownModel> {
    const { provider, baseUrl, model, apiKey, usesDefaultEndpoint } = described;
    const hasEndpoint =
      (provider === "openai" || provider === "anthropic") && !(this.injected.chat && usesDefaultEndpoint);
    if (!hasEndpoint || depth === "settings") return { described, serverInfo: {}, badLimits: [] };
    const { origin, pathname } = openAiBaseUrl(baseUrl);
    const url = provider === "openai" ? `${origin}${pathname}` : anthropicBaseUrl(baseUrl);
    const base = provider === "openai" ? url : `${url}/v1`;
    const inquiry = { base, model, apiKey, mayLoad: depth === "load" };
    const serverInfo = (await isKnownProvider(url))
      ? {}
      : await untilAborted(this.endpoints.serverInfo(inquiry), signal).catch(() => ({}));
    const quirks = await this.endpoints.quirksOf({ provider, url, name: model });
    const badLimits = (["short_limit", "long_limit"] as const).filter((quirk) => quirks.has(quirk));
    return { described, serverInfo, badLimits };
  }

  async #model(described: ResolvedModel): Promise<Model> {
    const { chat, host } = this.injected;
    if (chat && described.usesDefaultEndpoint)
      return (await import("./providers/langchain.js")).langChainModel(chat);
    return host && described.provider === "host"
      ? host(described)
      : MODEL_LOADERS[described.provider](described);
  }

  async #build({ described, serverInfo, badLimits }: KnownModel, given?: Model): Promise<Profile> {
    const temperature = described.temperature ?? serverInfo.temperature;
    const model = given ?? (await this.#model({ ...described, temperature }));
    const { contextTokens: listed, inTier, ...listing } = await this.prices.lookUp(model, serverInfo.isLocal);
    const limits = modelLimitsOf(model, described, { serverInfo, listed, badLimits });
    const disabled: Quirk[] = described.images === false ? ["images"] : [];
    const ratesOf = ({ cost, price }: Pricing): Profile["rates"] => ({
      lowest: rateAt((inputTokens, outputTokens) => cost({ inputTokens, outputTokens }), 1000),
      highest: rateAt(price, limits.window.tokens),
    });
    const inBatch = inTier("batch");
    const flexCost =
      described.serviceTier && described.provider === "openai" ? inTier("flex").cost : undefined;
    return {
      ...pick(described, COPIED_SETTINGS),
      ...limits,
      ...listing,
      model,
      serverInfo,
      apiKey: described.apiKey,
      settingName: described.settingName,
      requestTimeout: described.requestTimeout ?? (flexCost ? FLEX_TIMEOUT : MODEL_DEFAULTS.requestTimeout),
      lacks: [...(model.lacks ?? []), ...(serverInfo.lacks ?? []), ...disabled],
      // A server may ignore the request for the flex tier, so reservations and ceilings stay at the standard price.
      rates: ratesOf({ cost: flexCost ?? listing.cost, price: listing.price }),
      flexCost,
      inBatch: { ...inBatch, rates: ratesOf(inBatch) },
      fallbacks: [],
    };
  }
}
