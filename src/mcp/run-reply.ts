import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { reasonWithCommand, requestWithCommand } from "../api/remedy-commands.js";
import { outputText, statusLine } from "../api/result-text.js";
import type { Caps } from "../spec/caps.js";
import type { Result } from "../spec/run/result.js";
import { clip, plural } from "../spec/values.js";
import { pageOf } from "./pages.js";
import { nextCall } from "./remedy-tools.js";

const LIST_BYTES = 3000;
const MAX_REMARK = 2000;

export interface ReplyContext {
  /** The server's caps. */
  ceilings: Caps;
  /** Set while this server is at work on the run, or asks its user. */
  progress?: string;
  notes: string[];
}

/** A result as a model can take it in: the status first, then what to call next, then one page of output. */
export function runReply(result: Result, { ceilings, progress, notes }: ReplyContext): CallToolResult {
  const { status, ...rest } = result;
  const { run } = result;
  const { text: page, pages } = pageOf(outputText(result.output));
  const lists = {
    route: firstOf(result.route.toReversed()).reverse(),
    failures: firstOf(
      result.failures.map((failure) => ({ ...failure, message: clip(failure.message, 500) })),
    ),
    waiting: firstOf(result.waiting),
  };
  const more = (["route", "failures", "waiting"] as const).flatMap((part) => {
    const omitted = result[part].length - lists[part].length;
    return omitted > 0
      ? [`Of its ${part}, ${omitted} more can be read with run_output ${JSON.stringify({ run, part })}.`]
      : [];
  });
  if (pages > 1)
    more.unshift(
      `The output has ${plural(pages, "page")}. For the next, call run_output ${JSON.stringify({ run, page: 2 })}.`,
    );
  const next =
    [nextCall(result, ceilings, progress !== undefined), ...more].filter(Boolean).join(" ") || null;
  const reason =
    status === "waiting" ? reasonWithCommand(result) : result.reason && clip(result.reason, MAX_REMARK);
  const warnings = [...new Set([...notes, ...result.warnings])];

  const remarks = [
    `${statusLine(result)}${progress ? `\n${progress}` : ""}`,
    ...new Set([reason, ...lists.waiting.map((request) => requestWithCommand(run, request))]),
    lists.failures.map(({ item, node, message }) => `Failed: ${item ?? node}: ${message}`).join("\n"),
    ...warnings,
    next,
    page && (result.status === "done" || result.status === "partial" ? page : `The work so far:\n\n${page}`),
  ];
  return {
    content: [{ type: "text", text: remarks.filter(Boolean).join("\n\n") }],
    structuredContent: {
      status,
      next,
      progress: progress ?? null,
      pages,
      ...rest,
      ...lists,
      reason,
      warnings,
      output: pages > 1 ? page : fitting(result.output, page),
    },
    isError: result.status === "failed",
  };
}

/** A map's results hold their items too, which can be far longer than its text. */
function fitting(output: unknown, text: string): unknown {
  return pageOf(JSON.stringify(output)).pages > 2 ? text : output;
}

/** As many as fit beside a page. */
function firstOf<T>(list: T[]): T[] {
  let bytes = 0;
  const end = list.findIndex((entry) => (bytes += Buffer.byteLength(JSON.stringify(entry))) > LIST_BYTES);
  return end < 0 ? list : list.slice(0, end);
}
