import { isDeepStrictEqual } from "node:util";
import { WorkflowStopped } from "../../nodes/step.js";
import { visitorFor } from "../../nodes/visit.js";
import { AwfError } from "../../spec/errors.js";
import type { Emit } from "../../spec/run/events.js";
import type { Hop } from "../../spec/transition.js";
import { isTerminal } from "../../spec/traverse.js";
import type { Run } from "../../store/runs/run.js";
import { RunTexts } from "../../store/runs/texts.js";
import type { RunDeps } from "../dependencies.js";
import { runGraph } from "../execute.js";
import { loadProgress, storedRemedy, workSoFar } from "../result.js";
import type { Execution } from "../setup/node-services.js";
import { nodeServices } from "../setup/node-services.js";
import { refinementCode } from "../setup/resources.js";
import type { RunProgress } from "../verdict.js";
import { verdictOf } from "../verdict.js";

export interface Replay {
  run: string;
  /** The replay took the same route to the same status and output. */
  matches: boolean;
  /** The steps that it took. */
  steps: number;
  divergences: string[];
}

/** A run that stopped with one of these codes still has calls to make, which no journal holds. */
const UNFINISHED = /^(cap|timeout|rate_limit|cancelled|closed|interrupted|endpoint|store|out)$/;

/** Executes a run again with every call answered from its journal, and compares the outcome with the stored one. */
export async function replayRun(deps: RunDeps, id: string): Promise<Replay> {
  const { store } = deps;
  const run = await store.runs.get(id);
  if (["running", "waiting"].includes(run.status) || UNFINISHED.test(run.code ?? "")) {
    throw new AwfError(
      "refused",
      `The run ${id} is ${run.status}, and only a finished one can be replayed. ${run.reason ?? ""}`.trim(),
      { remedy: (await storedRemedy(store, run)) ?? undefined },
    );
  }
  const texts = new RunTexts(store.db, id);
  const stored = await loadProgress(store, id, texts);
  const route: Hop[] = [];
  const emit: Emit = (event) => event.type === "route" && !event.within && route.push(event);
  const progress = await deps.lifetime.track(async ({ signal }) =>
    runGraph(deps, { ...(await replayExecution(deps, run, signal, texts)), emit }, {}),
  );

  if (progress.error?.code === "missing")
    throw new AwfError("refused", `The run ${id} cannot be replayed here. ${progress.error.message}`);
  const { status } = verdictOf(progress);
  const differences = [
    routeDifference(
      stored.state.$route.filter(({ within }) => !within),
      route,
    ),
    status !== run.status && `The status was ${run.status}, and is now ${status}.`,
    !isDeepStrictEqual(workSoFar(progress).output, workSoFar(stored).output) && "The output differs.",
  ].filter((text) => text !== false);
  const divergences = progress.error?.code === "diverged" ? [progress.error.message] : differences;
  return { run: id, matches: divergences.length === 0, steps: route.length, divergences };
}

function routeDifference(before: Hop[], now: Hop[]): string | false {
  const text = (hop: Hop | undefined): string => (hop ? `${hop.from} → ${hop.to}` : "no step");
  const step = (before.length > now.length ? before : now).findIndex(
    (_, at) => text(before[at]) !== text(now[at]),
  );
  return step >= 0 && `Step ${step + 1} was ${text(before[step])}, and is now ${text(now[step])}.`;
}

/** The progress of a run that has not stored it, as after a kill. Its current step is replayed as far as it got. */
export async function progressFromJournal(
  deps: RunDeps,
  run: Run,
  signal: AbortSignal,
  texts = new RunTexts(deps.store.db, run.id),
): Promise<RunProgress> {
  const progress = await loadProgress(deps.store, run.id, texts);
  const { $route, $failures: _, $counts, ...scope } = progress.state;
  const name = $route.at(-1)?.to ?? progress.spec.start;
  if (isTerminal(name)) return progress;
  const services = await nodeServices(deps, await replayExecution(deps, run, signal, texts));
  const visit = visitorFor(progress.spec, name, services);
  try {
    const { writes, failures, route } = await visit(scope, $counts.left, ($counts.visits[name] ?? 0) + 1);
    return { ...progress, unfinished: { fields: writes, failures, route: route.slice(0, -1) } };
  } catch (error) {
    if (error instanceof WorkflowStopped) return { ...progress, unfinished: error.unfinished };
    throw error;
  }
}

export async function replayExecution(
  deps: RunDeps,
  run: Run,
  signal: AbortSignal,
  texts?: RunTexts,
): Promise<Execution> {
  // No run has a fence of zero, so the store would refuse any write.
  const lease = { run: run.id, fence: 0 };
  const values = await deps.store.runs.startValues(run.id, texts);
  const tools = new Map((await refinementCode(deps, run, values.spec)).map((code) => [code.name, code]));
  return { ...values, run, lease, tools, signal, emit() {}, replay: true };
}
