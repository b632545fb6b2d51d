/** What the server remembers between an input-required result and the client's repeat of its call. */
import { randomUUID } from "node:crypto";
import { hashOf } from "../../files/hash.js";
import type { Waiting } from "../../spec/run/waiting.js";
import { canonicalJson } from "../../spec/values.js";
import { RPC_CODES, RpcError } from "../protocol.js";

const MAX_STATES = 10_000;

export interface CallState {
  /** How many input-required results the call has had. */
  round: number;
  /** The client's folders, once it has named them. */
  roots?: string[];
  /** Set once the call has a run, which a repeat continues. */
  run?: string;
  /** What was asked in the last round, by key: requests of the run, for samples, and for the approval of a direct call. */
  forms?: Record<string, Waiting>;
  samples?: string[];
  asksApproval?: boolean;
  /** The ids of the requests whose forms the user has dismissed. */
  dismissed?: string[];
}

/** Any call of a tool. */
type ToolCall = { name: string; arguments?: object };

/** The client gets only a random token, which it can neither forge nor use twice. */
export class CallStates {
  readonly #states = new Map<string, { call: string; state: CallState }>();

  put(call: ToolCall, state: CallState): string {
    const token = randomUUID();
    this.#states.set(token, { call: hashOfCall(call), state });
    const [oldest = token] = this.#states.keys();
    if (this.#states.size > MAX_STATES) this.#states.delete(oldest);
    return token;
  }

  take(call: ToolCall, token: string): CallState {
    const stored = this.#states.get(token);
    if (stored?.call !== hashOfCall(call)) {
      const message =
        "This requestState is not of this call, has been used, or is from before a restart. Its run is kept: find it with run_list, and call run_wait.";
      throw new RpcError(RPC_CODES.invalidParams, message);
    }
    this.#states.delete(token);
    return stored.state;
  }
}

function hashOfCall({ name, arguments: args = {} }: ToolCall): string {
  return hashOf(canonicalJson([name, args]));
}
