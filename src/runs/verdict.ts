import type { State } from "../compiler/state-graph.js";
import { type AwfError, type ErrorCode, reachOf } from "../spec/errors.js";
import type { Failure, Status, Verdict } from "../spec/run/result.js";
import type { Spec } from "../spec/schema.js";
import { type Hop, shortfall } from "../spec/transition.js";
import { plural } from "../spec/values.js";
import type { Run } from "../store/runs/run.js";

/** The failures that more room would mend: items that a cap kept out, and replies that were cut off. */
export function isForLackOfRoom({ code }: Failure): boolean {
  return code === "cap" || code === "cut_off";
}

type RunRef = Pick<Run, "id" | "options">;

const resume = ({ id }: RunRef, flag = ""): string => `awf resume ${id}${flag && ` ${flag}`}`;

/** What each error that stops a run makes of it, and how to go on. Any other leaves it `failed`. */
const STOPS: Partial<Record<ErrorCode, [Status, (run: RunRef) => string]>> = {
  cap: ["exhausted", (run) => `Go on under a higher cap with: ${resume(run, capFlags(run))}`],
  timeout: ["exhausted", (run) => `Go on with more time: ${resume(run, "--timeout SECONDS")}`],
  rate_limit: ["exhausted", (run) => `Go on in a minute with: ${resume(run)}`],
  cut_off: ["exhausted", (run) => `Raise AWF_MAX_OUTPUT_TOKENS, then go on with: ${resume(run)}`],
  cancelled: ["cancelled", (run) => `Go on with: ${resume(run)}`],
  closed: ["interrupted", (run) => `Go on with: ${resume(run)}`],
  store: ["interrupted", (run) => `Then go on with: ${resume(run)}`],
  out: ["interrupted", (run) => `Mend that, then go on with: ${resume(run)}`],
  missing: ["interrupted", () => "Resume it from a process that has what it needs."],
};

function capFlags({ options: { caps } }: RunRef): string {
  const flags = {
    "--max-calls N": caps.maxCalls,
    "--max-tokens N": caps.maxTokens,
    "--max-usd X": caps.maxUsd,
  };
  return Object.entries(flags)
    .flatMap(([flag, cap]) => (cap === undefined ? [] : [flag]))
    .join(" ");
}

/** The verdict on a run that an error stopped. */
export function stopped(
  run: RunRef,
  error: Pick<AwfError, "code" | "message">,
  hasFailures = false,
): Verdict {
  if (reachOf(error) === "person") {
    return { status: "waiting", code: error.code, reason: error.message, resumable: true };
  }
  // A called workflow has run out of a budget, which no resume refills.
  if (error.code === "budget")
    return { status: "exhausted", code: error.code, reason: error.message, resumable: hasFailures };
  const flag = hasFailures || reachOf(error) === "step" ? "--retry-failed" : "";
  const [status, wayOn] = STOPS[error.code] ?? ["failed", () => `Try again with: ${resume(run, flag)}`];
  const reason = `${error.message.replace(/[^.!?]$/, "$&.")} ${wayOn(run)}`;
  return { status, code: error.code, reason, resumable: true };
}

/** The verdict on a run that reached a terminal. */
export function ended(run: RunRef, spec: Spec, state: State): Verdict {
  const { $route: route, $failures: failures, $counts } = state;
  const short = failures.find(({ code }) => code === "cap") ?? failures.find(isForLackOfRoom);
  if (short) return stopped(run, { code: short.code as ErrorCode, message: describe(short) });

  const resumable = failures.length > 0;
  const retry = resumable ? `${summarise(failures)} Retry with: ${resume(run, "--retry-failed")}` : "";
  const error = shortfall(spec, route.at(-1) as Hop, state, $counts.left);
  if (error) {
    const reason = `${error.message} ${retry}`.trim();
    return { status: error.code === "budget" ? "exhausted" : "failed", code: error.code, reason, resumable };
  }
  return resumable
    ? { status: "partial", code: "failures", reason: retry, resumable }
    : { status: "done", code: null, reason: null, resumable };
}

function describe({ item, message }: Failure): string {
  return item === undefined ? message : `${item}: ${message}`;
}

function summarise(failures: Failure[]): string {
  const noun = failures.every(({ item }) => item !== undefined) ? "item" : "step";
  const names = failures.slice(0, 3).map(({ item, node }) => item ?? node);
  return `${plural(failures.length, noun)} failed (${names.join(", ")}${failures.length > 3 ? ", …" : ""}).`;
}
