import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { untilAborted } from "../spec/async.js";
import { AwfError } from "../spec/errors.js";
import { anthropicBaseUrl, openAiBaseUrl } from "./base-url.js";
import { Endpoints } from "./gateway/endpoints.js";
import { MODEL_DEFAULTS, modelLimitsOf } from "./limits.js";
import type { Model, ModelConnection } from "./model.js";
import { isKnownProvider, Prices, rateAt } from "./prices/prices.js";
import type { Profile } from "./profile.js";
import { offlineModel } from "./providers/offline/model.js";
import type { Quirk } from "./quirks.js";
import type { ModelChoice, ModelSettings, Provider, ResolvedModel } from "./resolve-model.js";
import { envVariableName, resolveModel } from "./resolve-model.js";
import type { ServerInfo } from "./server-info.js";

/**
 * How far to go to learn about a model: to the `settings` alone, to its `server`, or as far as having the server `load`
 * it. Only the last is sure to give the window that a run will have.
 */
export type LookupDepth = "settings" | "server" | "load";

interface KnownModel {
  described: ResolvedModel;
  serverInfo: ServerInfo;
  /** The output limits that earlier requests have shown not to work. */
  badLimits: Quirk[];
}

/** A search can do without its models, and so does not wait long for them. */
const SEARCH_TIMEOUT = 60;

const MODELS: Record<Provider, (connection: ModelConnection) => Promise<Model>> = {
  offline: async () => offlineModel,
  host: () =>
    Promise.reject(
      new AwfError(
        "bad_setting",
        "The provider host is the model of an MCP client that offers sampling, and there is none here.",
      ),
    ),
  openai: async (connection) => (await import("./providers/openai/model.js")).openAiModel(connection),
  anthropic: async (connection) => (await import("./providers/anthropic.js")).anthropicModel(connection),
  "claude-cli": async (connection) => (await import("./providers/claude-cli.js")).claudeCliModel(connection),
};

/** The model of an MCP client's host. */
export type HostModel = (connection: ModelConnection) => Model;

/** The models of one runtime. Each is set up once, and again if its server then says something else of it. */
export class Profiles {
  readonly #loaded = new Map<string, Promise<Profile>>();
  /** How often prices have changed. Whoever keeps a profile must then ask for it again. */
  revision = 0;

  constructor(
    private readonly settings: ModelSettings,
    private readonly prices: Prices,
    private readonly endpoints: Endpoints,
    /** Models that no setting can describe. */
    private readonly lent: { chat?: BaseChatModel; host?: HostModel },
  ) {}

  /** The same profiles for one MCP client, whose host's model is the default where no endpoint is set. */
  withHost(host: HostModel): Profiles {
    const { defaultModel, isOfflineOnly } = this.settings;
    const provider = defaultModel.provider === "offline" && !isOfflineOnly ? "host" : defaultModel.provider;
    return new Profiles(
      { ...this.settings, defaultModel: { ...defaultModel, provider } },
      this.prices,
      this.endpoints,
      {
        host,
      },
    );
  }

  /** The same profiles for a test of each model alone, in which no fallback may answer. */
  withoutFallbacks(): Profiles {
    const alone = <T>(model: T): T => ({ ...model, fallbacks: [] });
    const profiles = Object.entries(this.settings.profiles).map(([name, model]) => [name, alone(model)]);
    const settings = {
      ...this.settings,
      defaultModel: alone(this.settings.defaultModel),
      profiles: Object.fromEntries(profiles),
    };
    return new Profiles(settings, this.prices, this.endpoints, this.lent);
  }

