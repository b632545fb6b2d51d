import { setImmediate as nextTurn } from "node:timers/promises";

/** Jobs that the journal answers never wait, and would keep the heartbeat and Ctrl-C from their turn. */
const MAX_BUSY_MS = 20;

/** Gives a function to await between jobs, which lets the event loop turn now and then. */
export function breather(): () => Promise<void> {
  let restedAt = performance.now();
  return async () => {
    if (performance.now() - restedAt < MAX_BUSY_MS) return;
    await nextTurn();
    restedAt = performance.now();
  };
}

/** After an error no new job starts. Those under way are paid for, so they finish before it is thrown. */
export async function pool(
  jobs: number,
  size: number,
  signal: AbortSignal,
  run: (index: number) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let next = 0;
  const worker = async (): Promise<void> => {
    const breathe = breather();
    try {
      while (next < jobs && errors.length === 0) {
        signal.throwIfAborted();
        await run(next++);
        await breathe();
      }
    } catch (error) {
      errors.push(error);
    }
  };
  await Promise.all(Array.from({ length: Math.min(size, jobs) }, worker));
  if (errors.length > 0) throw errors[0];
}
