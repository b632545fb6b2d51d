import type { Gateway } from "../models/gateway/gateway.js";
import type { Fields } from "../spec/data/fields.js";
import type { Item } from "../spec/data/items.js";
import type { StateUpdate } from "../spec/data/update.js";
import type { AwfError } from "../spec/errors.js";
import type { Budgets } from "../spec/guards.js";
import type { WorkByKind } from "../spec/kinds.js";
import type { Permissions } from "../spec/permissions.js";
import type { Emit } from "../spec/run/events.js";
import type { Memory } from "../spec/run/memory.js";
import type { Probe } from "../spec/run/probe.js";
import type { Failure } from "../spec/run/result.js";
import type { Spec, Work } from "../spec/schema.js";
import type { Hop } from "../spec/transition.js";
import type { Scope } from "../spec/values.js";
import type { HoldBack } from "../store/runs/ledger.js";
import type { Unfinished } from "../store/runs/run.js";

import type { AskPerson, Gate } from "../tools/gate.js";

/** What an agent is given beside its own prompt. */
export interface Surroundings {
  memory: Memory;
  files: readonly Item[];
}

/** What the nodes of one run work with. */
export interface Services extends Pick<Surroundings, "files"> {
  /** What the agent of the step at this path remembers. Unset where the thread does not reach. */
  remember?: (path: string) => Promise<Memory>;
  gateway: Gateway;
  gate: Gate;
  /** Those of the run, and of every workflow and node that this work is inside. */
  permissions: readonly Permissions[];
  askPerson: AskPerson;
  signal: AbortSignal;
  emit: Emit;
  /** Unset where nothing logs or traces. */
  probe?: Probe;
  /** Whether replies are to be told as they come. */
  streamsToObserver?: boolean;
  /** Replaces each map's own. */
  concurrency?: number;
  /** Writes an item's result to the run's folder, if it has one. */
  save?: (name: string, value: unknown) => Promise<void>;
}

/** One visit to a node, one item of a map, or one branch. */
export interface Step {
  node: string;
  /** Its place in the run, the same after a resume: `review#2`, `map#1/17` for an item, `call#1/write#1` in a child. */
  path: string;
  /** The nodes that it runs inside, outermost first. */
  within: string[];
  scope: Scope;
  /** Whether it is an item of a map, or runs inside one. */
  isItem: boolean;
  holdBack?: HoldBack;
  report: Report;
}

/** What work leaves beside its result, and keeps even if it stops. */
export interface Report {
  failures: Failure[];
  /** The steps of the workflows that it called. */
  route: Hop[];
  /** What its branches wrote. */
  writes: Record<string, unknown>;
  /** Its result so far. */
  partial?: unknown;
  /** Where its error arose, if that is in a step inside it. */
  culprit?: Failure;
}

export function newReport(): Report {
  return { failures: [], route: [], writes: {} };
}

export function titleOf({ within, node }: Step): string {
  return [...within, node].join("/");
}

export function failureOf(step: Step, { code, message, cap }: AwfError): Failure {
  return step.report.culprit ?? { node: titleOf(step), path: step.path, code, message, ...(cap && { cap }) };
}

/** Does a piece of work, and gives its result. */
export type Executor = (step: Step) => Promise<unknown>;

/** What one visit to a node did, and where it goes on. */
export interface Visit extends Pick<StateUpdate, "scope" | "writes" | "appends"> {
  left: Budgets;
  hop: Hop;
  /** The steps of the workflows that it called, and last its own. */
  route: Hop[];
  failures: Failure[];
}

/** An error that ends the workflow, with what its step had done by then. */
export class Stop extends Error {
  constructor(
    readonly error: AwfError,
    readonly unfinished: Unfinished = { fields: {}, failures: [], route: [] },
    /** The failure that the error is, if it is a step's. */
    readonly culprit?: Failure,
  ) {
    super(error.message);
  }
}

/** `caller` is the step that this workflow runs inside. Throws nothing but a `Stop`. */
export type Visitor = (scope: Scope, left: Budgets, count: number, caller?: Step) => Promise<Visit>;

/** What an executor is built from. */
export interface Setup<K extends keyof WorkByKind> {
  work: WorkByKind[K];
  /** What the result must give. */
  fields: Fields;
  services: Services;
  /** How to visit the nodes of a called workflow. */
  visitorFor: (spec: Spec, node: string, services: Services) => Visitor;
  /** The executor for work inside this one. */
  inner: (work: Work) => Executor;
}
