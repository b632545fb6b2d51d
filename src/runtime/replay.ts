import { isDeepStrictEqual } from "node:util";
import { AwfError } from "../spec/errors.js";
import type { Hop } from "../spec/transition.js";
import type { Engine } from "./engine.js";
import { loadProgress, workSoFar } from "./results.js";
import { ended, stopped } from "./verdict.js";
import { walk } from "./walk.js";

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
  "cancelled",
  "closed",
  "interrupted",
  "endpoint",
  "store",
  "out",
  "unknown_outcome",
];

/** Walks a run's stored spec again with every call answered from its journal, and compares the two. */
export async function replay(engine: Engine, id: string): Promise<Replay> {
  const { store } = engine;
  const run = await store.runs.get(id);
  if (run.status === "running" || UNFINISHED.includes(run.code ?? "")) {
    throw new AwfError(
      "refused",
      `The run ${id} is ${run.status}, and only a finished one can be replayed. ${run.reason ?? ""}`.trim(),
    );
  }
  const stored = await loadProgress(store, id);
  const route: Hop[] = [];
  const { error, ...progress } = await engine.track(async ({ signal }) => {
    const values = {
      spec: stored.spec,
      input: await store.runs.value(id, "input"),
      history: await store.runs.value(id, "history"),
    };
    // No run has a fence of zero, so the store would refuse any write.
    const job = { run, ...values, lease: { run: id, fence: 0 }, tools: new Map(), signal, replay: true };
    return walk(engine, { ...job, emit: (event) => event.type === "route" && route.push(event) }, {});
  });

  const before = workSoFar(stored);
  const { status } = error ? stopped(id, error) : ended(id, progress.spec, progress.state);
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
