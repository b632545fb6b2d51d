import type { Settings } from "../../settings/settings.js";
import type { Run, RunOptions } from "../../store/runs/run.js";
import { usesHostModel } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";

/** Whatever executes detached runs: BullMQ's queue on Postgres, or a background process on SQLite. */
export interface Workers {
  /** Throws if a run with inline tools of these names could not be handed over. Nothing is stored before that. */
  check(inlineTools: readonly string[]): Promise<void>;
  /** Announces a run that is stored as queued. */
  notify(run: Pick<Run, "id" | "fence">): Promise<void>;
  close(): Promise<void>;
}

/** Whether a worker executes the run. A model that an MCP host lends is only in the caller's process. */
export function goesToWorker(
  { settings, store }: { settings: Settings; store: Store },
  run: Pick<Run, "provider"> & Partial<Run>,
  detach: boolean | undefined,
): boolean {
  if (usesHostModel(run)) return false;
  return detach ?? (settings.useWorkers || (store.db.isShared && run.detached === true));
}

/** Workers on other machines find tools by their own settings, and not at this machine's paths. */
export function optionsForWorkers({ db }: Store, options: RunOptions): RunOptions {
  return db.isShared ? { ...options, origins: undefined, toolModules: [] } : options;
}
