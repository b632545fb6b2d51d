import { setTimeout as sleep } from "node:timers/promises";
import { type OutageNotice, outageOver } from "../spec/run/events.js";
import type { Result, Verdict } from "../spec/run/result.js";
import type { Statement } from "../store/database.js";
import { pollMs } from "../store/database.js";
import type { Run } from "../store/runs/run.js";
import { putValues } from "../store/runs/runs.js";
import { RunTexts } from "../store/runs/texts.js";
import type { Store } from "../store/store.js";
import type { RunDeps } from "./dependencies.js";
import { cancelled } from "./heartbeat.js";
import { progressFromJournal } from "./history/replay.js";
import type { Observer } from "./observer.js";
import { resultOf } from "./result.js";
import { verdictOnError } from "./verdict.js";

/** How long a run may be queued before its caller is warned. */
const QUEUED_WARNING_MS = 2000;
/** How long a silent owner is given to renew its lease. That is twice the time between renewals. */
const GRACE_MS = 2000;

export interface WaitOptions extends Pick<Observer, "signal" | "onEvent"> {
  seconds?: number;
  /** Whether a silent owner gets a moment to renew its lease. By default it does, unless `seconds` is 0. */
  hasGrace?: boolean;
}

/** Returns a run's result once it has stopped, or as it is when the time is up or the signal fires. */
export function waitForRun(
  deps: RunDeps,
  id: string,
  { signal, seconds, onEvent, hasGrace }: WaitOptions,
): Promise<Result> {
  return deps.lifetime.track(async (stop) => {
    const run = await watchRun(deps.store, id, {
      signals: [stop.signal, signal],
      seconds,
      onEvent,
      hasGrace,
    });
    return currentResult(deps, run, stop.signal);
  });
}

/** A run that is executing, or was killed, has not stored the work of its current step, so the journal supplies that. */
export async function currentResult(deps: RunDeps, run: Run, signal: AbortSignal): Promise<Result> {
  const isMidStep =
    (run.status === "running" && run.code !== "queued" && run.code !== "batch") || run.code === "interrupted";
  return resultOf(deps.store, run, isMidStep ? await progressFromJournal(deps, run, signal) : undefined);
}

/** Waits for a run that this caller has left to a worker. */
export function waitForWorker(
  deps: RunDeps,
  id: string,
  observer: Observer,
  stop: AbortSignal,
): Promise<Result> {
  observer.onEvent?.({ type: "queued", run: id });
  return followRun(deps, id, observer, stop);
}

/** Waits for this caller's run while another process has it. The observer's signal cancels it, as it would a local run. */
export async function followRun(
  deps: RunDeps,
  id: string,
  { signal, onEvent }: Observer,
  stop: AbortSignal,
): Promise<Result> {
  const run = await watchRun(deps.store, id, { signals: [stop, signal], onEvent });
  const isCancelled = run.status === "running" && run.code !== "batch" && signal?.aborted && !stop.aborted;
  return isCancelled ? cancelRun(deps, id) : currentResult(deps, run, stop);
}

/** Polls a run that another process executes, and reports its nodes, until it stops or sleeps, or the wait is ended. */
export async function watchRun(
  store: Store,
  id: string,
  options: Omit<WaitOptions, "signal"> & { signals: (AbortSignal | undefined)[]; untilQueued?: boolean },
): Promise<Run> {
  const { signals, seconds = Infinity, onEvent, untilQueued, hasGrace = seconds > 0 } = options;
  const startedAt = performance.now();
  const reported = { node: "", isQueued: false, outage: undefined as OutageNotice | undefined };
  for (;;) {
    const stored = await store.runs.get(id);
    const run = hasGrace ? await afterGrace(store, stored, signals) : stored;
    const waitedMs = performance.now() - startedAt;
    if (run.status !== "running" || waitedMs >= seconds * 1000 || signals.some((signal) => signal?.aborted))
      return run;
    if (run.code === "batch" || (untilQueued && run.code === "queued")) return run;

    const node = run.activity?.node ?? reported.node;
    if (node !== reported.node) onEvent?.({ type: "node", node });
    const outage = run.code === "outage" ? run.activity?.outage : undefined;
    if (outage && outage.expiresAt !== reported.outage?.expiresAt)
      onEvent?.({ type: "outage", state: "waiting", ...outage });
    if (reported.outage && run.code === null) onEvent?.(outageOver(reported.outage));
    const isQueued = run.code === "queued" && waitedMs > QUEUED_WARNING_MS;
    if (isQueued && !reported.isQueued)
      onEvent?.({ type: "warning", message: `The run ${id} is queued. ${run.reason}` });
    Object.assign(reported, { node, isQueued, outage });
    await sleep(pollMs(store.db));
  }
}

/**
 * Gives a silent owner a moment to renew its lease, and returns the run as it is then. When a machine wakes
 * from sleep or its clock is set, every lease looks expired until its owner has had a turn.
 */
export async function afterGrace(
  { runs, db }: Store,
  stored: Run,
  signals: (AbortSignal | undefined)[],
): Promise<Run> {
  let run = stored;
  // Polls are counted instead of time, because this process can be frozen too.
  for (let polls = GRACE_MS / pollMs(db); run.isOwnerSilent && polls > 0; polls--) {
    if (signals.some((signal) => signal?.aborted)) break;
    await sleep(pollMs(db));
    run = await runs.get(run.id);
  }
  return run;
}

export async function untilChanged({ runs, db }: Store, run: Run, signal: AbortSignal): Promise<boolean> {
  const keyOf = ({ status, code, fence, activity }: Run): string =>
    `${status} ${code} ${fence} ${activity?.node}`;
  do await sleep(pollMs(db), undefined, { signal }).catch(() => {});
  while (!signal.aborted && keyOf(await runs.get(run.id)) === keyOf(run));
  return !signal.aborted;
}

/** Stores a new verdict for a run that has no owner. It does nothing if another process has taken the run. */
export async function replaceVerdict(
  { runs }: Store,
  run: Run,
  verdict: Verdict,
  more?: Statement[],
): Promise<void> {
  const lease = await runs.claim(run);
  if (lease) await runs.release(lease, verdict, run.activeMs, more);
}

/** Stops a run in whichever process has it, and frees its thread. A run that has ended stays as it is. */
export function cancelRun(deps: RunDeps, id: string): Promise<Result> {
  const { store } = deps;
  return deps.lifetime.track(async (stop) => {
    for (;;) {
      await store.runs.requestCancel(id);
      const run = await watchRun(store, id, { signals: [stop.signal], seconds: 1, untilQueued: true });
      if (
        run.status === "interrupted" ||
        run.status === "waiting" ||
        run.code === "queued" ||
        run.code === "batch"
      ) {
        const texts = new RunTexts(store.db, id);
        const { unfinished } = await progressFromJournal(deps, run, stop.signal, texts);
        await replaceVerdict(store, run, verdictOnError(cancelled()), putValues(texts, { unfinished }));
      } else if (run.status !== "running" || stop.signal.aborted) {
        deps.inlineTools.release(id, run);
        return resultOf(store, run);
      }
    }
  });
}
