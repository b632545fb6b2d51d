import type { Caps } from "../caps.js";
import type { ErrorCode } from "../errors.js";
import type { Hop } from "../transition.js";
import { formatUsd, isRecord, plural } from "../values.js";
import type { BatchProgress } from "./batch.js";
import type { Remedy } from "./remedy.js";
import type { Source } from "./sources.js";
import type { Waiting } from "./waiting.js";

export const STATUSES = [
  "done",
  "partial",
  "exhausted",
  "failed",
  "waiting",
  "running",
  "interrupted",
  "cancelled",
] as const;

export type Status = (typeof STATUSES)[number];

/** The values of a result's `code`, in addition to the codes of errors that stop a run. */
export const RESULT_CODES = ["failures", "interrupted", "outage", "queued", "worker"] as const;

/** Whether a run has not ended yet. Unless it is set aside, that keeps other runs from starting on its thread. */
export function isUnfinished({ status }: { status: Status }): boolean {
  return status === "running" || status === "waiting" || status === "interrupted";
}

export interface Usage {
  /** Model replies that the run received. */
  calls: number;
  /** Requests that the run sent, whether or not they got a reply. */
  attempts: number;
  inputTokens: number;
  outputTokens: number;
  /** `null` if the model has no price. */
  usd: number | null;
}

/** The cached tokens are part of the input, and the reasoning tokens are part of the output. */
export interface Tokens {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
}

/** A step, or one item of a map, that did not succeed. */
export interface Failure {
  node: string;
  /** The step's position in the run: the node, the visit and, in a map, the item's index. */
  path: string;
  /** The item's name. */
  item?: string;
  code: string;
  message: string;
  /** With the code `cap`, the cap that was reached. */
  cap?: keyof Caps;
}

export interface Effect {
  tool: string;
  calls: number;
}

/** What a map yields for one item. */
export interface ItemResult<Item = unknown, Value = unknown> {
  item: Item;
  ok: boolean;
  value: Value | null;
  error: string | null;
}

export function isItemResult(value: unknown): value is ItemResult {
  return isRecord(value) && "item" in value && "ok" in value && "value" in value;
}

/** What `map-reduce` gives for one group of its items. */
export type Group = { group: string; count: number; summary: string | null; error: string | null };

/** An estimate with its 95% interval. */
export interface Range {
  estimate: number;
  low: number;
  high: number;
}

/** How many items a sample had, and what a run on all of the items would take. */
export interface SampleReport {
  size: number;
  total: number;
  /** `null` if the endpoint counts no tokens. Its `usd` is `null` if the model has no price. */
  projected: { calls: number; tokens: Range; usd: Range | null; seconds: Range | null } | null;
}

/** A run's status, and the reason for it. */
export interface Verdict {
  /** Computed from what happened, never from what a model says. */
  status: Status;
  /** Why the run is not done, as a stable code. */
  code: ErrorCode | (typeof RESULT_CODES)[number] | null;
  /** Why the run is not done, as a sentence for a person. */
  reason: string | null;
  /** Whether `resume` can continue the run. */
  resumable: boolean;
}

/** What every surface returns for a run. A `done` or `partial` run always has an output. */
export type Result<Output = unknown> = Report<Output> &
  ({ status: "done" | "partial"; output: Output } | { status: Exclude<Status, "done" | "partial"> });

interface Report<Output> extends Verdict {
  run: string;
  thread: string;
  workflow: string;
  /** The account that the run is charged to, if it has one. */
  account?: string;
  /** What to do next, or `null` if nothing can continue the run. */
  remedy: Remedy | null;
  /** The declared output, as far as the run got. */
  output: Output | null;
  /** The checked citations of the last step that cited. Unset if there are none. */
  sources?: Source[];
  /** The table that it wrote to `out`, and how many of its rows have an error. */
  table?: { file: string; columns: string[]; rows: number; failed: number };
  /** Set once a run on a sample has finished. */
  sample?: SampleReport;
  /** Set while the run waits for a provider's batches. Its status is then `running`, and its code `batch`. */
  batch?: BatchProgress;
  /** Set if a run that has stopped has batches which are not collected. They may still be billed. */
  openBatches?: string[];
  route: Hop[];
  usage: Usage;
  /** The provider that answered, such as `openai` or `offline`, or both as `offline+openai`. */
  provider: string;
  failures: Failure[];
  /** The successful calls of tools that change something, from the journal. */
  effects: Effect[];
  /** What a user should know, such as that a fallback answered. */
  warnings: string[];
  /** The requests that a person must answer before the run can continue. */
  waiting: Waiting[];
}

export function usageText({ calls, attempts, inputTokens, outputTokens, usd }: Usage): string {
  const tries = attempts > calls ? ` (${plural(attempts, "request")} sent)` : "";
  return `${plural(calls, "call")}${tries}, ${plural(inputTokens + outputTokens, "token")}, ${formatUsd(usd)}`;
}

/** Whether a cap or an account has stopped a run. */
export function isAtLimit({ code }: Pick<Result, "code">): boolean {
  return code === "cap" || code === "account";
}

/** Whether a run has come to its end, or to a limit, and so has an output. */
export function hasOutcome({ status }: Pick<Result, "status">): boolean {
  return status === "done" || status === "partial" || status === "exhausted";
}
