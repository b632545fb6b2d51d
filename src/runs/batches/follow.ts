/** Waits for a sleeping run's batches, and wakes the run when there is work for it. The wait holds no lease. */
import { setTimeout as sleep } from "node:timers/promises";
import { AwfError, asAwfError } from "../../spec/errors.js";
import { batchEvent } from "../../spec/run/events.js";
import type { Result } from "../../spec/run/result.js";
import { pollMs } from "../../store/database.js";
import type { Run } from "../../store/runs/run.js";
import type { RunDeps } from "../dependencies.js";
import type { Observer } from "../observer.js";
import { resultOf } from "../result.js";
import { wakeRun } from "../resume.js";
import { verdictOnError } from "../verdict.js";
import { waitForRun } from "../wait.js";
import { goesToWorker } from "../workers/hand-over.js";
import { isReadyToWake, RECHECK_MS } from "./poll.js";

export interface FollowOptions {
  /** Ends the wait, and leaves the run asleep. */
  signal?: AbortSignal;
  /** The longest to wait. Work on the run that has begun by then is not cut short. */
  seconds?: number;
}

/** Takes a run through its rounds, until it has stopped or the wait is ended. Any other result is returned as it is. */
export async function followBatches(
  deps: RunDeps,
  first: Result,
  observer: Observer,
  { signal, seconds = Infinity }: FollowOptions,
): Promise<Result> {
  if (first.code !== "batch" || seconds === 0) return first;
  const { run: id } = first;
  const { onEvent } = observer;
  const endsAt = performance.now() + seconds * 1000;
  return deps.lifetime.track(async (stop) => {
    const ended = AbortSignal.any([stop.signal, signal ?? stop.signal]);
    const secondsLeft = (): number => (ended.aborted ? 0 : Math.max(0, endsAt - performance.now()) / 1000);
    const poller = new Poller(deps, ended, onEvent);
    while (secondsLeft() > 0) {
      const run = await deps.store.runs.get(id);
      const isReady = run.code === "batch" && (await poller.isReady(run));
      // The run sleeps on, for a process that has what this one lacks.
      if (isReady instanceof AwfError)
        return resultOf(deps.store, {
          ...run,
          ...verdictOnError({ code: "missing", message: isReady.message }),
        });
      let result: Result | undefined;
      if (isReady) result = await wakeRun(deps, run, observer);
      else if (run.code === "batch")
        await sleep(pollMs(deps.store.db), undefined, { signal: ended }).catch(() => {});
      else result = await waitForRun(deps, id, { onEvent, signal, seconds: secondsLeft() });
      if (result && result.code !== "batch") return result;
    }
    return resultOf(deps.store, await deps.store.runs.get(id));
  });
}

/** Asks the provider about one run whenever that is due, and reports what any process has learnt. */
class Poller {
  #reportedAt: number | undefined;
  #hasAsked = false;
  #notBefore = 0;

  constructor(
    private readonly deps: RunDeps,
    private readonly signal: AbortSignal,
    private readonly onEvent: Observer["onEvent"],
  ) {}

  /** Returns an error if this process cannot ask, as with a wrong key. */
  async isReady(run: Run): Promise<boolean | AwfError> {
    const progress = run.activity?.batch;
    if (progress && progress.checkedAt !== this.#reportedAt) this.onEvent?.(batchEvent(progress));
    this.#reportedAt = progress?.checkedAt;
    // Whoever comes back to a run wants to know at once, and not when the next poll is due.
    if (this.#hasAsked && Date.now() < Math.max(run.wakeAt ?? 0, this.#notBefore)) return false;
    this.#hasAsked = true;
    try {
      return await isReadyToWake(this.deps, run, this.signal);
    } catch (thrown) {
      const error = asAwfError(thrown);
      if (error.code === "store") throw error;
      this.#notBefore = Date.now() + RECHECK_MS;
      // A process that hands its runs to workers need not have the key.
      return this.signal.aborted || goesToWorker(this.deps, run, undefined) ? false : error;
    }
  }
}
