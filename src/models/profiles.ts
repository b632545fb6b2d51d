import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { untilAborted } from "../spec/async.js";
import { AwfError } from "../spec/errors.js";
import { anthropicBaseOf, baseOf } from "./addresses.js";
import type { Choice, Described, ModelSettings, Provider } from "./connections.js";
import { describeModel, variableOf } from "./connections.js";
import { Traffic } from "./gateway/traffic.js";
import { limitsOf, MODEL_DEFAULTS } from "./limits.js";
import type { Connection, Model } from "./model.js";
import { isKnownProvider, Prices, rateAt } from "./prices/prices.js";
import type { Profile } from "./profile.js";
import { offlineModel } from "./providers/offline/model.js";
import type { Quirk } from "./quirks.js";
import type { Served } from "./servers.js";

/**
 * How far to go to learn about a model: to the `settings` alone, to its `server`, or as far as having the server `load`
 * it. Only the last is sure to give the window that a run will have.
 */
export type Depth = "settings" | "server" | "load";

interface Learnt {
  described: Described;
  served: Served;
  /** The output limits that earlier requests have shown not to work. */
  badLimits: Quirk[];
}

/** A search can do without its models, and so does not wait long for them. */
const SEARCH_TIMEOUT = 60;

const MODELS: Record<Provider, (connection: Connection) => Promise<Model>> = {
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
export type HostModel = (connection: Connection) => Model;

/** The models of one runtime. Each is set up once, and again if its server then says something else of it. */
export class Profiles {
  readonly #loaded = new Map<string, Promise<Profile>>();
  /** How often prices have changed. Whoever keeps a profile must then ask for it again. */
  revision = 0;

  constructor(
    private readonly settings: ModelSettings,
    private readonly prices: Prices,
    private readonly traffic: Traffic,
    /** Models that no setting can describe. */
    private readonly lent: { chat?: BaseChatModel; host?: HostModel },
  ) {}

  /** The same profiles for one MCP client, whose host's model is the default where no endpoint is set. */
  withHost(host: HostModel): Profiles {
    const { usual, staysOffline } = this.settings;
    const provider = usual.provider === "offline" && !staysOffline ? "host" : usual.provider;
    return new Profiles({ ...this.settings, usual: { ...usual, provider } }, this.prices, this.traffic, {
      host,
    });
  }

  /** The same profiles for a test of each model alone, in which no fallback may answer. */
  withoutFallbacks(): Profiles {
    const alone = <T>(model: T): T => ({ ...model, fallbacks: [] });
    const profiles = Object.entries(this.settings.profiles).map(([name, model]) => [name, alone(model)]);
    const settings = {
      ...this.settings,
      usual: alone(this.settings.usual),
      profiles: Object.fromEntries(profiles),
    };
    return new Profiles(settings, this.prices, this.traffic, this.lent);
  }

  /** Once the signal has fired, it no longer waits for a server. */
  async for(
    { model, effort, endpoint }: Choice,
    depth: Depth = "load",
    signal?: AbortSignal,
  ): Promise<Profile> {
    const first = describeModel(this.settings, { model, effort, endpoint });
    const others = (first.provider === "offline" && !this.lent.chat ? [] : (first.fallbacks ?? []))
      .map((name) => describeModel(this.settings, { model: name, effort }))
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
      chain.map(({ served, badLimits }) => [served, badLimits]),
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
    if (name === undefined || this.settings.staysOffline) return undefined;
    const setting = variableOf(api === "rerank" ? "rerankModel" : "embeddingModel");
    const described = describeModel(this.settings, { model: name });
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
            served: {},
            badLimits: [],
          },
          searchModel(api, described),
        ),
      );
    this.#loaded.set(key, profile);
    return profile;
  }

  /** For when prices have changed. A run under way goes on with the new ones. */
  forget(): void {
    this.#loaded.clear();
    this.revision++;
  }

  /** What a model's server says of it, and what earlier requests have shown. */
  async #learn(described: Described, depth: Depth, signal = new AbortController().signal): Promise<Learnt> {
    const { provider, baseUrl, model, apiKey, isUsual } = described;
    const hasEndpoint = (provider === "openai" || provider === "anthropic") && !(this.lent.chat && isUsual);
    if (!hasEndpoint || depth === "settings") return { described, served: {}, badLimits: [] };
    const { origin, pathname } = baseOf(baseUrl);
    const url = provider === "openai" ? `${origin}${pathname}` : anthropicBaseOf(baseUrl);
    const inquiry = {
      base: provider === "openai" ? url : `${url}/v1`,
      model,
      apiKey,
      mayLoad: depth === "load",
    };
    const served = (await isKnownProvider(url))
      ? {}
      : await untilAborted(this.traffic.servedBy(inquiry), signal).catch(() => ({}));
    const quirks = await this.traffic.quirksOf({ provider, url, name: model });
    return {
      described,
      served,
      badLimits: (["short_limit", "long_limit"] as const).filter((quirk) => quirks.has(quirk)),
    };
  }

  async #model(described: Described): Promise<Model> {
    const { chat, host } = this.lent;
    if (chat && described.isUsual) return (await import("./providers/langchain.js")).suppliedModel(chat);
    return host && described.provider === "host" ? host(described) : MODELS[described.provider](described);
  }

  async #load({ described, served, badLimits }: Learnt, given?: Model): Promise<Profile> {
    const { apiKey, api, temperature, effort, stream, images, contextTokens, settingName } = described;
    const model =
      given ?? (await this.#model({ ...described, temperature: temperature ?? served.temperature }));
    const { contextTokens: listed, ...listing } = await this.prices.lookUp(model, served.isLocal);
    const limits = limitsOf(model, described, { served, listed, badLimits });
    return {
      model,
      key: apiKey,
      served,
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
        ...(served.lacks ?? []),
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
