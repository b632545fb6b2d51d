import { setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../api/open.js";
import type { Emit } from "../spec/run/events.js";
import type { Result, Verdict } from "../spec/run/result.js";
import type { Statement } from "../store/database.js";
import { pollMs } from "../store/database.js";
import type { Run } from "../store/runs/run.js";
import { putValue } from "../store/runs/runs.js";
import { cancelled } from "./heartbeat.js";
import { progressFromJournal } from "./history/replay.js";
import { resultOf } from "./result.js";
import type { Observer } from "./setup/node-services.js";
import { stopped } from "./verdict.js";

/** Waits for a run, or stops it, whichever process has it. */

/** How long a run may be queued before its caller is told so. */
const PATIENCE_MS = 2000;

/** The run's result once it no longer runs, or as it stands when the time is up or the signal fires. */
export async function wait(
  engine: Engine,
  id: string,
  { signal, ...rest }: { seconds?: number; signal?: AbortSignal; onEvent?: Emit },
): Promise<Result> {
  return engine.track(async (stop) =>
    resultNow(engine, await watchRun(engine, id, { signals: [stop.signal, signal], ...rest }), stop.signal),
  );
}

export async function resultNow(engine: Engine, run: Run, signal: AbortSignal): Promise<Result> {
  const isUnreported = (run.status === "running" && run.code !== "queued") || run.code === "interrupted";
  return resultOf(
    engine.store,
    run,
    isUnreported ? await progressFromJournal(engine, run, signal) : undefined,
  );
}

/** The result of a run that this caller has left to a worker. Its signal cancels the run, as it would one of its own. */
export async function fromWorker(
  engine: Engine,
  id: string,
  { signal, onEvent }: Observer,
  stop: AbortSignal,
): Promise<Result> {
  onEvent?.({ type: "queued", run: id });
  const run = await watchRun(engine, id, { signals: [stop, signal], onEvent });
  return run.status === "running" && signal?.aborted && !stop.aborted
    ? cancel(engine, id)
    : resultNow(engine, run, stop);
}

/** Tells an observer what a run does in another process, until it stops there or `signals` end the wait. */
export async function watchRun(
  { store }: Engine,
  id: string,
  {
    signals,
    seconds = Infinity,
    onEvent,
    untilQueued,
  }: { signals: (AbortSignal | undefined)[]; untilQueued?: boolean; seconds?: number; onEvent?: Emit },
): Promise<Run> {
  const startedAt = performance.now();
  const told = { node: "", isQueued: false };
  for (;;) {
    const run = await store.runs.get(id);
    const waitedMs = performance.now() - startedAt;
    if (run.status !== "running" || waitedMs >= seconds * 1000 || signals.some((signal) => signal?.aborted))
      return run;
    if (untilQueued && run.code === "queued") return run;
    const node = run.activity?.node ?? told.node;
    if (node !== told.node) onEvent?.({ type: "node", node });
    const isQueued = run.code === "queued" && waitedMs > PATIENCE_MS;
    if (isQueued && !told.isQueued)
      onEvent?.({ type: "warning", message: `The run ${id} is queued. ${run.reason}` });
    Object.assign(told, { node, isQueued });
    await sleep(pollMs(store.db));
  }
}

/** Changes how a run stands, unless another process has taken it. */
export async function restate(
  { store }: Engine,
  run: Run,
  verdict: Verdict,
  more: Statement[] = [],
): Promise<void> {
  const lease = await store.runs.claim(run, { asWorker: run.detached });
  if (lease) await store.runs.release(lease, verdict, run.activeMs, more);
}

/** Stops a run wherever it is at work, and frees its thread. A run that has ended stays as it is. */
export function cancel(engine: Engine, id: string): Promise<Result> {
  const { store } = engine;
  return engine.track(async (stop) => {
    for (;;) {
      await store.runs.requestCancel(id);
      const run = await watchRun(engine, id, { signals: [stop.signal], seconds: 1, untilQueued: true });
      const hasNoOwner = ["interrupted", "waiting"].includes(run.status) || run.code === "queued";
      if (!hasNoOwner && run.status === "running" && !stop.signal.aborted) continue;
      if (!hasNoOwner) return resultOf(store, run);
      const { unfinished } = await progressFromJournal(engine, run, stop.signal);
      await restate(engine, run, stopped(run, cancelled()), [putValue(id, "unfinished", unfinished)]);
    }
  });
}
