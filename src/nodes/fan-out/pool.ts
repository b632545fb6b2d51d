import { createYielder } from "../../spec/async.js";

/** After an error no new work starts. Those under way are paid for, so they finish before it is thrown. */
export async function pool(
  count: number,
  size: number,
  signal: AbortSignal,
  run: (index: number) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let next = 0;
  const worker = async (): Promise<void> => {
    const breathe = createYielder();
    try {
      while (next < count && errors.length === 0) {
        signal.throwIfAborted();
        await run(next++);
        await breathe();
      }
    } catch (error) {
      errors.push(error);
    }
  };
  await Promise.all(Array.from({ length: Math.min(size, count) }, worker));
  if (errors.length > 0) throw errors[0];
}
