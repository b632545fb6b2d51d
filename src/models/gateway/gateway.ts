import { hashOf } from "../../files/hash.js";
import { AwfError } from "../../spec/errors.js";
import { extend } from "../../spec/objects.js";
import type { CallOutcome, Journal, JournalCall } from "../../store/runs/journal.js";
import type { Gatherer } from "../batch/gatherer.js";
import { type ChatMessage, type ModelRequest, maxPromptTokens } from "../model.js";
import type { Profile } from "../profile.js";
import type { Profiles } from "../profile-loader.js";
import type { ModelChoice } from "../resolve-model.js";
import type { ModelCall } from "./attempt.js";
import { Dispatcher, type DispatcherDeps } from "./dispatch.js";
import { billedTokens, isReplyOf, type StoredReply } from "./stored-reply.js";

interface GatewayDeps extends DispatcherDeps {
  profiles: Profiles;
  /** The model for agents that do not choose one. */
  profile: Profile;
  /** The name of the model that the run was created with. The process that resumes it may have another. */
  originalModel: string;
  journal: Journal;
  /** Set if the run's requests go in batches. */
  gatherer?: Gatherer;
  /** Set where another model's answer would be mistaken for that of the model which was asked. */
  withoutFallbacks?: boolean;
  /** Answer only from the journal, and never call a model. */
  replay: boolean;
  /** Called with each request before the journal lookup. */
  peek?: (path: string, asked: { messages: ChatMessage[] }) => void;
}

export interface ModelCallOptions
  extends Pick<ModelCall, "agent" | "path" | "holdBack" | "streamsToObserver" | "listen"> {
  choice: ModelChoice;
  /** The names of the tools that go into the request's hash. See `Toolkit.known`. */
  knownTools: string[];
  /** The caller continues from a truncated reply, so a resumed run must get that same reply. */
  keepsCutOff?: boolean;
}

type FinalOutcome = Exclude<CallOutcome<StoredReply>, { state: "started" }>;

/** Handles every model request of a run. Returns the journaled reply if there is one, or calls a model. */
export class Gateway {
  /** Totals over this run's replies, including journaled ones. Used for estimates. */
  readonly totals = { calls: 0, promptBytes: 0, inputTokens: 0, outputTokens: 0 };
  readonly dispatcher: Dispatcher;
  /** Cached so that a model's window and limits stay fixed during a run, as the run's plan assumes. */
  readonly #profiles = new Map<string, Promise<Profile>>();

  constructor(readonly deps: GatewayDeps) {
    this.dispatcher = new Dispatcher(deps);
  }

  async ask(request: ModelRequest, caller: ModelCallOptions): Promise<StoredReply> {
    const { agent, path } = caller;
    const call: JournalCall = { kind: "model", name: agent, path, hash: hashRequest(request, caller) };
    this.deps.peek?.(path, request);
    const outcome = await this.#outcome(call, request, caller);
    if (outcome.state === "error") throw new AwfError(outcome.code, outcome.message);
    const bound = maxPromptTokens(request);
    const { inputTokens, outputTokens } = billedTokens(outcome.value, bound);
    this.totals.calls++;
    this.totals.promptBytes += bound;
    this.totals.inputTokens += inputTokens;
    this.totals.outputTokens += outputTokens;
    if (outcome.value.promptCut) throw new AwfError("rejected", outcome.value.promptCut);
    return outcome.value;
  }

  /** Gives the run a warning about a request, once however often it arises. */
  async warn(message: string): Promise<void> {
    if (!this.deps.replay) await this.deps.journal.commit(this.dispatcher.warn([message]));
  }

  #profileFor({ model, effort, endpoint }: ModelChoice): Promise<Profile> {
    const { profiles, signal, withoutFallbacks } = this.deps;
    const key = JSON.stringify([model, effort, endpoint, profiles.revision]);
    const profile =
      this.#profiles.get(key) ??
      profiles
        .for({ model, effort, endpoint }, "load", signal)
        .then((found) => (withoutFallbacks ? { ...found, fallbacks: [] } : found));
    this.#profiles.set(key, profile);
    return profile;
  }

  async #outcome(call: JournalCall, request: ModelRequest, options: ModelCallOptions): Promise<FinalOutcome> {
    const { choice, ...caller } = options;
    const { journal, replay, gatherer, originalModel } = this.deps;
    const stored = (await journal.find<StoredReply>(call)) as FinalOutcome | undefined;
    if (replay) {
      if (stored) return stored;
      throw new AwfError("diverged", `The journal has no such request of ${call.name} at ${call.path}.`);
    }
    const profile = await this.#profileFor(choice);
    if (stored && ((caller.keepsCutOff && stored.state === "ok") || isReusable(stored, profile)))
      return stored;
    const isSuitable = (value: StoredReply, isOwn: boolean): boolean => {
      // After a change of model, the original model's replies count as those of the new one.
      const model = value.model === originalModel ? profile.model.name : value.model;
      const isMatch = isOwn
        ? model === profile.model.name
        : isReplyOf(profile, { model, settings: value.settings });
      return isMatch && isReusable({ state: "ok", value }, profile);
    };
    const offered = await journal.takeReusable(call, isSuitable);
    if (offered) return { state: "ok", value: offered };

    // Retry a truncated reply only with a higher output limit. If the cap does not allow one, keep the reply.
    const cutOff = stored?.state === "ok" ? stored.value : undefined;
    const record: ModelCall["record"] = (value) => [journal.recordStatement(call, { state: "ok", value })];
    try {
      const modelCall = extend(caller, { request, minOutputLimit: (cutOff?.limit ?? 0) + 1, record });
      if (!gatherer?.takes(call, profile))
        return { state: "ok", value: await this.dispatcher.send(modelCall, profile) };
      await gatherer.add(this.deps, { call, modelCall, choice, profile });
      return stored as FinalOutcome;
    } catch (error) {
      const { code, message } = error as AwfError;
      if (cutOff && (code === "cap" || code === "account"))
        return { state: "ok", value: { ...cutOff, lowered: code } };
      if (code === "rejected" || code === "unavailable")
        await journal.record(call, { state: "error", code, message });
      throw error;
    }
  }
}

/**
 * Hashes the request without anything that a provider chose, such as ids. The journal finds stored replies by
 * this hash, so changing it makes stored runs pay again. Adapting the request to a server happens later.
 */
export function hashRequest(
  { messages, mayCall, schema }: ModelRequest,
  caller: Pick<ModelCallOptions, "knownTools" | "choice">,
): string {
  const asked = messages.map((message) =>
    message.role === "assistant" ? { ...message, echo: undefined } : message,
  );
  return hashOf(JSON.stringify([asked, mayCall ? caller.knownTools : [], schema, caller.choice.effort]));
}

/** An outage may have ended since the outcome was stored, and a truncated reply may now have more room. */
function isReusable(outcome: FinalOutcome, profile: Profile): boolean {
  if (outcome.state === "error") return outcome.isFinal ?? outcome.code === "rejected";
  const { cutOff, limit, model } = outcome.value;
  const source = [profile, ...profile.fallbacks].find((known) => known.model.name === model) ?? profile;
  return !cutOff || limit >= source.outputLimit;
}