  /** Once the signal has fired, it no longer waits for a server. */
  async for(
    { model, effort, endpoint }: ModelChoice,
    depth: LookupDepth = "load",
    signal?: AbortSignal,
  ): Promise<Profile> {
    const first = resolveModel(this.settings, { model, effort, endpoint });
    const others = (first.provider === "offline" && !this.lent.chat ? [] : (first.fallbacks ?? []))
      .map((name) => resolveModel(this.settings, { model: name, effort }))
      .filter((other) => (["model", "baseUrl", "apiKey"] as const).some((key) => other[key] !== first[key]));
    // Loading a fallback could push the first model out of its server's memory.
    const chain = await Promise.all([
      this.#learn(first, depth, signal),
      ...others.map((other) => this.#learn(other, depth === "load" ? "server" : depth, signal)),
    ]);
    const key = JSON.stringify([
      model,
      effort,
      endpoint,
      chain.map(({ serverInfo, badLimits }) => [serverInfo, badLimits]),
    ]);
    const profile =
      this.#loaded.get(key) ??
      Promise.all(chain.map((learnt) => this.#load(learnt))).then(([own, ...fallbacks]) => ({
        ...(own as Profile),
        fallbacks,
      }));
    this.#loaded.set(key, profile);
    return profile;
  }

  /** An embedding or a reranking model, by its name at the user's endpoint or by a profile's. Nothing while offline. */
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
    const key = JSON.stringify([api, name]);
    const profile =
      this.#loaded.get(key) ??
      import("./providers/search-models.js").then(({ searchModel }) =>
        this.#load(
          {
            described: { ...described, requestTimeout, settingName, stream: false },
            serverInfo: {},
            badLimits: [],
          },
          searchModel(api, described),
        ),
      );
    this.#loaded.set(key, profile);
    return profile;
  }

  /** For when prices have changed. A run under way goes on with the new ones. */
  clearCache(): void {
    this.#loaded.clear();
    this.revision++;
  }

  /** What a model's server says of it, and what earlier requests have shown. */
  async #learn(
    described: ResolvedModel,
    depth: LookupDepth,
    signal = new AbortController().signal,
  ): Promise<KnownModel> {
    const { provider, baseUrl, model, apiKey, usesDefaultEndpoint } = described;
    const hasEndpoint =
      (provider === "openai" || provider === "anthropic") && !(this.lent.chat && usesDefaultEndpoint);
    if (!hasEndpoint || depth === "settings") return { described, serverInfo: {}, badLimits: [] };
    const { origin, pathname } = openAiBaseUrl(baseUrl);
    const url = provider === "openai" ? `${origin}${pathname}` : anthropicBaseUrl(baseUrl);
    const inquiry = {
      base: provider === "openai" ? url : `${url}/v1`,
      model,
      apiKey,
      mayLoad: depth === "load",
    };
    const serverInfo = (await isKnownProvider(url))
      ? {}
      : await untilAborted(this.endpoints.serverInfo(inquiry), signal).catch(() => ({}));
    const quirks = await this.endpoints.quirksOf({ provider, url, name: model });
    return {
      described,
      serverInfo,
      badLimits: (["short_limit", "long_limit"] as const).filter((quirk) => quirks.has(quirk)),
    };
  }

  async #model(described: ResolvedModel): Promise<Model> {
    const { chat, host } = this.lent;
    if (chat && described.usesDefaultEndpoint)
      return (await import("./providers/langchain.js")).langChainModel(chat);
    return host && described.provider === "host" ? host(described) : MODELS[described.provider](described);
  }

  async #load({ described, serverInfo, badLimits }: KnownModel, given?: Model): Promise<Profile> {
    const { apiKey, api, temperature, effort, stream, images, contextTokens, settingName } = described;
    const model =
      given ?? (await this.#model({ ...described, temperature: temperature ?? serverInfo.temperature }));
    const { contextTokens: listed, ...listing } = await this.prices.lookUp(model, serverInfo.isLocal);
    const limits = modelLimitsOf(model, described, { serverInfo, listed, badLimits });
    return {
      model,
      apiKey,
      serverInfo,
      api,
      temperature,
      effort,
      stream,
      images,
      contextTokens,
      requestTimeout: described.requestTimeout ?? MODEL_DEFAULTS.requestTimeout,
      ...limits,
      ...listing,
      settingName,
      lacks: [
        ...(model.lacks ?? []),
        ...(serverInfo.lacks ?? []),
        ...(images === false ? (["images"] as const) : []),
      ],
      rates: {
        lowest: rateAt((inputTokens, outputTokens) => listing.cost({ inputTokens, outputTokens }), 1000),
        highest: rateAt(listing.price, limits.window.tokens),
      },
      fallbacks: [],
    };
  }
}
