import type { Engine } from "../../api/open.js";
import type { Run, RunOptions } from "../../store/runs/run.js";
import { usesHostModel } from "../../store/runs/run.js";

/** The side of a caller that leaves its run to a worker. */

/** Whether a worker takes the run on. Only the caller's process has its host's model. */
export function goesToWorker(
  { settings, store }: Engine,
  run: Pick<Run, "provider"> & Partial<Run>,
  detach: boolean | undefined,
): boolean {
  if (usesHostModel(run)) return false;
  return detach ?? (settings.useWorkers || (store.db.isShared && run.detached === true));
}

/** Workers on other machines find tools by their own settings, and not at the paths of this one's. */
export function forWorkers({ store }: Engine, options: RunOptions): RunOptions {
  return store.db.isShared ? { ...options, origins: undefined, toolModules: [] } : options;
}

/** Calls for a worker. If that fails in Postgres, the workers find the run by themselves within seconds. */
export async function callWorker({ workers, store }: Engine, run: Pick<Run, "id" | "fence">): Promise<void> {
  await workers.call(run).catch((error: unknown) => (store.db.isShared ? undefined : Promise.reject(error)));
}
