import { reasonWithCommand, requestWithCommand } from "../api/remedy-commands.js";
import { outputText, paragraphs, statusLine, tableAndSampleLines } from "../api/result-text.js";
import type { Caps } from "../spec/caps.js";
import type { Result } from "../spec/run/result.js";
import { clip, plural } from "../spec/values.js";
import { pageOf } from "./pages.js";
import type { ToolResult } from "./protocol.js";
import { nextCall, toolCall } from "./remedy-tools.js";

const LIST_BYTES = 3000;
const MAX_PASSAGE = 300;
const MAX_REASON = 2000;

export interface ReplyContext {
  /** The server's caps. */
  ceilings: Caps;
  /** Set while this server is executing the run, or asking the user about it. */
  progress?: string;
  notes: string[];
}

/** Formats a result for a model: the status first, then what to call next, then one page of output. */
export function runReply(result: Result, { ceilings, progress, notes }: ReplyContext): ToolResult {
  const { status, ...rest } = result;
  const { run, sources = [] } = result;
  const { text: page, pages } = pageOf(outputText(result.output));
  const failures = result.failures.map((failure) => ({ ...failure, message: clip(failure.message, 500) }));
  const lists = {
    route: truncateList(result.route.toReversed()).reverse(),
    failures: truncateList(failures),
    waiting: truncateList(result.waiting),
    sources: truncateList(sources.map((source) => ({ ...source, text: clip(source.text, MAX_PASSAGE) }))),
  };
  const read = (what: object): string => toolCall("run_output", { run, ...what });
  const more = (["route", "failures", "waiting", "sources"] as const).map((part) => {
    const omitted = (result[part]?.length ?? 0) - lists[part].length;
    return omitted > 0 && `Of its ${part}, ${omitted} more can be read with ${read({ part })}.`;
  });
  if (pages > 1)
    more.unshift(`The output has ${plural(pages, "page")}. For the next, call ${read({ page: 2 })}.`);
  const next =
    [nextCall(result, ceilings, progress !== undefined), ...more].filter(Boolean).join(" ") || null;
  const reason =
    status === "waiting" ? reasonWithCommand(result) : result.reason && clip(result.reason, MAX_REASON);
  const warnings = [...new Set([...notes, ...result.warnings])];

  const text = paragraphs(
    `${statusLine(result)}${progress ? `\n${progress}` : ""}`,
    ...new Set([reason, ...lists.waiting.map((request) => requestWithCommand(run, request))]),
    lists.failures.map(({ item, node, message }) => `Failed: ${item ?? node}: ${message}`).join("\n"),
    ...warnings,
    ...tableAndSampleLines(result),
    next,
    page && (status === "done" || status === "partial" ? page : `The work so far:\n\n${page}`),
  );
  // A map's results also contain its items, which can be far longer than the results' text.
  const isTooLong = pages > 1 || pageOf(JSON.stringify(result.output)).pages > 2;
  const output = isTooLong ? page : result.output;
  const shortened = { ...rest, ...lists, sources: result.sources && lists.sources, reason, warnings, output };
  return {
    content: [{ type: "text", text }],
    structuredContent: { status, next, progress: progress ?? null, pages, ...shortened },
    isError: status === "failed",
  };
}

/** Keeps as many leading entries as fit in `LIST_BYTES`. */
function truncateList<T>(list: T[]): T[] {
  let bytes = 0;
  const end = list.findIndex((entry) => (bytes += Buffer.byteLength(JSON.stringify(entry))) > LIST_BYTES);
  return end < 0 ? list : list.slice(0, end);
}
