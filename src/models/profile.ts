import type { Caps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { type Described } from "./connections.js";
import { type Limits } from "./limits.js";
import type { Model } from "./model.js";
import { type Listing, type Rate } from "./prices/prices.js";
import type { Quirk } from "./quirks.js";
import { notListed, type Served } from "./servers.js";

/** A model, with what awf needs to know to spend on it. */
export interface Profile
  extends Pick<
      Described,
      "api" | "temperature" | "effort" | "stream" | "images" | "contextTokens" | "settingName"
    >,
    Limits,
    Omit<Listing, "contextTokens"> {
  model: Model;
  /** Tells its circuit breaker from that of another account at the same endpoint. */
  key: string | undefined;
  /** What its server says of it. */
  served: Served;
  lacks: Quirk[];
  /** The dollars for a token in a short prompt, and the most for one in the longest. */
  rates: { lowest: Rate; highest: Rate };
  requestTimeout: number;
  /** The models that answer if this one cannot, in order. */
  fallbacks: Profile[];
}

/** Refuses a cap that this model, or one of its fallbacks, could pass. */
export function checkCaps({ model, price, served, fallbacks }: Profile, caps: Caps): void {
  if ((caps.maxTokens ?? caps.maxUsd) !== undefined && model.unbounded) {
    throw new AwfError(
      "bad_input",
      `A token or dollar cap cannot be held, because the model "${model.name}" ${model.unbounded}.`,
    );
  }
  if (caps.maxUsd !== undefined && price(1, 1) === null) {
    // A local model is free only once its server has said that it runs it.
    const cause = served.isUnreachable
      ? `Check that the server at ${model.url} is up.`
      : notListed(served, model.name);
    throw new AwfError(
      "bad_input",
      `A dollar cap cannot be held, because the model "${model.name}" has no known price. ` +
        `${cause ? `${cause} Otherwise, cap` : "Cap"} tokens instead, or give it one in dollars for a million tokens: awf prices set ${model.name} --input X --output Y`,
      { cap: "maxUsd" },
    );
  }
  for (const fallback of fallbacks) checkCaps(fallback, caps);
}
