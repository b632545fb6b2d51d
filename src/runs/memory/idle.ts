import type { Run } from "../../store/runs/run.js";
import type { RunDeps } from "../dependencies.js";
import { isConsolidationThread } from "../setup/thread.js";
import { consolidate } from "./consolidate.js";

/** A thread that nobody named has only its one run. */
const UNNAMED = /^t-[\da-f]{12}$/;

/** With the setting `autoConsolidate`, consolidates each thread once it has been idle for a while. */
export class IdleThreads {
  readonly #timers = new Map<string, NodeJS.Timeout>();

  /** Restarts the timer of the run's thread. The timer keeps no process alive. */
  readonly afterRun = (deps: RunDeps, { id, thread, options: { account } }: Run): void => {
    const { autoConsolidate, idleMinutes } = deps.settings.memory;
    if (!autoConsolidate || UNNAMED.test(thread) || isConsolidationThread(thread)) return;
    const idleMs = idleMinutes * 60_000;
    const work = async (): Promise<void> => {
      this.#timers.delete(thread);
      const [latest] = await deps.store.runs.list({ thread, limit: 1 });
      // If another process has used the thread since, that process consolidates it.
      const isUsedElsewhere = latest?.id !== id && Date.now() - (latest?.updatedAt ?? Date.now()) < idleMs;
      if (latest?.status !== "running" && !isUsedElsewhere) await consolidate(deps, thread, { account }, {});
    };
    clearTimeout(this.#timers.get(thread));
    // A failed consolidation is stored as a run with its reason, and its turns are left for the next one.
    const begin = (): void => void deps.lifetime.track(work).catch(() => {});
    this.#timers.set(thread, setTimeout(begin, idleMs).unref());
  };

  close(): void {
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }
}
