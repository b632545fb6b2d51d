import { breather } from "../spec/scheduling.js";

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
