/** Formats results as text, in the same way for every surface. */

import { itemNameOf } from "../spec/data/items.js";
import { isEvaluationReport } from "../spec/evaluation/report.js";
import {
  type Group,
  type ItemResult,
  isItemResult,
  type Range,
  type Result,
  usageText,
} from "../spec/run/result.js";
import { formatDuration, formatUsd, inlineMarkdown, isRecord, plural } from "../spec/values.js";
import { reportMarkdown } from "./evaluation-text.js";

/** Joins the texts that are not empty, with a blank line between them. */
export function paragraphs(...texts: (string | null | undefined)[]): string {
  return texts.filter(Boolean).join("\n\n");
}

export function statusLine({ status, run, thread, provider, usage }: Result): string {
  return [status, `run ${run}`, `thread ${thread}`, provider, usageText(usage)].join(" · ");
}

/** What a result says of the table that it wrote, and of the items that its sample left out. */
export function tableAndSampleLines({ table, sample }: Result): string[] {
  const errors = table?.failed
    ? ` See the last column for the ${table.failed.toLocaleString("en")} with an error.`
    : "";
  const lines = table ? [`Wrote ${plural(table.rows, "row")} to ${table.file}.${errors}`] : [];
  if (!sample) return lines;
  const { size, total, projected } = sample;
  const what = `This was a sample of ${size.toLocaleString("en")} of ${plural(total, "item")}.`;
  if (!projected) return [...lines, `${what} The endpoint counts no tokens, so nothing can be projected.`];
  const words = (range: Range | null, format: (amount: number) => string, unit = ""): string[] => {
    if (!range?.high) return [];
    const [low, high] = [format(range.low), format(range.high)];
    return [`${format(range.estimate)}${unit}${low === high ? "" : ` (${low} to ${high})`}`];
  };
  const figures = [
    ...words(projected.usd, formatUsd),
    ...words(projected.tokens, (tokens) => Number(tokens.toPrecision(3)).toLocaleString("en"), " tokens"),
    ...words(projected.seconds, (seconds) => formatDuration(1000 * seconds)),
  ];
  return [...lines, `${what} All of them would take about ${new Intl.ListFormat("en-GB").format(figures)}.`];
}

/** The columns of an output that is a list of objects which all have the same keys. */
export function columnsOf(output: unknown): string[] | undefined {
  if (!Array.isArray(output) || !output.every(isRecord) || isItemResults(output) || isGroups(output))
    return undefined;
  const columns = Object.keys(output[0] ?? {});
  const isAlike = output.every(
    (row) => Object.keys(row).length === columns.length && columns.every((key) => key in row),
  );
  return columns.length > 0 && isAlike ? columns : undefined;
}

/** A worker's log line for a run that has stopped. It omits what a waiting run asks, which may be private. */
export function workerLine(result: Result): string {
  const { workflow, run, status, code, reason } = result;
  if (code === "closed") return `${workflow} · handed back · run ${run}`;
  return [workflow, statusLine(result), status !== "waiting" && reason].filter(Boolean).join(" · ");
}

export function isItemResults(output: unknown): output is ItemResult[] {
  return Array.isArray(output) && output.length > 0 && output.every(isItemResult);
}

/** Whether an output is that of `map-reduce` with groups. */
export function isGroups(output: unknown): output is Group[] {
  const isOne = (value: unknown): boolean =>
    isRecord(value) && Object.keys(value).join() === "group,count,summary,error";
  return Array.isArray(output) && output.length > 0 && output.every(isOne);
}

function groupSection({ group, count, summary, error }: Group): string {
  return `## ${inlineMarkdown(group) || "(empty)"} (${plural(count, "item")})\n\n${paragraphs(summary ?? "There is no answer.", error)}`;
}

/** Returns a string unchanged, a map's results or groups as one Markdown section each, and anything else as JSON. */
export function outputText(output: unknown): string {
  if (output === null || typeof output === "string") return output ?? "";
  if (isEvaluationReport(output)) return reportMarkdown(output);
  if (isGroups(output)) return paragraphs(...output.map(groupSection));
  if (!isItemResults(output)) return JSON.stringify(output, null, 2);
  const section = ({ item, ok, value }: ItemResult, index: number): string =>
    ok ? `## ${itemNameOf(item, index)}\n\n${outputText(value)}` : "";
  return paragraphs(...output.map(section));
}
