import type { JsonSchema } from "../data/fields.js";
import { clip } from "../values.js";
import type { Remedy } from "./remedy.js";

/** What a run can ask of a person. */
export type PersonRequest =
  /** An ask node's or an agent's question, and the type of its answer. */
  | { kind: "question"; question: string; type: JsonSchema }
  /** A call that may be made only once a person has approved exactly these arguments. */
  | { kind: "approval"; tool: string; args: unknown }
  /**
   * A call of a `once` tool that was started but has no recorded result, or whose step already called the tool.
   * A batch that cannot be found again is an `unknown_outcome` too, and has a `reason`.
   */
  | { kind: "unknown_outcome" | "repeat"; tool: string; args: unknown; reason?: string };

/** A request that has no answer yet. `path` is its position in the run, and `expiresAt` is in ms since 1970. */
export type Waiting = PersonRequest & { id: string; path: string; expiresAt?: number };

/** Whether a request can still be answered. */
export function isPending({ expiresAt = Infinity }: Waiting): boolean {
  return expiresAt > Date.now();
}

/** The answer to an approval. */
export interface Decision {
  approved: boolean;
  reason?: string;
}

const MAX_SHOWN = 8000;

/** Replaces invisible characters, and those that change the direction of text, with Unicode escapes. */
export function escapeInvisible(text: string): string {
  const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) => char.split("").map(escapeUnit).join(""));
}

/** Formats a call with all of its arguments, for a person to check. */
export function describeCall({ tool, args }: { tool: string; args: unknown }): string {
  return `${tool} ${escapeInvisible(JSON.stringify(args))}`;
}

/** A person's decision on a `once` call: make it again, or continue as if it had returned `result`. */
export interface Resolution {
  retry: boolean;
  result?: unknown;
}

/** What a run asks of a person, in a sentence. */
export function describeWait(wait: Waiting): string {
  if (wait.kind === "question") return `It asks: ${clip(wait.question.trim(), MAX_SHOWN)}`;
  const whole = describeCall(wait);
  const note = whole.length > MAX_SHOWN ? ` (cut: the result's "waiting" has all of it)` : "";
  const call = `${clip(whole, MAX_SHOWN)}${note}`;
  if (wait.kind === "repeat")
    return `The step ${wait.path} has already called ${wait.tool}, and would now call it again: ${call}`;
  if (wait.kind === "unknown_outcome")
    return wait.reason ?? `awf did not see the call ${call} finish, so its outcome is unknown.`;
  if (!isPending(wait)) return `The approval ${wait.id} has expired, which denies the call: ${call}`;
  const until = wait.expiresAt ? ` before ${new Date(wait.expiresAt).toISOString()}` : "";
  return `It needs a person's approval${until} to call: ${call}`;
}

export function remedyForRequest(run: string, { id, kind }: Waiting): Remedy {
  return { action: kind === "question" ? "answer" : kind === "approval" ? "approve" : "resolve", run, id };
}
