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
