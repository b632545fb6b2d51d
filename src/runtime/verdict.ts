import { type AwfError, type ErrorCode, reachOf } from "../spec/errors.js";
import type { Failure, Status, Verdict } from "../spec/result.js";
import { routesOf, type Spec } from "../spec/schema.js";
import { isBlank, isEmpty, plural, type Scope } from "../spec/values.js";
import type { Run } from "../store/runs.js";
import type { State } from "./compile.js";

/** The first of the declared outputs that is not empty, or failing that an empty list. */
export function outputOf({ output }: Spec, fields: Scope): unknown {
  const values = output.map((name) => fields[name]);
  return values.find((value) => !isEmpty(value)) ?? values.find((value) => !isBlank(value)) ?? null;
}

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
  const flag = hasFailures || reachOf(error) === "step" ? "--retry-failed" : "";
  const [status, wayOn] = STOPS[error.code] ?? ["failed", () => `Try again with: ${resume(run, flag)}`];
  const reason = `${error.message.replace(/[^.!?]$/, "$&.")} ${wayOn(run)}`;
  return { status, code: error.code, reason, resumable: true };
}

/** The verdict on a run that reached a terminal. */
export function ended(run: RunRef, spec: Spec, state: State): Verdict {
  const { $route: route, $failures: failures } = state;
  const { from = "", to, why, error } = route.at(-1) ?? {};
  const short = failures.find(({ code }) => code === "cap") ?? failures.find(isForLackOfRoom);
  if (short) return stopped(run, { code: short.code as ErrorCode, message: describe(short) });

  const resumable = failures.length > 0;
  const retry = resumable ? ` ${summarise(failures)} Retry with: ${resume(run, "--retry-failed")}` : "";
  const verdict = (status: Status, code: string, reason: string): Verdict => ({
    status,
    code,
    reason: `${reason}${retry}`.trim(),
    resumable,
  });
  const ending = `It ended at ${from}${why ? `: ${why.replace(/\.$/, "")}` : ""}.`;

  if (to === "failed")
    return verdict("failed", "failed", error && !resumable ? `${ending} ${error}` : ending);
  if (to === "exhausted") {
    const node = spec.nodes[from];
    const spent = (node ? routesOf(node) : []).find(
      ({ spend }) => spend && state.$counts.left[spend] === 0,
    )?.spend;
    return verdict("exhausted", "budget", `${ending}${spent ? ` Run it again with a larger ${spent}.` : ""}`);
  }
  if (isBlank(outputOf(spec, state))) {
    return verdict("failed", "empty", `It reached done with nothing in ${spec.output.join(" or ")}.`);
  }
  return resumable
    ? verdict("partial", "failures", "")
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
