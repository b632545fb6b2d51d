import { untilAborted } from "../spec/abort.js";
import { AwfError } from "../spec/errors.js";
import type { Emit } from "../spec/events.js";
import { hashOf } from "../store/hash.js";
import type { Call, Journal, Outcome } from "../store/journal.js";
import type { HoldBack, Ledger, Settlement } from "../store/ledger.js";
import { classify } from "./failures.js";
import { type Model, type ModelRequest, promptBound, type Reply } from "./model.js";
import type { Choice, Profile, Profiles } from "./profile.js";

/** A lower limit would buy nothing but a cut-off reply. */
const LEAST_OUTPUT_TOKENS = 64;

export interface GatewayParts {
  profiles: Profiles;
  /** The model of agents that choose none. */
  profile: Profile;
  journal: Journal;
  ledger: Ledger;
  signal: AbortSignal;
  emit: Emit;
  /** Answers from the journal alone. */
  replay: boolean;
}

export interface Caller {
  agent: string;
  choice: Choice;
  path: string;
  holdBack?: HoldBack;
}

export interface StoredReply extends Reply {
  model: string;
  /** The output limit that it was asked under. */
  limit: number;
  /** A cap lowered that limit. */
  lowered: boolean;
}

/** Carries every model request of a run: from the journal if it is there, and otherwise on the ledger. */
export class Gateway {
  /** The replies of this run so far, stored ones too, for estimates. */
  readonly seen = { calls: 0, promptBytes: 0, inputTokens: 0, outputTokens: 0 };

  constructor(readonly parts: GatewayParts) {}

  async ask(request: ModelRequest, caller: Caller): Promise<StoredReply> {
    const { messages, tools, schema } = request;
    const hash = hashOf(
      JSON.stringify([messages, tools.map(({ name }) => name), schema, caller.choice.effort]),
    );
    const call: Call = { kind: "model", name: caller.agent, path: caller.path, hash };
    const outcome = await this.#outcome(call, request, caller);
    if (outcome.state === "error") throw new AwfError(outcome.code, outcome.message);
    const bound = promptBound(request);
    const { inputTokens, outputTokens } = tokensOf(outcome.value, bound);
    this.seen.calls++;
    this.seen.promptBytes += bound;
    this.seen.inputTokens += inputTokens;
    this.seen.outputTokens += outputTokens;
    return outcome.value;
  }

  async #outcome(call: Call, request: ModelRequest, caller: Caller): Promise<Ended> {
    const { journal, profiles, replay } = this.parts;
    const own = (await journal.find<StoredReply>(call)) as Ended | undefined;
    if (replay) {
      if (own) return own;
      throw new AwfError("diverged", `The journal has no such request of ${call.name} at ${call.path}.`);
    }
    const profile = await profiles.for(caller.choice);
    if (own && stands(own, profile)) return own;
    const value = await journal.takeOffer<StoredReply>(
      call,
      (value) => value.model === profile.model.name && stands({ state: "ok", value }, profile),
    );
    if (value) return { state: "ok", value };

    // A reply that was cut off is asked for again only with more room, and stands if the cap leaves none.
    const cutAt = own?.state === "ok" ? own.value.limit : 0;
    return this.#send(call, request, { ...caller, profile, floor: cutAt + 1 }).catch((error: AwfError) => {
      if (own?.state === "ok" && error.code === "cap")
        return { ...own, value: { ...own.value, lowered: true } };
      throw error;
    });
  }

  async #send(
    call: Call,
    request: ModelRequest,
    sending: Caller & { profile: Profile; floor: number },
  ): Promise<Ended> {
    const { journal, ledger, signal, emit } = this.parts;
    const { profile, floor, ...caller } = sending;
    const { model, price, outputLimit: most } = profile;
    const least =
      model.fixedLimit === undefined ? Math.min(most, Math.max(floor, LEAST_OUTPUT_TOKENS)) : most;
    const bound = promptBound(request);
    const reservation = await ledger.reserve(
      { ...caller, model: model.name, price, inputTokens: bound, outputTokens: { most, least } },
      signal,
    );
    const limit = reservation.outputLimit;
    if (signal.aborted) await ledger.settle(reservation, { state: "unbilled" }, []);
    signal.throwIfAborted();

    let reply: Reply;
    try {
      reply = await this.#request(model, request, limit);
    } catch (thrown) {
      const { error, mayBeBilled } = classify(thrown, model);
      const stop: unknown = signal.aborted ? signal.reason : error.code === "endpoint" && error;
      const outcome = { state: "error", code: error.code, message: error.message } as const;
      const state = mayBeBilled || signal.aborted ? "lost" : "unbilled";
      await ledger.settle(reservation, { state }, stop ? [] : [journal.entry(call, outcome)]);
      if (stop) throw stop;
      return outcome;
    }

    const value = {
      ...reply,
      text: withoutThinking(reply.text),
      model: model.name,
      limit,
      lowered: limit < most,
    };
    const settlement: Settlement = {
      state: reply.tokens ? "settled" : "estimated",
      ...tokensOf(value, bound),
    };
    await ledger.settle(reservation, settlement, [journal.entry(call, { state: "ok", value })]);
    emit({ type: "model", path: call.path, agent: call.name, usage: { ...ledger.usage } });
    return { state: "ok", value };
  }

  /** Clients leave their listeners on a signal, so each request gets one of its own. */
  async #request(model: Model, request: ModelRequest, limit: number): Promise<Reply> {
    const own = new AbortController();
    try {
      return await untilAborted(model.reply(request, limit, own.signal), this.parts.signal);
    } catch (error) {
      own.abort();
      throw error;
    }
  }
}

type Ended = Exclude<Outcome<StoredReply>, { state: "started" }>;

/** An outage may be over by now, and a reply that was cut off may now have room. */
function stands(outcome: Ended, { outputLimit }: Profile): boolean {
  if (outcome.state === "error") return outcome.isFinal ?? outcome.code === "rejected";
  return !outcome.value.cutOff || outcome.value.limit >= outputLimit;
}

/** A reply that comes with no count is charged at its bounds: its text does not show what was spent on reasoning. */
function tokensOf({ tokens, limit }: StoredReply, promptBytes: number): NonNullable<Reply["tokens"]> {
  return tokens ?? { inputTokens: promptBytes, outputTokens: limit };
}

function withoutThinking(text: string): string {
  return text.replace(/^\s*<think>.*?(?:<\/think>|$)/s, "").trim();
}
