import type { Caps } from "../caps.js";
import type { ErrorCode } from "../errors.js";
import type { Hop } from "../transition.js";
import { formatUsd, plural } from "../values.js";
import type { Remedy } from "./remedy.js";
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

/** What a result's `code` can be, beside the code of an error that stopped the run. */
export const RESULT_CODES = ["failures", "interrupted", "queued", "worker"] as const;

/** Whether a run has yet to end, and so holds its thread. */
export function holdsThread({ status }: { status: Status }): boolean {
  return status === "running" || status === "waiting" || status === "interrupted";
}

export interface Usage {
  /** Model replies that the run received. */
  calls: number;
  /** Requests that it made, answered or not. */
  attempts: number;
  inputTokens: number;
  outputTokens: number;
  /** `null` where the model has no price. */
  usd: number | null;
}

/** A step, or one item of a map, that did not succeed. */
export interface Failure {
  node: string;
  /** Its place in the run: the node, the visit and, in a map, the item's index. */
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

/** How a run stands. */
export interface Verdict {
  /** Computed from what happened, never from what a model says. */
  status: Status;
  /** Why it is not done, as a stable word. */
  code: ErrorCode | (typeof RESULT_CODES)[number] | null;
  /** The same as a sentence, for a person. */
  reason: string | null;
  /** Whether `resume` can take it further. */
  resumable: boolean;
}

/** What every surface returns for a run. One that is `done` or `partial` has an output. */
export type Result<Output = unknown> = Report<Output> &
  ({ status: "done" | "partial"; output: Output } | { status: Exclude<Status, "done" | "partial"> });

interface Report<Output> extends Verdict {
  run: string;
  thread: string;
  workflow: string;
  /** What to do next, or `null` if nothing would take the run further. */
  remedy: Remedy | null;
  /** The declared output, as far as the run got. */
  output: Output | null;
  route: Hop[];
  usage: Usage;
  /** Who answered, such as `openai` or `offline`, or both as `offline+openai`. */
  provider: string;
  failures: Failure[];
  /** The successful calls of tools that change something, from the journal. */
  effects: Effect[];
  /** What a user should know, such as that a fallback answered. */
  warnings: string[];
  /** What it needs from a person. */
  waiting: Waiting[];
}

export function usageText({ calls, attempts, inputTokens, outputTokens, usd }: Usage): string {
  const tries = attempts > calls ? ` of ${plural(attempts, "attempt")}` : "";
  return `${plural(calls, "call")}${tries}, ${plural(inputTokens + outputTokens, "token")}, ${formatUsd(usd)}`;
}
