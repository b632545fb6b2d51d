import leven, { closestMatch } from "leven";
import type { z } from "zod";
import type { Caps } from "./caps.js";
import type { ErrorRemedy } from "./run/remedy.js";

/**
 * Every error code, with the scope of the work that it stops.
 *
 * - `request`: the caller asked for something wrong, and nothing ran.
 * - `step`: one step or item failed. `onError` can route around it.
 * - `run`: the run stops where it is, and can be resumed.
 * - `person`: the step and its run wait for a person's answer.
 * - `batch`: they wait for a provider's batch.
 */
const ERROR_SCOPES = {
  bad_input: "request",
  bad_setting: "request",
  bad_workflow: "request",
  not_found: "request",
  untrusted: "request",
  busy: "request",
  refused: "request",

  bad_reply: "step",
  bad_value: "step",
  rejected: "step",
  requires: "step",
  tool: "step",
  denied: "step",
  stale_approval: "step",
  too_many_items: "step",
  too_many_calls: "step",
  exception: "step",
  budget: "step",
  failed: "step",
  empty: "step",

  unavailable: "run",
  cut_off: "run",
  endpoint: "run",
  cap: "run",
  account: "run",
  timeout: "run",
  rate_limit: "run",
  cancelled: "run",
  closed: "run",
  out: "run",
  missing: "run",
  lease_lost: "run",
  store: "run",
  diverged: "run",
  internal: "run",

  question: "person",
  approval: "person",
  unknown_outcome: "person",
  repeat: "person",

  batch: "batch",
} as const;

export type ErrorCode = keyof typeof ERROR_SCOPES;

export const ERROR_CODES = Object.keys(ERROR_SCOPES);

/** The only error class that awf throws. The message says what was wrong, where, and what to do. */
export class AwfError extends Error {
  override name = "AwfError";
  /** What the caller can do next, if a method of the runtime can help. */
  declare readonly remedy?: ErrorRemedy;
  /** The cap that was reached, or that cannot be enforced. */
  declare readonly cap?: keyof Caps;
  /** The input or option that is at fault, if that is known. */
  declare readonly field?: string;

  constructor(
    /** A stable word to branch on. */
    readonly code: ErrorCode,
    message: string,
    { cause, ...details }: ErrorOptions & Pick<AwfError, "remedy" | "cap" | "field"> = {},
  ) {
    super(message, cause === undefined ? undefined : { cause });
    Object.assign(this, details);
  }
}

export function errorScopeOf({ code }: { code: ErrorCode }): (typeof ERROR_SCOPES)[ErrorCode] {
  return ERROR_SCOPES[code];
}

/** Whether the step only waits, and runs again later. Work beside it goes on meanwhile. */
export function isWait(error: { code: ErrorCode }): boolean {
  return errorScopeOf(error) === "person" || error.code === "batch";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function asAwfError(error: unknown): AwfError {
  return error instanceof AwfError ? error : new AwfError("internal", messageOf(error), { cause: error });
}

export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 5)
    .map((issue) => `${issue.path.length > 0 ? `${issue.path.join(".")}: ` : ""}${issueMessage(issue)}`)
    .join("; ");
}

/** For an invalid key, zod's own message is generic and the reason is in a nested issue. */
export function issueMessage(issue: z.core.$ZodIssue): string {
  return (issue.code === "invalid_key" && issue.issues[0]?.message) || issue.message;
}

/** Parses external input. If it is invalid, throws an error whose message starts with `what`. */
export function parse<T>(schema: z.ZodType<T>, value: unknown, code: ErrorCode, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const field = parsed.error.issues[0]?.path.find((key) => key !== "caps");
  throw new AwfError(
    code,
    `${what}: ${describeIssues(parsed.error)}.`,
    typeof field === "string" ? { field } : {},
  );
}

/** Marks an error as being about this input. */
export function aboutField(field: string, error: unknown): unknown {
  return error instanceof AwfError ? Object.assign(error, { field }) : error;
}

/** Returns the name that `given` is most likely a typo of, if any is close enough. */
export function nearest(given: string, names: Iterable<string>): string | undefined {
  const byFolded = new Map(Array.from(names, (name) => [name.toLowerCase(), name]));
  const typed = given.slice(0, 100).toLowerCase();
  const letters = (text: string): string => text.split("").sort().join("");
  // In a short name, two edits count as a typo only if they swap letters.
  const near = [...byFolded.keys()].filter(
    (name) => typed.length > 4 || leven(typed, name) < 2 || letters(typed) === letters(name),
  );
  return byFolded.get(closestMatch(typed, near, { maxDistance: 2 }) ?? "");
}

/** The advice that ends a message about an unknown name: the likely name, or else all of them. */
export function choices(names: Iterable<string>, given?: string): string {
  const all = [...names];
  const meant = given === undefined ? undefined : nearest(given, all);
  if (meant !== undefined) return `Did you mean "${meant}"?`;
  return all.length > 0 ? `Choose from: ${all.join(", ")}.` : "None is declared.";
}

/** Describes the first key that looks like a typo of a known key. Other keys may belong to other programs. */
export function misspeltKeyAmong(object: object, known: string[]): string | undefined {
  const typo = Object.keys(object).find((key) => !known.includes(key) && nearest(key, known));
  return typo && `there is no key "${typo}". ${choices(known, typo)}`;
}
