import { relative } from "node:path";
import { stringify } from "yaml";
import { outputText, statusLine } from "../../api/result-text.js";
import { isInside } from "../../files/text.js";
import type { RunsReport } from "../../runs/resumability.js";
import { describeProblem, type Problem } from "../../spec/check/problem.js";
import { formatUsd, oneLine, plural } from "../../spec/values.js";
import { list, note, print, table, timeOf } from "../terminal/output.js";
import { hopText } from "../terminal/progress.js";
import { ACCOUNT_VIEWS } from "./accounts.js";
import { INSPECTION_VIEWS, showDrawing } from "./inspection.js";
import { JOB_VIEWS } from "./jobs.js";
import { MEMORY_VIEWS } from "./memory.js";
import { showDiagnosis, showLimits, showModels, showPlan, showPrices, showUsage } from "./models.js";
import { detailsOf, evaluationView, runView } from "./result.js";
import { showApprovals, showTools } from "./tools.js";
import type { Views } from "./view.js";

export const VIEWS: Views = {
  run: { command: "run", executesRun: true, ...runView },
  resume: { command: "resume", executesRun: true, ...runView },
  plan: { command: "plan", show: showPlan },
  evaluate: { command: "eval", executesRun: true, ...evaluationView },
  planEvaluation: { command: "eval", show: showPlan },
  approve: { command: "approve", executesRun: true, ...runView },
  deny: { command: "deny", executesRun: true, ...runView },
  approvals: { command: "approvals", show: showApprovals },
  answer: { command: "answer", executesRun: true, ...runView },
  resolve: { command: "resolve", executesRun: true, ...runView },
  wait: { command: "wait", ...runView },
  cancel: {
    command: "cancel",
    asJson: runView.asJson,
    show: (result) => print([statusLine(result), ...detailsOf(result)].join("\n")),
    exitCode: ({ openBatches }) => (openBatches ? 1 : 0),
  },
  show: {
    command: "show",
    asJson: runView.asJson,
    show(result) {
      const route = result.route.map((hop) => `  ${hopText(hop)}`).join("\n");
      const account = result.account === undefined ? "" : ` · account ${oneLine(result.account, 60)}`;
      const head = [
        `${result.workflow} · ${statusLine(result)}${account}`,
        ...result.warnings,
        ...detailsOf(result),
      ];
      print([head.join("\n"), route, outputText(result.output)].filter(Boolean).join("\n\n"));
    },
  },
  usage: { command: "usage", show: showUsage },
  limits: { command: "limits", show: showLimits },
  models: { command: "models", show: showModels },
  setThreadModel: {
    command: "threads model",
    show: ({ thread, model, isNew }) =>
      print(
        `The thread ${thread}${isNew ? ", which has no runs yet," : ""} now ${model ? `uses ${model}` : "has no model of its own"}.`,
      ),
  },
  prices: { command: "prices list", show: showPrices },
  setPrice: { command: "prices set", show: showPrices },
  unsetPrice: { command: "prices unset", show: showPrices },
  refreshPrices: {
    command: "prices refresh",
    show: ({ file, models }) => print(`Saved the prices of ${plural(models, "model")} as ${file}.`),
  },
  doctor: { command: "doctor", show: showDiagnosis, exitCode: ({ ok }) => (ok ? 0 : 1) },
  replay: {
    command: "replay",
    show({ run, matches, steps, divergences }) {
      if (matches) print(`The replay of ${run} matches, over ${plural(steps, "step")}.`);
      else print(`The replay of ${run} diverges.\n${divergences.join("\n")}`);
    },
    exitCode: ({ matches }) => (matches ? 0 : 1),
  },
  runs: {
    command: "runs list",
    show(runs, { limit = 20, ...filters }) {
      const none =
        Object.keys(filters).length > 0 ? "No run matches." : 'No runs. Start one with: awf run "your goal"';
      const cells = (run: (typeof runs)[number]): string[] => [
        run.run,
        timeOf(run.createdAt),
        run.workflow,
        run.status,
        formatUsd(run.usage.usd),
        oneLine(run.thread, 24),
        `${oneLine(run.goal, 50)}${run.forkedFrom ? ` (fork of ${run.forkedFrom})` : ""}`,
      ];
      list(runs, none, cells, ["run", "started", "workflow", "status", "cost", "thread", "goal"]);
      if (runs.length === limit) note(`These are the newest ${limit}. --limit N lists more.`);
    },
  },
  deleteRun: { command: "runs delete", show: showDeleted },
  threads: {
    command: "threads list",
    show: (threads) =>
      list(threads, "No threads.", ({ thread, runs, updatedAt, namespace, model }) => [
        thread,
        plural(runs, "run"),
        updatedAt === null ? "" : timeOf(updatedAt),
        namespace === null ? "" : `in ${namespace}`,
        model ?? "",
      ]),
  },
  deleteThread: { command: "threads delete", show: showDeleted },
  prune: { command: "prune", show: showDeleted },
  copyStore: {
    command: "store copy",
    show: ({ from, to, rows }) =>
      print(
        `Copied ${plural(rows.runs ?? 0, "run")}, ${plural(rows.facts ?? 0, "fact")} and all other data from ${from} to ${to}. The SQLite file is unchanged. Stop any process that still uses it, or two processes may pay for the same run.`,
      ),
  },
  workflows: { command: "workflows", show: showCatalog },
  check: {
    command: "check",
    show({ checked, problems, warnings = [], runs }) {
      const lineOf = (problem: Problem): string =>
        describeProblem({ ...problem, file: problem.file && shortPath(problem.file) });
      for (const problem of problems) print(lineOf(problem));
      for (const warning of warnings) print(`Warning: ${lineOf(warning)}`);
      const what = checked.length === 1 ? shortPath(checked[0] ?? "") : plural(checked.length, "file");
      if (problems.length > 0) note(`${plural(problems.length, "problem")} in ${what}.`, "red");
      else if (checked.length > 0) print(`No problems in ${what}.`);
      else if (!runs) print("You have no workflows or agents yet. Start with: awf init");
      if (runs) showBlockedRuns(runs);
    },
    exitCode: ({ problems, runs }) => (problems.length > 0 || runs?.blocked.length ? 2 : 0),
  },
  graph: { command: "graph", show: showDrawing },
  init: {
    command: "init",
    show({ name, files }) {
      const steps = [`awf check ${name}`, `awf plan "a goal" -w ${name}`, `awf run "a goal" -w ${name}`];
      print(["Wrote:", ...files.map(shortPath)].join("\n  "));
      print(["Try:", ...steps].join("\n  "));
    },
  },
  agents: { command: "agents list", show: showCatalog },
  showAgent: {
    command: "agents show",
    show: ({ system, ...keys }) => print(`${stringify(keys, { lineWidth: 0 })}\n${system}`),
  },
  saveAgent: {
    command: "agents save",
    show: ({ file, hiddenBy }) =>
      print(
        `Saved ${shortPath(file)}.${hiddenBy ? ` In this folder, ${shortPath(hiddenBy)} comes first.` : ""}`,
      ),
  },
  deleteAgent: { command: "agents delete", show: ({ file }) => print(`Deleted ${shortPath(file)}.`) },
  tools: { command: "tools list", show: showTools, exitCode: ({ errors }) => (errors.length > 0 ? 1 : 0) },
  callTool: { command: "tools call", show: (value) => print(outputText(value)) },
  login: { command: "tools login", show: ({ server }) => print(`You are signed in to ${server}.`) },
  logout: {
    command: "tools logout",
    show: ({ server, wasSignedIn }) =>
      print(wasSignedIn ? `The tokens of ${server} are deleted.` : `You were not signed in to ${server}.`),
  },
  ...MEMORY_VIEWS,
  ...INSPECTION_VIEWS,
  ...JOB_VIEWS,
  ...ACCOUNT_VIEWS,
};

function showCatalog(all: { name: string; source?: string; description: string; error?: string }[]): void {
  const rows = all.map(({ name, source = "", description, error }) => [
    name,
    source,
    error ? "(cannot be used)" : oneLine(description, 120),
  ]);
  print(table(rows));
  for (const { error } of all) if (error) note(error, "yellow");
}

function showBlockedRuns({ total, blocked }: RunsReport): void {
  for (const { run, workflow, status, thread, reason } of blocked)
    print(`${run} (${workflow}, ${status}, thread ${oneLine(thread, 60)}): ${reason}`);
  const all = plural(total, "unfinished run");
  if (blocked.length > 0) note(`${blocked.length} of ${all} could not be resumed.`, "red");
  else print(total > 0 ? `${all} can be resumed.` : "There are no unfinished runs.");
}

function shortPath(file: string): string {
  return isInside(file, process.cwd()) ? relative(process.cwd(), file) : file;
}

function showDeleted({ deleted }: { deleted: string[] }, { dryRun }: Record<string, unknown>): void {
  const runs = plural(deleted.length, "run");
  print(dryRun ? [`Would delete ${runs}.`, ...deleted].join("\n") : `Deleted ${runs}.`);
}
