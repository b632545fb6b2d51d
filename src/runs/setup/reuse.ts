/** Finds the earlier runs whose replies a run may take. */

import type { NewRun, Run, RunOptions } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import { storedFailures } from "../result.js";

export const LAST = "last";
/** How many of a workflow's newest runs are looked at. */
const SEARCHED_RUNS = 200;
const MAX_REUSED_RUNS = 10;

type Wanted = Pick<NewRun, "workflow" | "goal" | "model" | "provider" | "options">;

/** The earlier runs of the same workflow on the same model, the newest first. */
export async function earlierRuns({ runs }: Store, wanted: Wanted): Promise<Run[]> {
  const { workflow, model, provider } = wanted;
  return (await runs.list({ workflow, limit: SEARCHED_RUNS })).filter(
    (run) =>
      run.model === model && run.provider === provider && run.options.namespace === wanted.options.namespace,
  );
}

/** Those of the runs that pass a test, or all of them if none does. */
export function preferring(runs: Run[], test: (run: Run) => boolean): Run[] {
  return runs.some(test) ? runs.filter(test) : runs;
}

/**
 * What `last` means: the newest such run, with the same goal and options if one had them. A sample or a run that
 * stopped short has only some of the replies, so the runs before it count too, back to one that is done.
 */
export async function lastRuns(
  store: Store,
  wanted: Wanted,
): Promise<Pick<RunOptions, "reuse" | "alsoReuse">> {
  const sameGoal = preferring(await earlierRuns(store, wanted), ({ goal }) => goal === wanted.goal);
  const alike = preferring(
    sameGoal,
    ({ options }) => options.identity?.spec === wanted.options.identity?.spec,
  );
  const whole = alike.findIndex(({ status, options }) => status === "done" && !options.sample);
  const ids = alike.slice(0, whole < 0 ? undefined : whole + 1).map(({ id }) => id);
  // Where there are too many, the oldest stays, since it is the whole one.
  const [reuse, ...alsoReuse] = ids.toSpliced(MAX_REUSED_RUNS - 1, ids.length - MAX_REUSED_RUNS);
  return { reuse, alsoReuse };
}

/** Each stored run that may be reused, with a test for its failed steps, whose replies may not. */
export async function reusedRuns(
  store: Store,
  { reuse, alsoReuse = [] }: RunOptions,
): Promise<{ id: string; hasFailed: (step: string) => boolean }[]> {
  const { runs } = store;
  const found = [];
  for (const id of reuse ? [reuse, ...alsoReuse] : []) {
    if (!(await runs.find(id))) continue;
    const failures = [...(await storedFailures(store, id)), ...(await runs.value(id, "unfinished")).failures];
    const failed = new Set(failures.map(({ path }) => path));
    found.push({ id, hasFailed: (step: string) => failed.has(step) });
  }
  return found;
}
