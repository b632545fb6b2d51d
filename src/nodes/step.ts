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
import type { RetrievedPassage, Source } from "../spec/run/sources.js";
import type { Spec, Work } from "../spec/schema.js";
import type { Hop } from "../spec/transition.js";
import type { Scope } from "../spec/values.js";
import type { HoldBack } from "../store/runs/ledger.js";
import type { PartialResults } from "../store/runs/run.js";
import type { AskPerson, Gate } from "../tools/gate.js";

/** The memory and files that are added to an agent's prompt. */
export interface PromptContext {
  memory: Memory;
  files: readonly Item[];
}

/** The services that all nodes of one run share. */
export interface NodeServices extends Pick<PromptContext, "files"> {
  /** Loads the memory for the agent at a step's path. Unset in a child workflow that sees no history. */
  loadMemory?: (path: string) => Promise<Memory>;
  gateway: Gateway;
  gate: Gate;
  /** The permissions of the run, and of every enclosing workflow and node. */
  permissions: readonly Permissions[];
  askPerson: AskPerson;
  signal: AbortSignal;
  emit: Emit;
  /** Unset if logging and tracing are off. */
  probe?: Probe;
  /** Whether to stream replies to the run's observer. */
  streamsToObserver?: boolean;
  /** The run's spec, if its observer wants `text` events. It tells an agent whether its words become the output. */
  spokenSpec?: Spec;
  /** Runs a guard, or the check of a `set`, within a time limit. Unset unless the run is a guest's. */
  limitTime?: <T>(work: () => T) => T;
  /** Overrides the concurrency of every map and parallel node. */
  concurrency?: number;
  /** Lowers the concurrency of every map, parallel node and turn of tool calls. */
  maxConcurrency?: number;
  /** Unset where a run is only read from its journal. */
  subgraphs?: Subgraphs;
  /** Writes an item's result to the run's folder, if the run has one. */
  save?: (name: string, value: unknown) => Promise<void>;
}

/** Runs called workflows as LangGraph subgraphs. */
export interface Subgraphs {
  /** Takes the workflow from its start to a terminal. Throws whatever `visit` throws. */
  run(child: Spec, input: Scope, caller: Step, visit: VisitNode): Promise<void>;
  /** Whether a client is watching the steps of subgraphs. */
  isWatched: boolean;
}

/** Visits a workflow's node by its name. `count` says which visit to that node this is. */
export type VisitNode = (name: string, scope: Scope, left: Budgets, count: number) => Promise<Visit>;

/** One visit to a node, one item of a map, or one branch. */
export interface Step {
  node: string;
  /** Stable across resumes: `review#2`, `map#1/17` for an item, or `call#1/write#1` in a child workflow. */
  path: string;
  /** The enclosing nodes, outermost first. */
  within: string[];
  scope: Scope;
  /** Whether the step is an item of a map, or runs inside one. */
  isItem: boolean;
  holdBack?: HoldBack;
  /** The files that a calling step has passed, in place of the run's. */
  files?: readonly Item[];
  /** It equals `path` if a checkpoint stands before this step. Items, branches and tool calls have none. */
  checkpointedPath?: string;
  /** What the run had retrieved before this step. Unset in a run that never cites, which keeps none. */
  passages?: readonly RetrievedPassage[];
  progress: StepProgress;
}

/** What a step records besides its result. It is kept even if the step throws. */
export interface StepProgress {
  failures: Failure[];
  /** The transitions taken in the child workflows that the step called. */
  route: Hop[];
  /** The fields that the branches of a parallel node wrote. */
  writes: Record<string, unknown>;
  /** What the step's tool calls have retrieved. */
  passages: RetrievedPassage[];
  /** The step's checked citations. Unset unless it cites. */
  sources?: Source[];
  /** The result so far. */
  partial?: unknown;
  /** The original failure, if the step's error came from a nested step. */
  rootFailure?: Failure;
}

export function newProgress(): StepProgress {
  return { failures: [], route: [], writes: {}, passages: [] };
}

/** Gives a step what its items, branches or tool calls have retrieved and cited, in their order. */
export function addCitations(
  progress: StepProgress,
  parts: Pick<StepProgress, "passages" | "sources">[],
): void {
  progress.passages = progress.passages.concat(parts.flatMap(({ passages }) => passages));
  if (parts.some(({ sources }) => sources))
    progress.sources = (progress.sources ?? []).concat(parts.flatMap(({ sources = [] }) => sources));
}

export function hasCheckpoint({ path, checkpointedPath }: Step): boolean {
  return path === checkpointedPath;
}

export function titleOf({ within, node }: Step): string {
  return [...within, node].join("/");
}

export function failureOf(step: Step, { code, message, cap }: AwfError): Failure {
  if (step.progress.rootFailure) return step.progress.rootFailure;
  return { node: titleOf(step), path: step.path, code, message, ...(cap && { cap }) };
}

/** Does a step's work and returns its result. */
export type Executor = (step: Step) => Promise<unknown>;

/** The state changes of one visit to a node, and the transition that it took. */
export interface Visit extends Pick<StateUpdate, "scope" | "writes" | "appends"> {
  left: Budgets;
  hop: Hop;
  /** The transitions taken in child workflows, followed by `hop`. */
  route: Hop[];
  failures: Failure[];
}

/** An error that ends the workflow, with the progress that its step had made. */
export class WorkflowStopped extends Error {
  constructor(
    readonly error: AwfError,
    readonly unfinished: PartialResults = { fields: {}, failures: [], route: [] },
    /** The error as a step's failure. Unset if the error concerns the whole run. */
    readonly rootFailure?: Failure,
  ) {
    super(error.message);
  }
}

/** Visits a node. `caller` is the parent's step, if any. Wraps every error with the step's progress. */
export type Visitor = (scope: Scope, left: Budgets, count: number, caller?: Step) => Promise<Visit>;

/** What an executor is built from. */
export interface ExecutorDeps<K extends keyof WorkByKind> {
  work: WorkByKind[K];
  /** The fields that the result must fill. */
  fields: Fields;
  /** The names of the workflow's input fields. */
  inputs: string[];
  services: NodeServices;
  /** Builds the visitor for a node of a child workflow. */
  visitorFor: (spec: Spec, node: string, services: NodeServices) => Visitor;
  /** Builds the executor for nested work, such as a map's `each`. */
  inner: (work: Work) => Executor;
}
