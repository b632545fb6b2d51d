import { isDeepStrictEqual } from "node:util";
import type { Engine } from "../../api/open.js";
import { Stop } from "../../nodes/step.js";
import { visitorFor } from "../../nodes/visit.js";
import { AwfError } from "../../spec/errors.js";
import { isTerminal } from "../../spec/parts.js";
import type { Hop } from "../../spec/transition.js";
import type { Run } from "../../store/runs/run.js";
import { loadProgress, type Progress, workSoFar } from "../result.js";
import { type Assignment, servicesFor, walk } from "../setup/node-services.js";
import { ended, stopped } from "../verdict.js";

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
export async function replay(engine: Engine, id: string): Promise<Replay> {
  const { store } = engine;
  const run = await store.runs.get(id);
  if (["running", "waiting"].includes(run.status) || UNFINISHED.includes(run.code ?? "")) {
    throw new AwfError(
      "refused",
      `The run ${id} is ${run.status}, and only a finished one can be replayed. ${run.reason ?? ""}`.trim(),
    );
  }
  const stored = await loadProgress(store, id);
  const route: Hop[] = [];
  const { error, ...progress } = await engine.track(async ({ signal }) => {
    const assignment = await forReplay(engine, run, signal);
    return walk(
      engine,
      { ...assignment, emit: (event) => event.type === "route" && !event.within && route.push(event) },
      {},
    );
  });

  const before = { ...workSoFar(stored), route: stored.state.$route.filter(({ within }) => !within) };
  const { status } = error ? stopped(run, error) : ended(run, progress.spec, progress.state);
  const taken = (hop: Hop | undefined): string => (hop ? `${hop.from} → ${hop.to}` : "no step");
  const steps = Array.from({ length: Math.max(route.length, before.route.length) }, (_, index) => index);
  const fork = steps.find((index) => taken(route[index]) !== taken(before.route[index]));
  const divergences =
    error?.code === "diverged"
      ? [error.message]
      : [
          fork !== undefined &&
            `Step ${fork + 1} was ${taken(before.route[fork])}, and is now ${taken(route[fork])}.`,
          status !== run.status && `The status was ${run.status}, and is now ${status}.`,
          !isDeepStrictEqual(workSoFar(progress).output, before.output) && "The output differs.",
        ].filter((text) => text !== false);
  return { run: id, matches: divergences.length === 0, steps: route.length, divergences };
}

/** The progress of a run that has not reported it, as after a kill. Its current step is replayed as far as it got. */
export async function progressFromJournal(engine: Engine, run: Run, signal: AbortSignal): Promise<Progress> {
  const progress = await loadProgress(engine.store, run.id);
  const { $route, $failures: _, $counts, ...scope } = progress.state;
  const name = $route.at(-1)?.to ?? progress.spec.start;
  if (isTerminal(name)) return progress;
  const visit = visitorFor(
    progress.spec,
    name,
    await servicesFor(engine, await forReplay(engine, run, signal)),
  );
  try {
    const { writes, failures, route } = await visit(scope, $counts.left, ($counts.visits[name] ?? 0) + 1);
    return { ...progress, unfinished: { fields: writes, failures, route: route.slice(0, -1) } };
  } catch (error) {
    if (error instanceof Stop) return { ...progress, unfinished: error.unfinished };
    throw error;
  }
}

export async function forReplay({ store }: Engine, run: Run, signal: AbortSignal): Promise<Assignment> {
  // No run has a fence of zero, so the store would refuse any write.
  const lease = { run: run.id, fence: 0 };
  return {
    ...(await store.runs.outset(run.id)),
    run,
    lease,
    tools: new Map(),
    signal,
    emit() {},
    replay: true,
  };
}
