/** Work that never waits for I/O, such as replaying the journal, would starve the heartbeat and Ctrl-C. */
const MAX_BUSY_MS = 20;

/** Returns a function to await inside a long loop. It yields to the event loop every `MAX_BUSY_MS`. */
export function createYielder(): () => Promise<void> {
  let yieldedAt = performance.now();
  return async () => {
    if (performance.now() - yieldedAt < MAX_BUSY_MS) return;
    await new Promise(setImmediate);
    yieldedAt = performance.now();
  };
}

/** Returns a mutex: a function that starts each task only after the previous one has settled. */
export function createMutex(): <T>(work: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const done = last.then(work);
    last = done.catch(() => {});
    return done;
  };
}

/** Rejects as soon as the signal aborts, even if the work itself ignores the signal. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.finally(() => signal.removeEventListener("abort", abort)).then(resolve, reject);
  });
}

/**
 * Runs `work` with a signal that aborts when `signal` does, or after `ms`. It has its own timer, because Node 20
 * may garbage-collect an `AbortSignal.timeout` that only `AbortSignal.any` holds, which then never fires.
 */
export function withTimeout<T>(
  ms: number,
  signal: AbortSignal,
  work: (own: AbortSignal) => Promise<T>,
): Promise<T> {
  const timeout = new AbortController();
  const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
  const timer = setTimeout(() => timeout.abort(reason), ms);
  return work(AbortSignal.any([signal, timeout.signal])).finally(() => clearTimeout(timer));
}
