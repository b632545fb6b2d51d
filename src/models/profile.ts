import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { Caps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import {
  type Choice,
  type Described,
  describeModel,
  type ModelSettings,
  type Provider,
  variableOf,
} from "./connections.js";
import type { Connection, Model } from "./model.js";
import { promptRoom } from "./model.js";
import { offlineModel } from "./offline.js";
import { type Listing, type Prices, type Rate, rateAt } from "./prices.js";
import type { Quirk } from "./quirks.js";

export type { Choice };

/** A model, with what awf needs to know to spend on it. */
export interface Profile
  extends Pick<Described, "temperature" | "effort" | "stream" | "images" | "settingName">,
    Omit<Listing, "contextTokens"> {
  model: Model;
  /** Tells its circuit breaker from that of another account at the same endpoint. */
  key: string | undefined;

  lacks: Quirk[];
  /** The dollars for a token in a short prompt, and the most for one in the longest. */
  rates: { lowest: Rate; highest: Rate };
  outputLimit: number;
  requestTimeout: number;
  window: { tokens: number; isAssumed: boolean };
  /** The bytes of prompt that are sure to fit beside a reply. */
  room: number;
  /** The models that answer if this one cannot, in order. */
  fallbacks: Profile[];
}

export const MODEL_DEFAULTS = { maxOutputTokens: 4096, contextTokens: 16_384, requestTimeout: 600 };

/** Larger prompts reserve much of a cap at once, and a change to one item repays for all of one. */
const MAX_ROOM = 100_000;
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
  openai: async (connection) => (await import("./openai.js")).openAiModel(connection),
  anthropic: async (connection) => (await import("./anthropic.js")).anthropicModel(connection),
  "claude-cli": async (connection) => (await import("./claude-cli.js")).claudeCliModel(connection),
};

/** The model of an MCP client's host. */
export type HostModel = (connection: Connection) => Model;

/** The models of one runtime, each loaded once. */
export class Profiles {
  readonly #loaded = new Map<string, Promise<Profile>>();

  constructor(
    private readonly settings: ModelSettings,
    private readonly prices: Prices,
    /** Models that no setting can describe. */
    private readonly lent: { chat?: BaseChatModel; host?: HostModel },
  ) {}

  for({ model, effort, endpoint }: Choice): Promise<Profile> {
    const key = JSON.stringify([model, effort, endpoint]);
    const profile = this.#loaded.get(key) ?? this.#withFallbacks({ model, effort, endpoint });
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
      import("./search-models.js").then(({ searchModel }) =>
        this.#load({ ...described, requestTimeout, settingName, stream: false }, searchModel(api, described)),
      );
    this.#loaded.set(key, profile);
    return profile;
  }

  /** For when prices have changed. A run under way goes on with the new ones. */
  forget(): void {
    this.#loaded.clear();
  }

  async #withFallbacks(choice: Choice): Promise<Profile> {
    const first = describeModel(this.settings, choice);
    const others = (first.provider === "offline" && !this.lent.chat ? [] : (first.fallbacks ?? []))
      .map((model) => describeModel(this.settings, { model, effort: choice.effort }))
      .filter(
        ({ model, baseUrl, apiKey }) =>
          model !== first.model || baseUrl !== first.baseUrl || apiKey !== first.apiKey,
      );
    return {
      ...(await this.#load(first)),
      fallbacks: await Promise.all(others.map((other) => this.#load(other))),
    };
  }

  async #model(described: Described): Promise<Model> {
    const { chat, host } = this.lent;
    if (chat && described.isUsual) return (await import("./langchain.js")).suppliedModel(chat);
    return host && described.provider === "host" ? host(described) : MODELS[described.provider](described);
  }

  async #load(described: Described, given?: Model): Promise<Profile> {
    const { apiKey, temperature, effort, stream, images, settingName } = described;
    const {
      maxOutputTokens = MODEL_DEFAULTS.maxOutputTokens,
      requestTimeout = MODEL_DEFAULTS.requestTimeout,
    } = described;
    const model = given ?? (await this.#model(described));
    const { contextTokens: listed, ...listing } = await this.prices.lookUp(model);
    const known = described.contextTokens ?? listed;
    const tokens = known ?? MODEL_DEFAULTS.contextTokens;
    const outputLimit = model.fixedLimit ?? maxOutputTokens;
    return {
      model,
      key: apiKey,
      temperature,
      effort,
      stream,
      images,
      outputLimit,
      requestTimeout,
      ...listing,
      settingName,
      lacks: [...(model.lacks ?? []), ...(images === false ? (["images"] as const) : [])],
      rates: {
        lowest: rateAt((inputTokens, outputTokens) => listing.cost({ inputTokens, outputTokens }), 1000),
        highest: rateAt(listing.price, tokens),
      },
      window: { tokens, isAssumed: known === undefined },
      room: Math.min(MAX_ROOM, promptRoom(tokens, outputLimit)),
      fallbacks: [],
    };
  }
}

/** Refuses a cap that this model, or one of its fallbacks, could pass. */
export function checkCaps({ model, price, fallbacks }: Profile, caps: Caps): void {
  if ((caps.maxTokens ?? caps.maxUsd) !== undefined && model.unbounded) {
    throw new AwfError(
      "bad_input",
      `A token or dollar cap cannot be held, because the model "${model.name}" ${model.unbounded}.`,
    );
  }
  if (caps.maxUsd !== undefined && price(1, 1) === null) {
    throw new AwfError(
      "bad_input",
      `A dollar cap cannot be held, because the model "${model.name}" has no known price. ` +
        `Cap tokens instead, or give it one in dollars for a million tokens: awf prices set ${model.name} --input X --output Y`,
    );
  }
  for (const fallback of fallbacks) checkCaps(fallback, caps);
}
