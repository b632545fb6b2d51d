import { isDeepStrictEqual } from "node:util";
import { Stop } from "../../nodes/step.js";
import { visitorFor } from "../../nodes/visit.js";
import { AwfError } from "../../spec/errors.js";
import { isTerminal } from "../../spec/parts.js";
import type { Hop } from "../../spec/transition.js";
import type { Run } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import { runGraph } from "../execute.js";
import type { RunParts } from "../parts.js";
import { loadProgress, storedRemedy, workSoFar } from "../result.js";
import type { Execution } from "../setup/node-services.js";
import { nodeServices } from "../setup/node-services.js";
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

/** A run that one of these stopped has calls still to make, which no journal holds. */
const UNFINISHED = [
  "cap",
  "timeout",
  "rate_limit",
  "cancelled",
  "closed",
  "interrupted",
  "endpoint",
  "store",
  "out",
];

/** Walks a run's stored spec again with every call answered from its journal, and compares the two. */
export async function replayRun(parts: RunParts, id: string): Promise<Replay> {
  const { store } = parts;
  const run = await store.runs.get(id);
  if (["running", "waiting"].includes(run.status) || UNFINISHED.includes(run.code ?? "")) {
    throw new AwfError(
      "refused",
      `The run ${id} is ${run.status}, and only a finished one can be replayed. ${run.reason ?? ""}`.trim(),
      { remedy: (await storedRemedy(store, run)) ?? undefined },
    );
  }
  const stored = await loadProgress(store, id);
  const route: Hop[] = [];
  const progress = await parts.lifetime.track(async ({ signal }) => {
    const execution = await replayExecution(parts.store, run, signal);
    return runGraph(
      parts,
      { ...execution, emit: (event) => event.type === "route" && !event.within && route.push(event) },
      {},
    );
  });

  const before = { ...workSoFar(stored), route: stored.state.$route.filter(({ within }) => !within) };
  const { status } = verdictOf(progress);
  const { error } = progress;
  const taken = (hop: Hop | undefined): string => (hop ? `${hop.from} → ${hop.to}` : "no step");
  const steps = Array.from({ length: Math.max(route.length, before.route.length) }, (_, index) => index);
  const firstDifference = steps.find((index) => taken(route[index]) !== taken(before.route[index]));
  const divergences =
    error?.code === "diverged"
      ? [error.message]
      : [
          firstDifference !== undefined &&
            `Step ${firstDifference + 1} was ${taken(before.route[firstDifference])}, and is now ${taken(route[firstDifference])}.`,
          status !== run.status && `The status was ${run.status}, and is now ${status}.`,
          !isDeepStrictEqual(workSoFar(progress).output, before.output) && "The output differs.",
        ].filter((text) => text !== false);
  return { run: id, matches: divergences.length === 0, steps: route.length, divergences };
}

/** The progress of a run that has not reported it, as after a kill. Its current step is replayed as far as it got. */
export async function progressFromJournal(
  parts: RunParts,
  run: Run,
  signal: AbortSignal,
): Promise<RunProgress> {
  const progress = await loadProgress(parts.store, run.id);
  const { $route, $failures: _, $counts, ...scope } = progress.state;
  const name = $route.at(-1)?.to ?? progress.spec.start;
  if (isTerminal(name)) return progress;
  const visit = visitorFor(
    progress.spec,
    name,
    await nodeServices(parts, await replayExecution(parts.store, run, signal)),
  );
  try {
    const { writes, failures, route } = await visit(scope, $counts.left, ($counts.visits[name] ?? 0) + 1);
    return { ...progress, unfinished: { fields: writes, failures, route: route.slice(0, -1) } };
  } catch (error) {
    if (error instanceof Stop) return { ...progress, unfinished: error.unfinished };
    throw error;
  }
}

export async function replayExecution(store: Store, run: Run, signal: AbortSignal): Promise<Execution> {
  // No run has a fence of zero, so the store would refuse any write.
  const lease = { run: run.id, fence: 0 };
  return {
    ...(await store.runs.startValues(run.id)),
    run,
    lease,
    tools: new Map(),
    signal,
    emit() {},
    replay: true,
  };
}
