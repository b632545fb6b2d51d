import type { JsonSchema } from "./fields.js";
import { clip, oneLine } from "./values.js";

/** What a run can ask of a person. */
export type Request =
  /** An ask node's question, and the type of its answer. */
  | { kind: "question"; question: string; type: JsonSchema }
  /** A call of a `once` tool: its end was not seen, or its step has called that tool before. */
  | { kind: "unknown_outcome" | "repeat"; tool: string; args: unknown };

/** A request that has no answer yet. `path` is its place in the run. */
export type Waiting = Request & { id: string; path: string };

/** How a person settles a call: make it, or go on as if it had given this result. */
export type Resolution = { retry: true } | { retry: false; result?: unknown };

/** What is asked, and the command that answers it. */
export function describeWait(wait: Waiting): string {
  if (wait.kind === "question") {
    return `It asks: ${clip(wait.question.trim(), 8000)}\nAnswer with: awf answer ${wait.id} TEXT`;
  }
  const call = `${wait.tool} ${oneLine(JSON.stringify(wait.args), 200)}`;
  const resolve = `awf resolve ${wait.id}`;
  return wait.kind === "repeat"
    ? `The step ${wait.path} has already called ${wait.tool}, and would now call it again: ${call}\n` +
        `To let the earlier call stand: ${resolve} --done. To make this one too: ${resolve} --retry`
    : `It stopped during the call ${call}, so nobody knows if that took effect.\n` +
        `If it did: ${resolve} --done. If it did not: ${resolve} --retry`;
}
