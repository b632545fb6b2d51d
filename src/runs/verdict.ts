import type { State } from "../compiler/state-graph.js";
import { type Caps, SPEND_CAPS } from "../spec/caps.js";
import type { AwfError, ErrorCode } from "../spec/errors.js";
import { errorScopeOf } from "../spec/errors.js";
import type { Held, Remedy } from "../spec/run/remedy.js";
import { plainResume } from "../spec/run/remedy.js";
import type { Failure, Result, Status, Verdict } from "../spec/run/result.js";
import type { Waiting } from "../spec/run/waiting.js";
import { isPending, remedyForRequest } from "../spec/run/waiting.js";
import type { Spec } from "../spec/schema.js";
import type { Hop } from "../spec/transition.js";
import { incompleteError, spentBudget } from "../spec/transition.js";
import type { Scope } from "../spec/values.js";
import { plural } from "../spec/values.js";
import type { PartialResults, Run } from "../store/runs/run.js";

/** How far a run has got. */
export interface RunProgress {
  spec: Spec;
  state: State;
  unfinished: PartialResults;
  /** Its output from before it was restarted, which is kept until it has a new one. */
  earlier?: Scope;
  /** Set where an error has just stopped it. */
  error?: AwfError;
}

/** The status after each error that stops a run. Any other error leaves it `failed`. */
const STATUS_AFTER: Partial<Record<ErrorCode, Status>> = {
  budget: "exhausted",
  cap: "exhausted",
  account: "exhausted",
  timeout: "exhausted",
  rate_limit: "exhausted",
  cut_off: "exhausted",
  cancelled: "cancelled",
  closed: "interrupted",
  store: "interrupted",
  out: "interrupted",
  missing: "interrupted",
};

/** Whether a higher limit would mend a failure: items that a cap kept out, or a reply that was cut off. */
export function needsHigherLimit({ code }: Failure): boolean {
  return code === "cap" || code === "cut_off";
}

/** How a run's execution ended, with the cap that stopped it if one did. */
export function verdictOf({ spec, state, error }: RunProgress): Verdict & Pick<AwfError, "cap"> {
  const { $route: route, $failures: failures, $counts } = state;
  const hasFailures = failures.length > 0;
  if (error) return { ...verdictOnError(error, hasFailures), cap: error.cap };

  const limited = failures.find(({ code }) => code === "cap") ?? failures.find(needsHigherLimit);
  if (limited) {
    const message = limited.item === undefined ? limited.message : `${limited.item}: ${limited.message}`;
    return { ...verdictOnError({ code: limited.code as ErrorCode, message }), cap: limited.cap };
  }
  const failed = hasFailures ? summarise(failures) : "";
  const last = route.at(-1) as Hop;
  const incomplete = incompleteError(spec, last, state, $counts.left);
  if (incomplete) {
    const budget = spentBudget(spec, last, $counts.left);
    const cause = budget
      ? `The run used up the budget "${budget}", and stopped at the node "${last.from}". To allow more, raise that budget in the workflow or its options, and start a new run.`
      : incomplete.message;
    const reason = `${cause} ${failed}`.trim();
    return {
      status: STATUS_AFTER[incomplete.code] ?? "failed",
      code: incomplete.code,
      reason,
      resumable: hasFailures,
    };
  }
  return hasFailures
    ? { status: "partial", code: "failures", reason: failed, resumable: true }
    : { status: "done", code: null, reason: null, resumable: false };
}

export function verdictOnError(error: Pick<AwfError, "code" | "message">, hasFailures = false): Verdict {
  const { code, message } = error;
  const status = errorScopeOf(error) === "person" ? "waiting" : (STATUS_AFTER[code] ?? "failed");
  // No resume refills a budget that a called workflow has used up.
  const resumable = code !== "budget" || hasFailures;
  return { status, code, reason: message.replace(/[^.!?]$/, "$&."), resumable };
}

function summarise(failures: Failure[]): string {
  const failed = failures.filter(({ code }) => code !== "unsupported");
  const claims = failures.length - failed.length;
  const unsupported = claims > 0 && `${plural(claims, "claim")} ${claims === 1 ? "is" : "are"} unsupported.`;
  return [failed.length > 0 && summariseFailed(failed), unsupported].filter(Boolean).join(" ");
}

function summariseFailed(failures: Failure[]): string {
  const noun = failures.every(({ item }) => item !== undefined) ? "item" : "step";
  const names = failures.slice(0, 3).map(({ item, node }) => item ?? node);
  return `${plural(failures.length, noun)} failed (${names.join(", ")}${failures.length > 3 ? ", …" : ""}).`;
}

/** What a remedy depends on, beside the run's record. */
export interface RemedyFacts {
  hasFailures: boolean;
  waiting: Waiting[];
  cap: keyof Caps | null;
  /** Set if a cap or the account has stopped the run. */
  held?: Held;
}

/** What would take a run further. It is worked out from stored data, so runs of any release have one. */
export function remedyOf(run: Run, { hasFailures, waiting, cap, held }: RemedyFacts): Remedy | null {
  const { id, status, code, resumable, options } = run;
  if (status === "running") return { action: "wait", run: id };
  // The run has stored its workflow and its input, so it would meet the same limit again.
  if (!resumable || (code === "too_many_items" && !hasFailures)) return null;
  const request = status === "waiting" && waiting.find(isPending);
  if (request) return remedyForRequest(id, request);

  const resume = plainResume(id);
  if (code === "rate_limit") return { ...resume, afterSeconds: 60 };
  if (code === "cut_off") return { ...resume, raise: ["maxOutputTokens"] };
  // Released requests still count as calls, so releasing them does nothing for that cap.
  const releasable = held?.tokens && cap !== "maxCalls" ? { held } : {};
  if (code === "account") return { ...resume, raise: ["account"], account: options.account, ...releasable };
  if (code === "cap" || code === "timeout") {
    const set = SPEND_CAPS.filter((name) => name in options.caps);
    const raise = code === "timeout" ? (["timeout"] as const) : cap ? [cap] : set;
    const [only, other] = raise;
    return {
      ...resume,
      raise: [...raise],
      ...(only && !other && { limit: options.caps[only] }),
      ...releasable,
    };
  }
  const hasFailed = status === "failed" || status === "partial" || code === "budget";
  return {
    ...resume,
    retryFailed: hasFailed && (hasFailures || errorScopeOf({ code: code as ErrorCode }) === "step"),
  };
}

/** Whether a run needs only a process to continue: its own has stopped, or nothing that it waited for is open. */
export function isStalled({ status, code, remedy }: Result): boolean {
  if (remedy?.action !== "resume") return false;
  return status === "waiting" || code === "interrupted" || code === "closed" || code === "store";
}
