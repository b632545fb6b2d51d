import type { Caps } from "../../spec/caps.js";
import type { Permissions } from "../../spec/permissions.js";
import type { Memory } from "../../spec/run/memory.js";
import type { Failure, Verdict } from "../../spec/run/result.js";
import type { Spec } from "../../spec/schema.js";
import type { Hop } from "../../spec/transition.js";
import type { Json, Scope } from "../../spec/values.js";

/** How a run was asked to work. Paths are absolute, so any process can resume it. */
export interface RunOptions {
  caps: Caps;
  namespace: string;
  docs: string[];
  vault: string[];
  vaultWrite: boolean;
  /** Those of the call, and of every process that has worked on the run. */
  permissions: Permissions[];
  /** The tool modules that the settings named. */
  toolModules: string[];
  /** For each tool that the settings declare, where they do. */
  origins?: Record<string, string | undefined>;
  data?: Json;
  concurrency?: number;
  out?: string;
  /** The model of the call, in place of every agent's. */
  model?: string;
  /** The files whose code holds its tools. */
  modules?: string[];
  /** Tells its workflow from others of the same name. Runs of the first release have none. */
  identity?: WorkflowIdentity;
  /** The run whose model replies this one may take. */
  reuse?: string;
  /** Whether this run has started over, and so may take its own earlier replies. */
  rewound?: boolean;
  /** A guest started it, or resumed it last. A worker holds it to the limits of one. */
  isGuest?: boolean;
  /** Where it was forked from. */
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
  /** The workflows that had the same name and other tools, in the process that started the run. */
  namesakes: Fingerprint[];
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
  /** What it was last seen doing, while it runs. */
  activity: Activity | null;
  /** It goes on in a worker, and not in the process that started it. */
  detached: boolean;
  /** How many of its owners in a row have gone silent. */
  losses: number;
  fence: number;
  createdAt: number;
  updatedAt: number;
}

export interface Activity {
  /** With the nodes that it runs inside, as `outer/inner`. */
  node: string;
  items?: { done: number; failed: number; total: number };
}

/** Work of a step that was stopped before its checkpoint. */
export interface Unfinished {
  fields: Scope;
  failures: Failure[];
  route: Hop[];
}

export interface StartValues {
  spec: Spec;
  input: Scope;
  /** What it remembered at its start, so that a resume builds the same requests. */
  memory: Memory;
}

export interface RunValues extends StartValues {
  unfinished: Unfinished;
  /** The output that it had before it started over, by field. */
  earlier: Scope;
  /** The cap that last stopped it, where that is known. */
  cap: keyof Caps | null;
}

export type NewRun = Pick<
  Run,
  "id" | "thread" | "workflow" | "goal" | "inputHash" | "provider" | "model" | "options"
>;

/** Whether the model of an MCP client's host is among its providers. */
export function usesHostModel({ provider }: Pick<Run, "provider">): boolean {
  return provider.split("+").includes("host");
}
