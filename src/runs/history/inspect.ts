import type { State } from "../../compiler/state-graph.js";
import type { ChatMessage, ModelReply } from "../../models/model.js";
import type { Caps } from "../../spec/caps.js";
import { AwfError } from "../../spec/errors.js";
import { pick } from "../../spec/objects.js";
import type { Remedy } from "../../spec/run/remedy.js";
import type { Usage, Verdict } from "../../spec/run/result.js";
import type { Waiting } from "../../spec/run/waiting.js";
import type { Spec } from "../../spec/schema.js";
import type { Hop } from "../../spec/transition.js";
import { isTerminal } from "../../spec/traverse.js";
import { outcomeAt } from "../../store/runs/calls.js";
import { Checkpointer } from "../../store/runs/checkpointer.js";
import type { Activity, Run, RunOptions } from "../../store/runs/run.js";
import { usageOf, warningsOf } from "../../store/runs/usage.js";
import type { Store } from "../../store/store.js";
import type { RunDeps } from "../dependencies.js";
import { runGraph } from "../execute.js";
import { storedRemedy } from "../result.js";
import type { Execution } from "../setup/node-services.js";
import { replayExecution } from "./replay.js";

const RECENT_STEPS = 200;

type ShownRun = Verdict &
  Pick<Run, "thread" | "workflow" | "goal" | "model" | "createdAt" | "updatedAt" | "activeMs">;

/** A step of the run's own workflow, named as its node and the number of that node's visit: `write#2`. */
export interface TakenStep extends Hop {
  step: string;
}

/** A run's status and progress. It leaves out the output, so that it is quick to read however large the run is. */
export interface RunSummary extends ShownRun {
  run: string;
  remedy: Remedy | null;
  forked: RunOptions["forked"];
  usage: Usage;
  caps: Caps;
  budgets: { name: string; left: number; trips: number }[];
  /** The current step, or the one that a resume would start with. */
  at: { step: string; node: string } | null;
  activity: Activity | null;
  /** How often each edge was taken, and the proposals that were refused for it. */
  edges: { from: string; to: string; count: number; refused: string[] }[];
  /** The most recent steps. `stepCount` counts all of them. */
  steps: TakenStep[];
  stepCount: number;
  waiting: Waiting[];
  warnings: string[];
}

export async function summaryOf(store: Store, id: string): Promise<RunSummary> {
  const { db, runs, inbox } = store;
  const run = await runs.get(id);
  const spec = await runs.value(id, "spec");
  const saved: Partial<State> = await new Checkpointer(db).latest(id, ["$route", "$counts"]);
  const { steps, next } = stepsOf(spec, saved.$route ?? []);
  const edges = new Map<string, RunSummary["edges"][number]>();
  for (const { from, to, overridden } of steps) {
    const edge = edges.get(`${from} ${to}`) ?? { from, to, count: 0, refused: [] };
    edges.set(`${from} ${to}`, edge);
    edge.count++;
    if (overridden !== undefined && !edge.refused.includes(overridden)) edge.refused.push(overridden);
  }
  const { status, activity, options } = run;
  const left = saved.$counts?.left ?? {};
  return {
    run: id,
    ...pick(run, ["thread", "workflow", "goal", "model", "status", "code", "reason", "resumable"]),
    ...pick(run, ["createdAt", "updatedAt", "activeMs"]),
    remedy: await storedRemedy(store, run),
    forked: options.forked,
    usage: await usageOf(db, id),
    caps: options.caps,
    budgets: Object.entries(spec.budgets).map(([name, trips]) => ({
      name,
      trips,
      left: left[name] ?? trips,
    })),
    at: next,
    activity: status === "running" ? activity : null,
    edges: [...edges.values()],
    steps: steps.slice(-RECENT_STEPS),
    stepCount: steps.length,
    waiting: status === "cancelled" ? [] : await inbox.open(id),
    warnings: await warningsOf(db, id),
  };
}

export function stepsOf(spec: Spec, route: Hop[]): { steps: TakenStep[]; next: RunSummary["at"] } {
  const visits = new Map<string, number>();
  const visit = (node: string): string =>
    `${node}#${visits.set(node, (visits.get(node) ?? 0) + 1).get(node)}`;
  const steps = route.filter(({ within }) => !within).map((hop) => ({ ...hop, step: visit(hop.from) }));
  const node = steps.at(-1)?.to ?? spec.start;
  return { steps, next: isTerminal(node) ? null : { step: visit(node), node } };
}

export interface ShownCall {
  path: string;
  /** What a model was sent. */
  messages?: ChatMessage[];
  reply?: Pick<ModelReply, "text" | "toolCalls" | "cutOff">;
  /** What a tool was given. */
  args?: unknown;
  result?: unknown;
  error?: string;
}

/** A replay rebuilds the prompt, since storing prompts would store a tool loop or a goal's files many times over. */
export async function showCall(deps: RunDeps, id: string, path: string): Promise<ShownCall> {
  const run = await deps.store.runs.get(id);
  const shown: ShownCall = { path };
  const withoutReasoning = (message: ChatMessage): ChatMessage =>
    message.role === "assistant" ? { ...message, echo: undefined } : message;
  await deps.lifetime.track(async (stop) => {
    const peek: Execution["peek"] = (at, asked) => {
      if (at !== path) return;
      if ("messages" in asked) shown.messages = asked.messages.map(withoutReasoning);
      else shown.args = asked.args;
      stop.abort(new AwfError("cancelled", "The call is found."));
    };
    await runGraph(deps, { ...(await replayExecution(deps, run, stop.signal)), peek }, {});
  });
  const { kind, outcome } = (await outcomeAt(deps.store.db, id, path)) ?? {};
  if (outcome?.state === "error") shown.error = outcome.message;
  if (outcome?.state === "ok" && kind === "model")
    shown.reply = pick(outcome.value as ModelReply, ["text", "toolCalls", "cutOff"]);
  else if (outcome?.state === "ok" && kind !== "search") shown.result = outcome.value;
  if (outcome || Object.keys(shown).length > 1) return shown;
  throw new AwfError(
    "not_found",
    `The run ${id} has no call at "${path}". A path is a step and more, as in write#1/1. The run's list of calls has them.`,
  );
}
