/** Looks at a sleeping run's batches without a lease, for whoever may wake the run. */
import { locateBatches } from "../../models/batch/locate.js";
import { needsWork } from "../../models/batch/progress.js";
import type { Run } from "../../store/runs/run.js";
import type { BatchWait } from "../../store/runs/sleeping.js";
import type { RunDeps } from "../dependencies.js";
import { checkResume } from "../resume.js";
import { batchReader, roundStateOf, waitOf } from "./access.js";

/** How long a worker leaves a run that was not detached to a command or a program that may be following it. */
const FOLLOWER_GRACE_MS = 5000;
/** How long a process leaves a run alone that it can do nothing for. */
export const RECHECK_MS = 60_000;

/** Asks the provider about a sleeping run's batches. Returns whether the run has work to do, or else stores the counts. */
export async function isReadyToWake(deps: RunDeps, run: Run, signal: AbortSignal): Promise<boolean> {
  const reader = batchReader(deps, run.id, signal);
  const state = await roundStateOf(deps.store, run);
  const view = { state, open: await locateBatches(reader), unsent: await reader.records.count(null) };
  if (needsWork(view)) return true;
  await deps.store.sleeping.keepAsleep(run, waitOf(view, run, run.activity?.node ?? "", reader.retryDelay));
  return false;
}

/** What a worker does for a run that has a batch and no process. The run takes a slot only once it has work to do. */
export async function wakeIfReady(deps: RunDeps, run: Run, signal: AbortSignal): Promise<void> {
  const { sleeping } = deps.store;
  const isAsleep = run.code === "batch";
  if (isAsleep && !run.detached && Date.now() - (run.wakeAt ?? 0) < FOLLOWER_GRACE_MS) return;
  try {
    if (isAsleep && !(await isReadyToWake(deps, run, signal))) return;
    if (!run.detached) await checkResume(deps, run);
  } catch {
    // It may need the tools or the key of its own process. A detached run is woken to store what is wrong.
    if (isAsleep && !run.detached)
      await sleeping.keepAsleep(run, {
        wakeAt: Date.now() + RECHECK_MS,
        activity: run.activity as BatchWait["activity"],
      });
    if (signal.aborted || !run.detached) return;
  }
  await sleeping.wakeInWorker(run);
}
