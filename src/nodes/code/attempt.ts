import { setMaxListeners } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { createYielder, untilAborted } from "../../spec/async.js";
import { AwfError, asAwfError, errorScopeOf, isWait } from "../../spec/errors.js";

/** Code that goes on calling after it has been stopped is refused this often, and then gets no answer at all. */
const MAX_REFUSALS = 10;

/** One run of a code node's function. It tracks the calls in flight, and stops the step whatever the code does. */
export class Attempt {
  readonly #controller = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #yieldIfBusy = createYielder();
  #stop: AwfError | undefined;
  #refusals = 0;

  constructor(private readonly runSignal: AbortSignal) {
    setMaxListeners(0, this.signal);
  }

  /** Aborts when the step is stopped or has ended. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get callsInFlight(): number {
    return this.#inFlight.size;
  }

  /** Returns the code's result or throws its error, unless something has stopped the step. */
  async run<T>(code: () => Promise<T>): Promise<T> {
    this.runSignal.throwIfAborted();
    const onAbort = (): void => this.#stopWith(asAwfError(this.runSignal.reason));
    this.runSignal.addEventListener("abort", onAbort);
    const running = untilAborted(code(), this.signal);
    await running.catch(() => {});
    // A call that the code did not await needs a moment to get through LangChain.
    await nextTurn();
    this.#controller.abort(
      new AwfError("refused", "This code node has ended, so it can make no more calls."),
    );
    // Calls in flight are paid for or may take effect, so their results must be stored.
    await Promise.allSettled(this.#inFlight);
    this.runSignal.removeEventListener("abort", onAbort);
    if (this.#stop) throw this.#stop;
    return running;
  }

  /** Makes a call for the code. The code may handle a failure of that one call, but any other error stops the step. */
  call<T>(work: () => Promise<T>): Promise<T> {
    if (this.signal.aborted)
      return ++this.#refusals > MAX_REFUSALS ? new Promise(() => {}) : Promise.reject(this.signal.reason);
    const call = this.#watch(work).finally(() => this.#inFlight.delete(call));
    this.#inFlight.add(call);
    return call;
  }

  async #watch<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (thrown) {
      const error = asAwfError(thrown);
      // Calls that were made together with this one get to ask too, so that a person or a batch gets them all at once.
      if (isWait(error)) await nextTurn();
      if (errorScopeOf(error) !== "step" || error.code === "too_many_calls") this.#stopWith(error);
      throw error;
    } finally {
      await this.#yieldIfBusy();
    }
  }

  /** The first reason counts, except that one which stops the whole run replaces a failure or a wait. */
  #stopWith(error: AwfError): void {
    const stopsRun = (reason: AwfError): boolean => errorScopeOf(reason) === "run";
    if (!this.#stop || (stopsRun(error) && !stopsRun(this.#stop))) this.#stop = error;
    this.#controller.abort(error);
  }
}
