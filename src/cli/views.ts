import type { OperationName, OutputOf } from "../runtime/operations.js";
import { dollars, isItemResults, outputText, statusLine, usageText } from "../runtime/report.js";
import type { Result, Status } from "../spec/result.js";
import { oneLine, plural } from "../spec/values.js";
import { describeWait } from "../spec/waiting.js";
import { hopText } from "./progress.js";
import { note, print, table } from "./terminal.js";

const EXIT_CODES: Record<Status, number> = {
  done: 0,
  running: 0,
  failed: 1,
  partial: 3,
  exhausted: 3,
  interrupted: 3,
  waiting: 4,
  cancelled: 130,
};

const LISTED_FAILURES = 20;

/** How an operation appears on the command line. */
export interface View<Output = unknown> {
  /** The words that call it. */
  command: string;
  show(output: Output, input: Record<string, unknown>): void;
  exitCode?(output: Output): number;
  /** It does a run's work, and so shows progress and is cancelled by Ctrl-C. */
  drives?: boolean;
}

const runView = {
  show(result: Result): void {
    if (result.output !== null) note("");
    if (process.stdout.isTTY && result.resumable && isItemResults(result.output)) {
      const count = result.output.filter(({ ok }) => ok).length;
      note(`It has ${plural(count, "result")} so far. Read them with: awf show ${result.run}`);
    } else {
      print(outputText(result.output));
    }
    note(
      `\n${statusLine(result)}`,
      result.status === "done" ? "green" : result.status === "failed" ? "red" : "yellow",
    );
    for (const line of detailsOf(result)) note(line);
  },
  exitCode: ({ status }: Result): number => EXIT_CODES[status],
};

export const VIEWS: { [Name in OperationName]: View<OutputOf<Name>> } = {
  run: { command: "run", drives: true, ...runView },
  resume: { command: "resume", drives: true, ...runView },
  resolve: { command: "resolve", drives: true, ...runView },
  wait: { command: "wait", ...runView },
  cancel: {
    command: "cancel",
    show: (result) => print([statusLine(result), ...detailsOf(result)].join("\n")),
  },
  show: {
    command: "show",
    show(result) {
      const route = result.route.map((hop) => `  ${hopText(hop)}`).join("\n");
      const head = [`${result.workflow} · ${statusLine(result)}`, ...detailsOf(result)].join("\n");
      print([head, route, outputText(result.output)].filter(Boolean).join("\n\n"));
    },
  },
  usage: {
    command: "usage",
    show: (agents) =>
      list(agents, "This run has made no request.", (usage) => [
        usage.agent,
        `${usageText(usage)}${usage.estimated > 0 ? ` (${usage.estimated} estimated)` : ""}`,
        usage.heldTokens > 0
          ? `and ${plural(usage.heldTokens, "token")}, ${dollars(usage.heldUsd)} held for requests with no reply`
          : "",
      ]),
  },
  replay: {
    command: "replay",
    show: ({ run, matches, steps, divergences }) =>
      print(
        matches
          ? `The replay of ${run} matches, over ${plural(steps, "step")}.`
          : `The replay of ${run} diverges.\n${divergences.join("\n")}`,
      ),
    exitCode: ({ matches }) => (matches ? 0 : 1),
  },
  runs: {
    command: "runs list",
    show(runs, { limit = 20, ...filters }) {
      const none =
        Object.keys(filters).length > 0 ? "No run matches." : 'No runs. Start one with: awf run "your goal"';
      list(runs, none, (run) => [
        run.run,
        timeOf(run.createdAt),
        run.workflow,
        run.status,
        oneLine(run.thread, 24),
        oneLine(run.goal, 50),
      ]);
      if (runs.length === limit) note(`These are the newest ${limit}. --limit N lists more.`);
    },
  },
  deleteRun: { command: "runs delete", show: showDeleted },
  threads: {
    command: "threads list",
    show: (threads) =>
      list(threads, "No threads.", ({ thread, runs, updatedAt }) => [
        thread,
        plural(runs, "run"),
        timeOf(updatedAt),
      ]),
  },
  deleteThread: { command: "threads delete", show: showDeleted },
  prune: { command: "prune", show: showDeleted },
  workflows: {
    command: "workflows",
    show: (all) => list(all, "", ({ name, description }) => [name, description]),
  },
  tools: {
    command: "tools list",
    show: (all) => list(all, "", ({ name, description }) => [name, description]),
  },
  callTool: { command: "tools call", show: (value) => print(outputText(value)) },
  listMemory: {
    command: "memory list",
    show: (facts) =>
      list(facts, "No facts are stored.", ({ id, createdAt, text }) => [
        `#${id}`,
        timeOf(createdAt),
        oneLine(text, 90),
      ]),
  },
  recallMemory: {
    command: "memory recall",
    show: (facts) =>
      facts.length > 0
        ? print(facts.map(({ id, text }) => `[memory #${id}]\n${text}`).join("\n\n"))
        : note("No stored fact matches."),
  },
};

function detailsOf({ failures, reason, waiting }: Result): string[] {
  const unsaid = failures.filter(({ message }) => !reason?.includes(message));
  const lines = unsaid
    .slice(0, LISTED_FAILURES)
    .map(({ item, node, message }) => `  ${item ?? node}: ${message}`);
  if (unsaid.length > lines.length)
    lines.push(`  and ${unsaid.length - lines.length} more, which --json lists`);
  const asked = waiting.slice(0, LISTED_FAILURES).map(describeWait);
  if (waiting.length > asked.length)
    asked.push(`and ${waiting.length - asked.length} more, which --json lists`);
  return [...lines, ...new Set(reason ? [reason, ...asked] : asked)];
}

function list<Row>(rows: Row[], whenEmpty: string, cells: (row: Row) => string[]): void {
  if (rows.length > 0) print(table(rows.map(cells)));
  else note(whenEmpty);
}

function showDeleted({ deleted }: { deleted: string[] }, { dryRun }: Record<string, unknown>): void {
  print(
    dryRun
      ? [`Would delete ${plural(deleted.length, "run")}.`, ...deleted].join("\n")
      : `Deleted ${plural(deleted.length, "run")}.`,
  );
}

/** Local time to the minute. Swedish writes it year first. */
function timeOf(ms: number): string {
  return new Date(ms).toLocaleString("sv").slice(0, 16);
}
