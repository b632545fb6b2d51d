/** A reply as the journal stores it, with everything that a resumed run needs to treat it the same way. */

import { hashOf } from "../../files/hash.js";
import { extend } from "../../spec/objects.js";
import type { ActResult } from "../../spec/run/probe.js";
import type { Tokens } from "../../spec/run/result.js";
import type { Settlement } from "../../store/runs/ledger.js";
import { type ModelReply, type ModelRequest, maxPromptTokens } from "../model.js";
import type { Profile } from "../profile.js";
import { prefixHash } from "../providers/shared/saved-reasoning.js";
import { keyToRedact, redactKey } from "../redact-key.js";
import { detectTruncation } from "../truncation.js";
import type { ErrorHints } from "./failures.js";
import { normalizeReply } from "./normalize-reply.js";

/** Even an empty reply uses a few tokens to end the turn. */
const EMPTY_REPLY_TOKENS = 8;

export interface StoredReply extends ModelReply {
  model: string;
  /** The output limit of the request. */
  limit: number;
  /** What lowered that limit, if anything did. The first release stored `true` for a cap. */
  lowered: boolean | "cap" | "account";
  /** The prompt tokens that the model accepts while leaving room for a reply. */
  room: number;
  /** The model's context window, if known. */
  window?: number;
  /** An error message for the user, set if the server dropped part of the prompt. */
  promptCut?: string;
  /** The model generated tokens, but the reply is empty. Ollama drops a tool call that it cannot parse. */
  isSwallowed?: boolean;
  /** Its cost outside a batch, and how long a direct request took. They stay with a reply that is reused. */
  usd?: number | null;
  ms?: number;
  /** A hash of the settings that shaped it and are no part of its request's hash. The first release stored none. */
  settings?: string;
}

function settingsHashOf({ model, temperature, effort }: Profile): string {
  return hashOf(JSON.stringify([URL.parse(model.url ?? "")?.hostname, temperature, effort])).slice(0, 6);
}

/** Whether another run's reply came from this model, with these settings. */
export function isReplyOf(
  profile: Profile,
  { model, settings }: Pick<StoredReply, "model" | "settings">,
): boolean {
  return model === profile.model.name && (settings === undefined || settings === settingsHashOf(profile));
}

export function toStoredReply(
  answer: ModelReply,
  profile: Profile,
  {
    request,
    adapted,
    limit,
    lowered,
    ms,
  }: Pick<StoredReply, "limit" | "lowered" | "ms"> & Record<"request" | "adapted", ModelRequest>,
): StoredReply {
  const { model, window, promptTokens, apiKey } = profile;
  const reply = redactKey(normalizeReply(answer, request), keyToRedact(apiKey));
  const directCost = (reply.isFlex && profile.flexCost) || (profile.directCost ?? profile.cost);
  return extend(reply, {
    echo: reply.echo && { ...reply.echo, prefix: prefixHash(adapted) },
    model: model.name,
    limit,
    lowered,
    usd: directCost(reply.tokens ?? { inputTokens: maxPromptTokens(adapted), outputTokens: limit }),
    ms,
    settings: settingsHashOf(profile),
    room: promptTokens,
    window: window.source === "assumed" ? undefined : window.tokens,
    isSwallowed: isSwallowed(reply) || undefined,
    // A truncated reply is not used anyway, and a resumed run with a higher limit requests it again.
    promptCut: reply.cutOff ? undefined : detectTruncation(profile, adapted, reply.tokens),
  });
}

function isSwallowed({ text, toolCalls, tokens }: ModelReply): boolean {
  return text === "" && toolCalls.length === 0 && (tokens?.outputTokens ?? 0) > EMPTY_REPLY_TOKENS;
}

/** Throws if the server reported success for a reply that is incomplete or violates the request. */
export function checkReply({ model, serverInfo }: Profile, request: ModelRequest, reply: ModelReply): void {
  // Ollama aborts a model that repeats one token, and returns the partial text without token counts.
  if (serverInfo.server === "Ollama" && !reply.tokens)
    throw new Error("it gave up on a model that repeated itself");
  if (!model.url || request.mayCall || request.tools.length === 0 || reply.toolCalls.length === 0) return;
  // The server ignored `tool_choice`, so the request will be retried without tools.
  const hints: ErrorHints = { quirk: "tool_choice", hadBegun: true };
  throw Object.assign(new Error("it called a tool in a turn that allows none"), hints);
}

/** A reply without token counts is charged the maximum, because its text does not show reasoning tokens. */
export function billedTokens({ tokens, limit }: StoredReply, promptBytes: number): Tokens {
  return tokens ?? { inputTokens: promptBytes, outputTokens: limit };
}

type Charge = Extract<Settlement, Tokens>;

/** What the ledger charges for a reply. */
export function settlementOf(reply: StoredReply, { cost, flexCost }: Profile, adapted: ModelRequest): Charge {
  const tokens = reply.tokens ?? billedTokens(reply, maxPromptTokens(adapted));
  const usd = reply.isFlex && flexCost ? flexCost(tokens) : cost(tokens);
  return { state: reply.tokens ? "settled" : "estimated", usd, ...tokens };
}

/** What logs and traces are told of a reply. */
export function actResultOf(
  { text, toolCalls, cutOff }: StoredReply,
  { state: _, usd, ...tokens }: Charge,
): ActResult {
  const ending = toolCalls.length > 0 ? "tool_call" : "stop";
  return { tokens, usd, result: { text, toolCalls }, outcome: cutOff ? "length" : ending };
}
