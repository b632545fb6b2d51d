import leven, { closestMatch } from "leven";
import type { z } from "zod";
import type { Caps } from "./caps.js";
import type { Remedy } from "./run/remedy.js";

/**
 * Every error code, with what it does to the work at hand.
 *
 * - `request`: the caller asked for something wrong, and nothing ran.
 * - `step`: one step or item failed. `onError` can route around it.
 * - `run`: the run stops where it is, and can be resumed.
 * - `person`: the step waits for an answer, and the run with it.
 */
const REACH = {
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
  budget: "step",
  failed: "step",
  empty: "step",

  unavailable: "run",
  cut_off: "run",
  endpoint: "run",
  cap: "run",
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
} as const;

export type ErrorCode = keyof typeof REACH;

export const ERROR_CODES = Object.keys(REACH);

/** The one error that awf throws. The message says what was wrong, where, and what to do. */
export class AwfError extends Error {
  override name = "AwfError";
  /** What the caller can do about it, where that is a call of the runtime. */
  declare readonly remedy?: Remedy;
  /** The cap that was reached, or that cannot be enforced. */
  declare readonly cap?: keyof Caps;

  constructor(
    /** A stable word to branch on. */
    readonly code: ErrorCode,
    message: string,
    { cause, ...details }: ErrorOptions & Pick<AwfError, "remedy" | "cap"> = {},
  ) {
    super(message, cause === undefined ? undefined : { cause });
    Object.assign(this, details);
  }
}

export function errorScopeOf({ code }: { code: ErrorCode }): (typeof REACH)[ErrorCode] {
  return REACH[code];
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
    .map((issue) =>
      issue.code === "invalid_key" ? { ...issue, message: issue.issues[0]?.message ?? issue.message } : issue,
    )
    .map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message))
    .join("; ");
}

/** Parses a value at the edge of the program. `what` opens the message if it does not fit. */
export function parse<T>(schema: z.ZodType<T>, value: unknown, code: ErrorCode, what: string): T {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new AwfError(code, `${what}: ${describeIssues(parsed.error)}.`);
  return parsed.data;
}

/** The name that was most likely meant by an unknown one. */
export function nearest(given: string, names: Iterable<string>): string | undefined {
  const byFolded = new Map(Array.from(names, (name) => [name.toLowerCase(), name]));
  const typed = given.slice(0, 100).toLowerCase();
  const letters = (text: string): string => text.split("").sort().join("");
  // In a short name, two edits are a slip only if they swap letters.
  const near = [...byFolded.keys()].filter(
    (name) => typed.length > 4 || leven(typed, name) < 2 || letters(typed) === letters(name),
  );
  return byFolded.get(closestMatch(typed, near, { maxDistance: 2 }) ?? "");
}

/** The end of a message about an unknown name. */
export function choices(names: Iterable<string>, given?: string): string {
  const all = [...names];
  const meant = given === undefined ? undefined : nearest(given, all);
  if (meant !== undefined) return `Did you mean "${meant}"?`;
  return all.length > 0 ? `Choose from: ${all.join(", ")}.` : "None is declared.";
}

/** Of an object that may hold other programs' keys, what is wrong with the first that looks like a misspelt one of these. */
export function misspeltKeyAmong(object: object, known: string[]): string | undefined {
  const slip = Object.keys(object).find((key) => !known.includes(key) && nearest(key, known));
  return slip && `there is no key "${slip}". ${choices(known, slip)}`;
}
