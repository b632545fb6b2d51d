import { usageText } from "../spec/run/result.js";

/** A result in words, the same on every surface. */

import { itemNameOf } from "../spec/data/items.js";
import type { ItemResult, Result } from "../spec/run/result.js";
import { isRecord } from "../spec/values.js";

export function statusLine({ status, run, thread, provider, usage }: Result): string {
  return [status, `run ${run}`, `thread ${thread}`, provider, usageText(usage)].join(" · ");
}

/** What a worker logs of a run that has stopped. It leaves out what a waiting run asks, which may be private. */
export function workerLine(result: Result): string {
  const { workflow, run, status, code, reason } = result;
  if (code === "closed") return `${workflow} · handed back · run ${run}`;
  return [workflow, statusLine(result), status !== "waiting" && reason].filter(Boolean).join(" · ");
}

export function isItemResults(output: unknown): output is ItemResult[] {
  const isOne = (value: unknown): boolean =>
    isRecord(value) && "item" in value && "ok" in value && "value" in value;
  return Array.isArray(output) && output.length > 0 && output.every(isOne);
}

/** Text as it is, a map's results as a section each, and anything else as JSON. */
export function outputText(output: unknown): string {
  if (output === null || typeof output === "string") return output ?? "";
  if (!isItemResults(output)) return JSON.stringify(output, null, 2);
  return output
    .flatMap(({ item, ok, value }, index) =>
      ok ? [`## ${itemNameOf(item, index)}\n\n${outputText(value)}`] : [],
    )
    .join("\n\n");
}
