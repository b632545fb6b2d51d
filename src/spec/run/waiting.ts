import type { JsonSchema } from "../data/fields.js";
import { clip } from "../values.js";
import type { Remedy } from "./remedy.js";

/** What a run can ask of a person. */
export type PersonRequest =
  /** An ask node's or an agent's question, and the type of its answer. */
  | { kind: "question"; question: string; type: JsonSchema }
  /** A call that may be made only once a person has approved these very arguments. */
  | { kind: "approval"; tool: string; args: unknown }
  /** A call of a `once` tool: its end was not seen, or its step has called that tool before. */
  | { kind: "unknown_outcome" | "repeat"; tool: string; args: unknown };

/** A request that has no answer yet. `path` is its place in the run, and `expiresAt` is in ms since 1970. */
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

const SHOWN = 8000;

/** Spells out the characters that cannot be seen, or that turn a text round. */
export function escapeInvisible(text: string): string {
  const spelt = (sign: string): string =>
    sign
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join("");
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, spelt);
}

/** A call with all of its arguments. */
export function describeCall({ tool, args }: { tool: string; args: unknown }): string {
  return `${tool} ${escapeInvisible(JSON.stringify(args))}`;
}

/** How a person settles a call: make it, or go on as if it had given this result. */
export interface Resolution {
  retry: boolean;
  result?: unknown;
}

/** What a run asks of a person, in a sentence. */
export function describeWait(wait: Waiting): string {
  if (wait.kind === "question") return `It asks: ${clip(wait.question.trim(), SHOWN)}`;
  const whole = describeCall(wait);
  const call =
    whole.length > SHOWN ? `${clip(whole, SHOWN)} (cut: the result's "waiting" has all of it)` : whole;
  if (wait.kind === "repeat")
    return `The step ${wait.path} has already called ${wait.tool}, and would now call it again: ${call}`;
  if (wait.kind === "unknown_outcome")
    return `No end was seen of the call ${call}, so its outcome is unknown.`;
  if (!isPending(wait)) return `The approval ${wait.id} has expired, which denies the call: ${call}`;
  const until = wait.expiresAt ? `, until ${new Date(wait.expiresAt).toISOString()}` : "";
  return `It needs a person's approval${until}, to call: ${call}`;
}

export function remedyForRequest(run: string, { id, kind }: Waiting): Remedy {
  return { action: kind === "question" ? "answer" : kind === "approval" ? "approve" : "resolve", run, id };
}
