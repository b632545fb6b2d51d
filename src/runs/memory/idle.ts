import type { Engine } from "../../api/open.js";
import type { Run } from "../../store/runs/run.js";

/** A thread that nobody named has only its one run. */
const UNNAMED = /^t-[\da-f]{12}$/;

/** The runs that consolidate a thread are kept on one of their own. */
export function consolidationThread(thread: string): string {
  return `${thread}/consolidate`;
}

/** Where that is switched on, consolidates a run's thread once it has had no other for a while. It keeps no process alive. */
export function consolidateWhenIdle(engine: Engine, { id, thread }: Run): void {
  const { idle, settings, store } = engine;
  const { autoConsolidate, idleMinutes } = settings.memory;
  if (!autoConsolidate || UNNAMED.test(thread) || thread.endsWith(consolidationThread(""))) return;
  const work = async (): Promise<void> => {
    const [latest] = await store.runs.list({ thread, limit: 1 });
    // A run of another process has made the thread that one's to consolidate.
    if (
      latest?.status === "running" ||
      (latest?.id !== id && Date.now() - (latest?.updatedAt ?? Date.now()) < idleMinutes * 60_000)
    )
      return;
    await (await import("./consolidate.js")).consolidate(engine, thread, {}, {});
  };
  const begin = (): void => {
    idle.delete(thread);
    // One that fails is stored as a run with its reason, and its turns are left for the next.
    engine.track(work).catch(() => {});
  };
  clearTimeout(idle.get(thread));
  idle.set(thread, setTimeout(begin, idleMinutes * 60_000).unref());
}
