/** Formats results as text, in the same way for every surface. */

import { itemNameOf } from "../spec/data/items.js";
import { type ItemResult, type Result, usageText } from "../spec/run/result.js";
import { isRecord } from "../spec/values.js";

/** Joins the texts that are not empty, with a blank line between them. */
export function paragraphs(...texts: (string | null | undefined)[]): string {
  return texts.filter(Boolean).join("\n\n");
}

export function statusLine({ status, run, thread, provider, usage }: Result): string {
  return [status, `run ${run}`, `thread ${thread}`, provider, usageText(usage)].join(" · ");
}

/** A worker's log line for a run that has stopped. It omits what a waiting run asks, which may be private. */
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

/** Returns a string unchanged, a map's results as one Markdown section each, and anything else as JSON. */
export function outputText(output: unknown): string {
  if (output === null || typeof output === "string") return output ?? "";
  if (!isItemResults(output)) return JSON.stringify(output, null, 2);
  const section = ({ item, ok, value }: ItemResult, index: number): string =>
    ok ? `## ${itemNameOf(item, index)}\n\n${outputText(value)}` : "";
  return paragraphs(...output.map(section));
}
