import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { Caps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import type { Price } from "../store/ledger.js";
import { suppliedModel } from "./langchain.js";
import type { Model } from "./model.js";
import { offlineModel } from "./offline.js";
import type { Endpoint } from "./openai.js";
import { lookUp, type PriceOverrides } from "./prices.js";

export interface ModelSettings extends Endpoint {
  provider: "openai" | "offline";
  maxOutputTokens: number;
  contextTokens: number | undefined;
  prices: PriceOverrides;
}

/** A model, with what awf needs to know to spend on it. */
export interface Profile {
  model: Model;
  price: Price;
  outputLimit: number;
  /** The bytes of prompt that are sure to fit beside a reply. */
  room: number;
}

const DEFAULT_CONTEXT_TOKENS = 16_384;
/** Larger prompts reserve much of a cap at once, and a change to one item repays for all of one. */
const MAX_ROOM = 100_000;

const PROVIDERS: Record<ModelSettings["provider"], (settings: ModelSettings) => Promise<Model>> = {
  offline: async () => offlineModel,
  openai: async (settings) => (await import("./openai.js")).openAiModel(settings),
};

export async function loadProfile(
  settings: ModelSettings,
  chat: BaseChatModel | undefined,
): Promise<Profile> {
  const model = chat ? suppliedModel(chat) : await PROVIDERS[settings.provider](settings);
  const { price, contextTokens: listed } = await lookUp(model, settings.prices);
  const context = settings.contextTokens ?? listed ?? DEFAULT_CONTEXT_TOKENS;
  const { fixedLimit = Infinity } = model;
  const outputLimit = Number.isFinite(fixedLimit) ? fixedLimit : settings.maxOutputTokens;
  const room = Math.min(MAX_ROOM, context - Math.min(outputLimit, Math.floor(context / 2)));
  return { model, price, outputLimit, room };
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
