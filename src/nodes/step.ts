import type { Gateway } from "../models/gateway.js";
import type { Emit } from "../spec/events.js";
import type { Failure } from "../spec/result.js";
import type { Scope } from "../spec/values.js";
import type { HoldBack } from "../store/ledger.js";
import type { Message } from "../store/threads.js";
import type { Gate } from "../tools/gate.js";

/** What the nodes of one run work with. */
export interface Services {
  gateway: Gateway;
  gate: Gate;
  signal: AbortSignal;
  emit: Emit;
  goal: string;
  history: readonly Message[];
  /** Replaces each map's own. */
  concurrency?: number;
  /** Writes an item's result to the run's folder, if it has one. */
  save?: (name: string, value: unknown) => Promise<void>;
}

/** One visit to a node, or one item of a map. */
export interface Step {
  node: string;
  /** Its place in the run, the same after a resume: `review#2`, or `map#1/17` for an item. */
  path: string;
  scope: Scope;
  isItem: boolean;
  holdBack?: HoldBack;
  /** Work leaves what it has so far here, so that a run that stops keeps it. */
  report: { failures: Failure[]; partial?: unknown };
}

/** Does a piece of work, and gives its result. */
export type Executor = (step: Step) => Promise<unknown>;
