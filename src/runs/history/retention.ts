import { dirname } from "node:path";
import { prepareOutFolder } from "../../files/out.js";
import { AwfError } from "../../spec/errors.js";
import { hasBatchWork } from "../../store/runs/batches.js";
import type { NewRun, Run } from "../../store/runs/run.js";
import { mayBeFull } from "../../store/sqlite/database.js";
import { emptyRun } from "../../store/sqlite/empty-run.js";
import type { Store } from "../../store/store.js";
import type { RunDeps } from "../dependencies.js";
import { consolidationThread } from "../setup/thread.js";

const DAY_MS = 86_400_000;
/** No provider keeps a batch's results for longer, so a run whose provider is gone can be deleted after that. */
const BATCH_RESULTS_DAYS = 30;

export interface Deleted {
  /** The ids of the runs that are gone. */
  deleted: string[];
}

/** Deletes runs and gives their space back. Facts in memory are not part of a run, and stay. */
export async function deleteRuns(store: Store, chosen: Run[]): Promise<Deleted> {
  const { runs, db } = store;
  const running = chosen.find(({ status }) => status === "running");
  if (running)
    throw new AwfError("busy", `The run ${running.id} is running, and must be stopped first.`, {
      remedy: { action: "cancel", run: running.id },
    });
  for (const { id, updatedAt } of chosen) {
    if (Date.now() - updatedAt < BATCH_RESULTS_DAYS * DAY_MS && (await hasBatchWork(db, id)))
      throw new AwfError(
        "busy",
        `The run ${id} has a batch that may still be open, and must be cancelled first.`,
        {
          remedy: { action: "cancel", run: id },
        },
      );
  }
  // All are tried in one commit. If that fails, they are deleted one by one, which makes room if it has to.
  const attempts = await Promise.allSettled(chosen.map((run) => runs.delete(run)));
  const deleted: string[] = [];
  for (const [index, run] of chosen.entries()) {
    const attempt = attempts[index];
    if (attempt?.status === "fulfilled" ? attempt.value : await deleteMakingRoom(store, run))
      deleted.push(run.id);
  }
  // An unfinished consolidation has a copy of their turns.
  for (const thread of new Set(chosen.map((run) => run.thread))) {
    for (const copy of await runs.list({ thread: consolidationThread(thread) }))
      if (copy.status !== "running") await runs.delete(copy, { keepUsage: true });
  }
  if (chosen.length > 0) await db.shrink();
  return { deleted };
}

/** Deletes a run even from a full disk. Returns false if a process has claimed the run since it was read. */
async function deleteMakingRoom({ runs, db }: Store, run: Run): Promise<boolean> {
  try {
    return await runs.delete(run);
  } catch (error) {
    if (!(error instanceof AwfError && mayBeFull(error.cause))) throw error;
  }
  await db.shrink();
  return (await emptyRun(db, run)) && runs.delete(await runs.get(run.id));
}

/** The runs that last changed so many days ago, except those that still hold their thread or have a batch to collect. */
export function runsOlderThan({ runs }: Store, days: number): Promise<Run[]> {
  return runs.endedBefore(Date.now() - days * DAY_MS);
}

/** Creates a new run's output folder, and deletes the runs that are older than the setting `retentionDays` allows. */
export async function makeRoomFor(
  { store, settings }: Pick<RunDeps, "store" | "settings">,
  { options }: NewRun,
): Promise<void> {
  const folder = options.outTable ? dirname(options.outTable) : options.out;
  if (folder) prepareOutFolder(folder);
  if (settings.retentionDays === undefined) return;
  const old = (await runsOlderThan(store, settings.retentionDays)).filter(
    ({ id }) => id !== options.reuse && !options.alsoReuse?.includes(id),
  );
  await deleteRuns(store, old);
}
