/** Work that never waits, such as calls that the journal answers, would keep the heartbeat and Ctrl-C from their turn. */
const MAX_BUSY_MS = 20;

/** Gives a function to await between its pieces, which lets the event loop turn now and then. */
export function breather(): () => Promise<void> {
  let restedAt = performance.now();
  return async () => {
    if (performance.now() - restedAt < MAX_BUSY_MS) return;
    await new Promise(setImmediate);
    restedAt = performance.now();
  };
}

/** Gives a function that does each piece of work after the one before has ended. */
export function oneAtATime(): <T>(work: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const done = last.then(work);
    last = done.catch(() => {});
    return done;
  };
}

/** Stops waiting when the signal fires, even for work that ignores it. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.finally(() => signal.removeEventListener("abort", abort)).then(resolve, reject);
  });
}
