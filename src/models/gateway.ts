import { untilAborted } from "../spec/abort.js";
import { AwfError } from "../spec/errors.js";
import type { Emit } from "../spec/events.js";
import { hashOf } from "../store/hash.js";
import type { Call, Journal, Outcome } from "../store/journal.js";
import type { HoldBack, Ledger, Settlement } from "../store/ledger.js";
import { classify } from "./failures.js";
import { type ModelRequest, promptBound, type Reply } from "./model.js";
import type { Profile } from "./profile.js";

/** A lower limit would buy nothing but a cut-off reply. */
const LEAST_OUTPUT_TOKENS = 64;

export interface GatewayParts {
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
  path: string;
  holdBack?: HoldBack;
}

export interface StoredReply extends Reply {
  /** The output limit that it was asked under. */
  limit: number;
  /** A cap lowered that limit. */
  lowered: boolean;
}

/** Carries every model request of a run: from the journal if it is there, and otherwise on the ledger. */
export class Gateway {
  /** What this process has seen of the model, for estimates. */
  readonly seen = { calls: 0, promptBytes: 0, inputTokens: 0, outputTokens: 0 };

  constructor(readonly parts: GatewayParts) {}

  async ask(request: ModelRequest, caller: Caller): Promise<StoredReply> {
    const { messages, tools, schema } = request;
    const hash = hashOf(JSON.stringify([messages, tools.map(({ name }) => name), schema]));
    const call: Call = { kind: "model", name: caller.agent, path: caller.path, hash };
    const outcome = (await this.#recall(call)) ?? (await this.#send(call, request, caller));
    if (outcome.state === "ok") return outcome.value;
    throw new AwfError(outcome.code, outcome.message);
  }

  async #recall(call: Call): Promise<Ended | undefined> {
    const { journal, replay } = this.parts;
    const own = await journal.find<StoredReply>(call);
    if (own && own.state !== "started" && (replay || this.#stands(own))) return own;
    if (replay)
      throw new AwfError("diverged", `The journal has no such request of ${call.name} at ${call.path}.`);
    const offered = await journal.findOffered<StoredReply>(call);
    if (offered?.state !== "ok" || !this.#stands(offered)) return undefined;
    await journal.record(call, offered);
    return offered;
  }

  /** An outage may be over by now, and a reply that was cut off may now have room. */
  #stands(outcome: Ended): boolean {
    if (outcome.state === "error") return outcome.code === "rejected";
    return !outcome.value.cutOff || outcome.value.limit >= this.parts.profile.outputLimit;
  }

  async #send(call: Call, request: ModelRequest, caller: Caller): Promise<Ended> {
    const { profile, journal, ledger, signal, emit } = this.parts;
    const { model, price, outputLimit: most } = profile;
    const least = model.fixedLimit === undefined ? Math.min(most, LEAST_OUTPUT_TOKENS) : most;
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
      reply = await this.#request(request, limit);
    } catch (thrown) {
      const { error, mayBeBilled } = classify(thrown, model);
      const stop: unknown = signal.aborted ? signal.reason : error.code === "endpoint" && error;
      const outcome = { state: "error", code: error.code, message: error.message } as const;
      const state = mayBeBilled || signal.aborted ? "lost" : "unbilled";
      await ledger.settle(reservation, { state }, stop ? [] : [journal.entry(call, outcome)]);
      if (stop) throw stop;
      return outcome;
    }

    const value = { ...reply, text: withoutThinking(reply.text), limit, lowered: limit < most };
    const replyBound = Math.min(limit, Buffer.byteLength(JSON.stringify([reply.text, reply.toolCalls])));
    const tokens = reply.tokens ?? { inputTokens: bound, outputTokens: replyBound };
    const settlement: Settlement = { state: reply.tokens ? "settled" : "estimated", ...tokens };
    this.seen.calls++;
    this.seen.promptBytes += bound;
    this.seen.inputTokens += tokens.inputTokens;
    this.seen.outputTokens += tokens.outputTokens;
    await ledger.settle(reservation, settlement, [journal.entry(call, { state: "ok", value })]);
    emit({ type: "model", path: call.path, agent: call.name, usage: { ...ledger.usage } });
    return { state: "ok", value };
  }

  /** Clients leave their listeners on a signal, so each request gets one of its own. */
  async #request(request: ModelRequest, limit: number): Promise<Reply> {
    const own = new AbortController();
    try {
      return await untilAborted(
        this.parts.profile.model.reply(request, limit, own.signal),
        this.parts.signal,
      );
    } catch (error) {
      own.abort();
      throw error;
    }
  }
}

type Ended = Exclude<Outcome<StoredReply>, { state: "started" }>;

function withoutThinking(text: string): string {
  return text.replace(/^\s*<think>.*?(?:<\/think>|$)/s, "").trim();
}
