/** Finds the earlier runs whose replies a run may take. */

import type { NewRun, Run, RunOptions } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import { storedFailures } from "../result.js";

export const LAST = "last";
/** How many of a workflow's newest runs are looked at. */
export const SEARCHED_RUNS = 200;
const MAX_PARTIAL_RUNS = 10;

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

/** What `last` means: the newest such run, and the newest on the same file, with the same goal and options if any had them. */
export async function lastRuns(
  store: Store,
  wanted: Wanted,
): Promise<Pick<RunOptions, "reuse" | "alsoReuse">> {
  const sameGoal = preferring(await earlierRuns(store, wanted), ({ goal }) => goal === wanted.goal);
  const alike = preferring(
    sameGoal,
    ({ options }) => options.identity?.spec === wanted.options.identity?.spec,
  );
  const ofSameFile = alike.filter(({ options }) => options.source === wanted.options.source);
  const [reuse, ...alsoReuse] = new Set([...backToWhole(alike), ...backToWhole(ofSameFile)]);
  return { reuse, alsoReuse };
}

/** A sample or a run that stopped short has only some of the replies, so the runs back to a whole one count too. */
function backToWhole(runs: Run[]): string[] {
  const whole = runs.find(({ status, options }) => status === "done" && !options.sample);
  const since = runs.slice(0, whole && runs.indexOf(whole)).slice(0, MAX_PARTIAL_RUNS);
  return [...since, ...(whole ? [whole] : [])].map(({ id }) => id);
}

/** Each stored run that may be reused, with a test for its failed steps, whose replies may not. */
export async function reusedRuns(
  store: Store,
  { reuse, alsoReuse = [] }: RunOptions,
): Promise<{ id: string; options: RunOptions; hasFailed: (step: string) => boolean }[]> {
  const { runs } = store;
  const found = [];
  for (const id of reuse ? [reuse, ...alsoReuse] : []) {
    const run = await runs.find(id);
    if (!run) continue;
    const failures = [...(await storedFailures(store, id)), ...(await runs.value(id, "unfinished")).failures];
    const failed = new Set(failures.map(({ path }) => path));
    found.push({ id, options: run.options, hasFailed: (step: string) => failed.has(step) });
  }
  return found;
}
