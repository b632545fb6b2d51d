import { prepareOutFolder } from "../../files/out.js";
import { AwfError } from "../../spec/errors.js";
import type { NewRun, Run } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import type { RunDeps } from "../dependencies.js";
import { consolidationThread } from "../setup/thread.js";

const DAY_MS = 86_400_000;

export interface Deleted {
  /** The ids of the runs that are gone. */
  deleted: string[];
}

/** Deletes runs and gives their space back. Facts in memory are not part of a run, and stay. */
export async function deleteRuns({ runs, db }: Store, chosen: Run[]): Promise<Deleted> {
  const running = chosen.find(({ status }) => status === "running");
  if (running)
    throw new AwfError("busy", `The run ${running.id} is running, and must be stopped first.`, {
      remedy: { action: "cancel", run: running.id },
    });
  const gone = await Promise.all(chosen.map((run) => runs.delete(run)));
  // An unfinished consolidation has a copy of their turns.
  for (const thread of new Set(chosen.map((run) => run.thread))) {
    for (const copy of await runs.list({ thread: consolidationThread(thread) }))
      if (copy.status !== "running") await runs.delete(copy, { keepUsage: true });
  }
  if (chosen.length > 0) await db.shrink();
  return { deleted: chosen.filter((_, index) => gone[index]).map(({ id }) => id) };
}

/** The runs that last changed so many days ago, except those that still hold their thread. */
export function runsOlderThan({ runs }: Store, days: number): Promise<Run[]> {
  return runs.endedBefore(Date.now() - days * DAY_MS);
}

/** Creates a new run's output folder, and deletes the runs that are older than the setting `retentionDays` allows. */
export async function makeRoomFor(
  { store, settings }: Pick<RunDeps, "store" | "settings">,
  { options }: NewRun,
): Promise<void> {
  if (options.out) prepareOutFolder(options.out);
  if (settings.retentionDays === undefined) return;
  const old = (await runsOlderThan(store, settings.retentionDays)).filter(({ id }) => id !== options.reuse);
  await deleteRuns(store, old);
}
