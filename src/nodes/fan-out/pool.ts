import { createYielder } from "../../spec/async.js";

type Task = (index: number) => Promise<void>;

/** After an error, no new task starts. Running tasks are already paid for, so they finish before it throws. */
export async function pool(count: number, size: number, signal: AbortSignal, run: Task): Promise<void> {
  const errors: unknown[] = [];
  let next = 0;
  const worker = async (): Promise<void> => {
    const yieldIfBusy = createYielder();
    try {
      while (next < count && errors.length === 0) {
        signal.throwIfAborted();
        await run(next++);
        await yieldIfBusy();
      }
    } catch (error) {
      errors.push(error);
    }
  };
  await Promise.all(Array.from({ length: Math.min(size, count) }, worker));
  if (errors.length > 0) throw errors[0];
}
