import type { Caps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import type { ModelLimits } from "./limits.js";
import type { Model } from "./model.js";
import type { PriceListing, TokenRate } from "./prices/prices.js";
import type { Quirk } from "./quirks.js";
import type { ResolvedModel } from "./resolve-model.js";
import { type ServerInfo, unlistedModelHint } from "./server-info.js";

/** The settings that a profile takes over unchanged. */
export const COPIED_SETTINGS = ["api", "temperature", "effort", "stream", "images", "contextTokens"] as const;
type CopiedSettings = Pick<ResolvedModel, (typeof COPIED_SETTINGS)[number] | "settingName">;

/** A model with its settings, limits and prices. */
export interface Profile extends CopiedSettings, ModelLimits, Omit<PriceListing, "contextTokens" | "inTier"> {
  model: Model;
  /** Each key at an endpoint has its own circuit breaker. The key is also redacted from replies and errors. */
  apiKey: string | undefined;
  serverInfo: ServerInfo;
  lacks: Quirk[];
  /** The price per token for a short prompt, and the highest price for a prompt that fills the window. */
  rates: { lowest: TokenRate; highest: TokenRate };
  /** What takes the place of these prices for a request in a batch. */
  inBatch: Pick<Profile, "cost" | "price" | "rates">;
  /** Set where `cost` is that of a batch. */
  directCost?: Profile["cost"];
  /** The cost of a reply that says it was served in the flex tier. Set if the requests ask for that tier. */
  flexCost?: Profile["cost"];
  requestTimeout: number;
  /** The models that answer if this one cannot, in order. */
  fallbacks: Profile[];
}

/** The model as it answers in a batch, where no fallback stands behind it. */
export function atBatchPrice(profile: Profile): Profile {
  return { ...profile, ...profile.inBatch, directCost: profile.cost, fallbacks: [] };
}

/** Whether the model ignores the output limit of a request. */
export function hasFixedLimit({ model }: Profile): boolean {
  return model.fixedLimit !== undefined || model.unbounded !== undefined;
}

/** Throws if a cap cannot be enforced for this model or one of its fallbacks. */
export function checkCapsEnforceable({ model, price, serverInfo, fallbacks }: Profile, caps: Caps): void {
  if ((caps.maxTokens ?? caps.maxUsd) !== undefined && model.unbounded) {
    throw new AwfError(
      "bad_input",
      `A token or dollar cap cannot be enforced, because the model "${model.name}" ${model.unbounded}.`,
    );
  }
  if (caps.maxUsd !== undefined && price(1, 1) === null) {
    // A local model counts as free only after its server has confirmed that it runs the model.
    const cause = serverInfo.isUnreachable
      ? `Check that the server at ${model.url} is up.`
      : unlistedModelHint(serverInfo, model.name);
    throw new AwfError(
      "bad_input",
      `A dollar cap cannot be enforced, because the model "${model.name}" has no known price. ` +
        `${cause ? `${cause} Otherwise, cap` : "Cap"} tokens instead, or set the model's price in dollars per million tokens: awf prices set ${model.name} --input X --output Y`,
      { cap: "maxUsd" },
    );
  }
  for (const fallback of fallbacks) checkCapsEnforceable(fallback, caps);
}
