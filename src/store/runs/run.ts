import type { Caps } from "../../spec/caps.js";
import type { ErrorCode } from "../../spec/errors.js";
import type { EvaluationSetup } from "../../spec/evaluation/setup.js";
import type { Permissions } from "../../spec/permissions.js";
import type { SampleBasis } from "../../spec/plan/scale.js";
import type { BatchProgress } from "../../spec/run/batch.js";
import type { OutageNotice } from "../../spec/run/events.js";
import type { Memory } from "../../spec/run/memory.js";
import type { Failure, Result, Verdict } from "../../spec/run/result.js";
import type { Spec } from "../../spec/schema.js";
import type { Table } from "../../spec/tables/table.js";
import type { Hop } from "../../spec/transition.js";
import type { Json, Scope } from "../../spec/values.js";

/** The options that a run was started with. Paths are absolute, so any process can resume it. */
export interface RunOptions {
  caps: Caps;
  /** The account that its requests are charged to. */
  account?: string;
  namespace: string;
  docs: string[];
  vault: string[];
  vaultWrite: boolean;
  /** The permissions of the caller, and of every process that has worked on the run. */
  permissions: Permissions[];
  /** The tool modules that the settings named. */
  toolModules: string[];
  /** For each tool that the settings declare, where it is declared. */
  origins?: Record<string, string | undefined>;
  data?: Json;
  concurrency?: number;
  /** Whether its requests go in batches. It is unset if they never have, and false if they no longer do. */
  batch?: boolean;
  /** A round of fewer requests is sent directly. */
  minBatch?: number;
  expectedRounds?: number;
  /** The folder for the items' results. */
  out?: string;
  /** The file for the table of results. */
  outTable?: string;
  /** The file or folder that its input was read from, by which `reuse: "last"` finds it. */
  source?: string;
  /** Set if the run has only a sample of the items that it was given. */
  sample?: SampleBasis;
  /** Set if the run is an evaluation. */
  evaluation?: EvaluationSetup;
  /** The model that the caller chose, which overrides every agent's model. */
  model?: string;
  /** The files that define the workflow's tools. */
  modules?: string[];
  /** Distinguishes the workflow from others of the same name. Unset in runs that the first release stored. */
  identity?: WorkflowIdentity;
  /** The run whose model replies this run may reuse. */
  reuse?: string;
  /** Runs before that one whose replies it may reuse too. */
  alsoReuse?: string[];
  /** Whether this run has been restarted, and so may reuse its own earlier replies. */
  rewound?: boolean;
  /** Whether a guest started the run or resumed it last. If so, a worker applies a guest's limits. */
  isGuest?: boolean;
  /** The run and the step that this run was forked from. */
  forked?: { run: string; step: string };
}

/** Hashes of a workflow as it was defined: of its spec, and of the source text of its inline tools. */
export interface Fingerprint {
  spec: string;
  source: string;
}

export interface WorkflowIdentity extends Fingerprint {
  /** The names of the inline tools that no file can supply. */
  tools: string[];
  /** The compiled workflows that had the same name and other tools, in the process that started the run. */
  others: Fingerprint[];
  /** Those of its tools whose name a tool of the runtime had too. That tool must never stand in for them. */
  shadowed?: string[];
  /** Names its very tools within the process that started the run. */
  instance?: string;
}

export interface Run extends Verdict {
  id: string;
  thread: string;
  workflow: string;
  goal: string;
  inputHash: string;
  provider: string;
  model: string;
  options: RunOptions;
  activeMs: number;
  /** The progress that the last heartbeat reported, while the run is running. */
  activity: Activity | null;
  /** Whether a worker executes the run, instead of the process that started it. */
  detached: boolean;
  /** Whether the conversation has gone on without it. From then on it never holds its thread. */
  isSetAside: boolean;
  /** How many processes in a row have died or stopped renewing the lease while they owned the run. */
  losses: number;
  /** Set on an interrupted run whose lease has expired, though its owner is not known to be dead. */
  isOwnerSilent?: boolean;
  /** Set while it waits for a batch and has no process. It is when the provider should next be asked. */
  wakeAt: number | null;
  fence: number;
  createdAt: number;
  updatedAt: number;
}

export interface Activity {
  /** The current node, after the nodes that called its workflow, as `outer/inner`. */
  node: string;
  items?: { done: number; failed: number; total: number };
  /** Set while the run waits for an endpoint to come back. */
  outage?: OutageNotice;
  /** Set while the run waits for a provider's batches. */
  batch?: BatchProgress;
}

/** Where a run is in its rounds of batches. Times are in ms since 1970. */
export interface RoundState {
  /** The number of the latest round, or 0 before the first. */
  round: number;
  requests: number;
  since: number;
  /** Whether the unsent requests belong to that round, and are to be submitted. Otherwise they are taken back. */
  isSending: boolean;
  /** The most requests to put in one batch, once the provider has refused one. */
  maxSize?: number;
  /** Set while the provider takes no further batch. */
  refusal?: { message: string; count: number; since: number; retryAt: number };
  /** An error that stops the run as soon as its open batches have been collected. */
  stop?: { code: ErrorCode; message: string };
}

/** The partial results of a step that was stopped before its checkpoint. */
export interface PartialResults {
  fields: Scope;
  failures: Failure[];
  route: Hop[];
}

export interface StartValues {
  spec: Spec;
  input: Scope;
  /** A snapshot of memory at the start of the run, so that a resume builds the same requests. */
  memory: Memory;
  /** The input's items with their cells, which are kept only if they are to be written to a table. */
  inputTable?: Table;
}

export interface RunValues extends StartValues {
  unfinished: PartialResults;
  /** The output fields as they were before the run was restarted. */
  earlier: Scope;
  /** The cap that last stopped the run, if known. */
  cap: keyof Caps | null;
  /** The endpoints that have answered the run, whose outages it therefore waits out. */
  answeredBy: string[];
  /** The table that the run last wrote. */
  written: Result["table"] | null;
  /** The checkpointer of the user's own that has had a link to the run's thread, if any has. */
  linkedBy: string | null;
  roundState: RoundState;
}

export type NewRun = Pick<
  Run,
  "id" | "thread" | "workflow" | "goal" | "inputHash" | "provider" | "model" | "options"
>;

/** Whether one of the run's providers is the model of an MCP client's host. */
export function usesHostModel({ provider }: Pick<Run, "provider">): boolean {
  return provider.split("+").includes("host");
}
