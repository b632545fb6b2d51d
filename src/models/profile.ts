import type { Caps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { type ModelLimits } from "./limits.js";
import type { Model } from "./model.js";
import { type PriceListing, type TokenRate } from "./prices/prices.js";
import type { Quirk } from "./quirks.js";
import { type ResolvedModel } from "./resolve-model.js";
import { type ServerInfo, unlistedModelHint } from "./server-info.js";

/** A model, with what awf needs to know to spend on it. */
export interface Profile
  extends Pick<
      ResolvedModel,
      "api" | "temperature" | "effort" | "stream" | "images" | "contextTokens" | "settingName"
    >,
    ModelLimits,
    Omit<PriceListing, "contextTokens"> {
  model: Model;
  /** Tells its circuit breaker from that of another account at the same endpoint. */
  apiKey: string | undefined;
  /** What its server says of it. */
  serverInfo: ServerInfo;
  lacks: Quirk[];
  /** The dollars for a token in a short prompt, and the most for one in the longest. */
  rates: { lowest: TokenRate; highest: TokenRate };
  requestTimeout: number;
  /** The models that answer if this one cannot, in order. */
  fallbacks: Profile[];
}

/** Refuses a cap that this model, or one of its fallbacks, could pass. */
export function checkCapsEnforceable({ model, price, serverInfo, fallbacks }: Profile, caps: Caps): void {
  if ((caps.maxTokens ?? caps.maxUsd) !== undefined && model.unbounded) {
    throw new AwfError(
      "bad_input",
      `A token or dollar cap cannot be held, because the model "${model.name}" ${model.unbounded}.`,
    );
  }
  if (caps.maxUsd !== undefined && price(1, 1) === null) {
    // A local model is free only once its server has said that it runs it.
    const cause = serverInfo.isUnreachable
      ? `Check that the server at ${model.url} is up.`
      : unlistedModelHint(serverInfo, model.name);
    throw new AwfError(
      "bad_input",
      `A dollar cap cannot be held, because the model "${model.name}" has no known price. ` +
        `${cause ? `${cause} Otherwise, cap` : "Cap"} tokens instead, or give it one in dollars for a million tokens: awf prices set ${model.name} --input X --output Y`,
      { cap: "maxUsd" },
    );
  }
  for (const fallback of fallbacks) checkCapsEnforceable(fallback, caps);
}
