import { pick } from "../../spec/objects.js";
import type { Remedy } from "../../spec/run/remedy.js";
import type { Store } from "../../store/store.js";
import { runGraph } from "../execute.js";
import type { RunParts } from "../parts.js";
import { storedRemedy } from "../result.js";
import type { Execution } from "../setup/node-services.js";
import { replayExecution } from "./replay.js";

/** Looks into a stored run, whichever process has it. */

import type { State } from "../../compiler/state-graph.js";
import type { ChatMessage, ModelReply } from "../../models/model.js";
import type { Caps } from "../../spec/caps.js";
import { AwfError } from "../../spec/errors.js";
import { isTerminal } from "../../spec/parts.js";
import type { Usage } from "../../spec/run/result.js";
import type { Waiting } from "../../spec/run/waiting.js";
import type { Spec } from "../../spec/schema.js";
import type { Hop } from "../../spec/transition.js";
import { outcomeAt } from "../../store/runs/calls.js";
import { Checkpointer } from "../../store/runs/checkpointer.js";
import type { Activity, Run, RunOptions } from "../../store/runs/run.js";
import { usageOf, warningsOf } from "../../store/runs/usage.js";

const RECENT_STEPS = 200;

const SHOWN = [
  "thread",
  "workflow",
  "goal",
  "model",
  "status",
  "code",
  "reason",
  "resumable",
  "createdAt",
  "updatedAt",
  "activeMs",
] as const;

/** A step of the run's own workflow, named as its node and the number of that node's visit: `write#2`. */
export interface TakenStep extends Hop {
  step: string;
}

/** How a run stands. It is quick to read however large the run is, and so has no output. */
export interface RunSummary extends Pick<Run, (typeof SHOWN)[number]> {
  run: string;
  remedy: Remedy | null;
  forked: RunOptions["forked"];
  usage: Usage;
  caps: Caps;
  budgets: { name: string; left: number; trips: number }[];
  /** The step that it is in, or would go on with. */
  at: { step: string; node: string } | null;
  activity: Activity | null;
  /** How often each edge was taken, and the proposals that were refused for it. */
  edges: { from: string; to: string; count: number; refused: string[] }[];
  /** The last of its steps, of which it has had `stepCount`. */
  steps: TakenStep[];
  stepCount: number;
  waiting: Waiting[];
  warnings: string[];
}

export async function summaryOf(store: Store, id: string): Promise<RunSummary> {
  const { db, runs, inbox } = store;
  const run = await runs.get(id);
  const spec = await runs.value(id, "spec");
  const { $route = [], $counts }: Partial<State> = await new Checkpointer(db).latest(id, [
    "$route",
    "$counts",
  ]);
  const { steps, next } = stepsOf(spec, $route);
  const edges = new Map<string, RunSummary["edges"][number]>();
  for (const { from, to, overridden } of steps) {
    const edge = edges.get(`${from} ${to}`) ?? { from, to, count: 0, refused: [] };
    edges.set(`${from} ${to}`, edge);
    edge.count++;
    if (overridden !== undefined && !edge.refused.includes(overridden)) edge.refused.push(overridden);
  }
  const { status, activity, options } = run;
  return {
    run: id,
    ...pick(run, SHOWN),
    remedy: await storedRemedy(store, run),
    forked: options.forked,
    usage: await usageOf(db, id),
    caps: options.caps,
    budgets: Object.entries(spec.budgets).map(([name, trips]) => ({
      name,
      trips,
      left: $counts?.left[name] ?? trips,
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

/** No prompt is stored, since a tool loop or a goal's files would be stored many times over. A replay builds it again. */
export async function showCall(parts: RunParts, id: string, path: string): Promise<ShownCall> {
  const run = await parts.store.runs.get(id);
  const shown: ShownCall = { path };
  await parts.lifetime.track(async (stop) => {
    const peek: Execution["peek"] = (at, asked) => {
      if (at !== path) return;
      if ("messages" in asked)
        shown.messages = asked.messages.map((message) => ({
          ...message,
          ...(message.role === "assistant" && { echo: undefined }),
        }));
      else shown.args = asked.args;
      stop.abort(new AwfError("cancelled", "The call is found."));
    };
    await runGraph(parts, { ...(await replayExecution(parts.store, run, stop.signal)), peek }, {});
  });
  const { kind, outcome } = (await outcomeAt(parts.store.db, id, path)) ?? {};
  if (outcome?.state === "error") shown.error = outcome.message;
  if (outcome?.state === "ok" && kind === "model") {
    const { text, toolCalls, cutOff } = outcome.value as ModelReply;
    shown.reply = { text, toolCalls, cutOff };
  } else if (outcome?.state === "ok" && kind !== "search") shown.result = outcome.value;
  if (outcome || Object.keys(shown).length > 1) return shown;
  throw new AwfError(
    "not_found",
    `The run ${id} has no call at "${path}". A path is a step and more, as in write#1/1. The run's list of calls has them.`,
  );
}
