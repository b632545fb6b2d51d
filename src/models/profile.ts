import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { Caps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import type { Agent } from "../spec/schema.js";
import type { Price } from "../store/ledger.js";
import { suppliedModel } from "./langchain.js";
import type { Model } from "./model.js";
import { offlineModel } from "./offline.js";
import type { Endpoint } from "./openai.js";
import { lookUp, type PriceOverrides, type Rate, rateAt } from "./prices.js";

export interface ModelSettings extends Endpoint {
  provider: "openai" | "offline";
  /** The user chose `offline`, so no agent's own endpoint is used either. */
  staysOffline: boolean;
  /** Where an agent's own key goes if it names no host. No untrusted folder has a say in it. */
  trustedBaseUrl: string | undefined;
  /** The value of an environment variable that an agent's file names. */
  variable(name: string): string | undefined;
  maxOutputTokens: number;
  contextTokens: number | undefined;
  prices: PriceOverrides;
}

/** What an agent or a call can change about the default model. */
export type Choice = Pick<Agent, "model" | "effort" | "endpoint">;

/** A model, with what awf needs to know to spend on it. */
export interface Profile {
  model: Model;
  price: Price;
  /** The dollars for a token in a short prompt, and in the longest. */
  rates: { lowest: Rate; highest: Rate };
  outputLimit: number;
  window: { tokens: number; isAssumed: boolean };
  /** The bytes of prompt that are sure to fit beside a reply. */
  room: number;
}

const DEFAULT_CONTEXT_TOKENS = 16_384;
/** Larger prompts reserve much of a cap at once, and a change to one item repays for all of one. */
const MAX_ROOM = 100_000;

const PROVIDERS: Record<ModelSettings["provider"], (endpoint: Endpoint) => Promise<Model>> = {
  offline: async () => offlineModel,
  openai: async (endpoint) => (await import("./openai.js")).openAiModel(endpoint),
};

/** The models of one runtime, each loaded once. */
export class Profiles {
  readonly #loaded = new Map<string, Promise<Profile>>();

  constructor(
    private readonly settings: ModelSettings,
    private readonly chat: BaseChatModel | undefined,
  ) {}

  for({ model, effort, endpoint }: Choice): Promise<Profile> {
    const key = JSON.stringify([model, effort, endpoint]);
    const profile = this.#loaded.get(key) ?? this.#load({ model, effort, endpoint });
    this.#loaded.set(key, profile);
    return profile;
  }

  async #load(choice: Choice): Promise<Profile> {
    const { settings } = this;
    const model = await this.#model(choice);
    const { price, contextTokens: listed } = await lookUp(model, settings.prices);
    // The setting describes the default model, so another's own window comes first.
    const isDefault = (choice.model ?? settings.model) === settings.model;
    const known = isDefault ? (settings.contextTokens ?? listed) : (listed ?? settings.contextTokens);
    const tokens = known ?? DEFAULT_CONTEXT_TOKENS;
    const { fixedLimit = Infinity } = model;
    const outputLimit = Number.isFinite(fixedLimit) ? fixedLimit : settings.maxOutputTokens;
    return {
      model,
      price,
      rates: { lowest: rateAt(price, 1000), highest: rateAt(price, tokens) },
      outputLimit,
      window: { tokens, isAssumed: known === undefined },
      room: Math.min(MAX_ROOM, tokens - Math.min(outputLimit, Math.floor(tokens / 2))),
    };
  }

  async #model({ model = this.settings.model, effort, endpoint }: Choice): Promise<Model> {
    const { settings, chat } = this;
    if (!endpoint || settings.staysOffline) {
      return chat ? suppliedModel(chat) : PROVIDERS[settings.provider]({ ...settings, model, effort });
    }
    const { baseUrl = settings.trustedBaseUrl, keyEnv } = endpoint;
    if (!baseUrl)
      throw new AwfError("bad_setting", `An agent has the key ${keyEnv}, but no endpoint. Give it api_base.`);
    // The default key goes to the default endpoint alone.
    const apiKey = keyEnv
      ? settings.variable(keyEnv)
      : baseUrl === settings.baseUrl
        ? settings.apiKey
        : undefined;
    if (keyEnv && !apiKey)
      throw new AwfError("bad_setting", `An agent takes its key from ${keyEnv}, which is not set.`);
    return PROVIDERS.openai({ baseUrl, apiKey, model, effort });
  }
}

/** Refuses a cap that this model could pass. */
export function checkCaps({ model, price }: Profile, { maxTokens, maxUsd }: Caps): void {
  if (maxUsd !== undefined && price(1, 1) === null) {
    throw new AwfError(
      "bad_input",
      `A dollar cap cannot be held, because the model "${model.name}" has no known price. ` +
        "Give it one under prices in the data folder's config.yaml (~/.awf by default), or cap tokens instead.",
    );
  }
  if ((maxTokens ?? maxUsd) !== undefined && model.fixedLimit === Infinity) {
    throw new AwfError(
      "bad_input",
      `A token or dollar cap cannot be held, because the model "${model.name}" has no output limit. ` +
        "Build it with maxTokens.",
    );
  }
}
