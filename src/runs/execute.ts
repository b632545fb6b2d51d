import type { Engine } from "../api/open.js";
import { askedIn } from "../spec/data/input.js";
import { AwfError, asAwfError } from "../spec/errors.js";
import type { RunEvent } from "../spec/run/events.js";
import type { Result } from "../spec/run/result.js";
import { asText, clip } from "../spec/values.js";
import type { Statement } from "../store/database.js";
import { endTurn } from "../store/memory/threads.js";
import { dropOpenRequests } from "../store/runs/inbox.js";
import { putValue } from "../store/runs/runs.js";
import type { Watch } from "../telemetry/watch.js";
import { cancelled, Heartbeat } from "./heartbeat.js";
import { consolidateWhenIdle } from "./memory/idle.js";
import { type Progress, resultOf, workSoFar } from "./result.js";
import { type Assignment, type Observer, walk } from "./setup/node-services.js";
import { ended, stopped } from "./verdict.js";
import { callWorker } from "./workers/hand-over.js";

/** What a thread keeps of a message. A run has all of its own. */
const MAX_MESSAGE_LENGTH = 100_000;

export type Claim = Omit<Assignment, "signal" | "emit" | "replay"> & { warnings?: string[] };

/** Works on a run under its lease until it stops, and stores how. Gives nothing if another process took it over. */
export async function drive(
  engine: Engine,
  claim: Claim,
  observer: Observer,
  stop: AbortController,
): Promise<Result | undefined> {
  const watch = await engine.telemetry.watch(claim.run);
  let result: Result | undefined;
  try {
    result = await work(engine, claim, observer, stop, watch);
    return result;
  } finally {
    watch?.end(result);
  }
}

async function work(
  engine: Engine,
  claim: Claim,
  observer: Observer,
  stop: AbortController,
  watch: Watch | undefined,
): Promise<Result | undefined> {
  const { store } = engine;
  const { run, lease } = claim;
  const heartbeat = new Heartbeat(store, run, lease, stop);
  const emit = (event: RunEvent): void => {
    heartbeat.note(event);
    watch?.onEvent?.(event);
    try {
      observer.onEvent?.(event);
    } catch (error) {
      stop.abort(asAwfError(error));
    }
  };
  const cancel = (): void => stop.abort(cancelled());
  if (observer.signal?.aborted) cancel();
  observer.signal?.addEventListener("abort", cancel);
  try {
    const { id, thread, workflow, provider } = run;
    emit({
      type: "start",
      run: id,
      thread,
      workflow,
      provider,
      resumed: lease.fence > (run.detached ? 2 : 1),
    });
    for (const message of claim.warnings ?? []) emit({ type: "warning", message });
    const { error, ...progress } = await walk(
      engine,
      { ...claim, signal: stop.signal, emit, replay: false, probe: watch?.probe },
      observer,
    );
    const verdict = error
      ? stopped(run, error, progress.state.$failures.length > 0)
      : ended(run, progress.spec, progress.state);
    try {
      // A worker that stops hands its run back. One whose store has failed lets its lease lapse, for another to try.
      if (run.detached && error?.code === "store") throw error;
      if (run.detached && error?.code === "closed") {
        await store.runs.handOver(lease, heartbeat.activeMs, lastWrites(claim, progress));
        if (store.db.isShared) await callWorker(engine, { id, fence: lease.fence + 1 });
        return await resultOf(store, { ...run, ...verdict }, progress);
      }
      await store.runs.release(lease, verdict, heartbeat.activeMs, [
        ...lastWrites(claim, progress),
        ...(error ? [] : [dropOpenRequests(id)]),
      ]);
    } catch (failure) {
      if (!(failure instanceof AwfError)) throw failure;
      if (failure.code === "lease_lost") return undefined;
      // The lease lapses by itself, which leaves the run interrupted at its last checkpoint.
      return await resultOf(store, { ...run, ...stopped(run, failure) }, progress);
    }
    if (!verdict.resumable) engine.code.release(id);
    consolidateWhenIdle(engine, run);
    return await resultOf(store, { ...run, ...verdict }, progress);
  } finally {
    heartbeat.end();
    observer.signal?.removeEventListener("abort", cancel);
  }
}

function lastWrites({ run, input }: Claim, progress: Progress): Statement[] {
  const { output } = workSoFar(progress);
  const turn = endTurn(run.id, asMessage(askedIn(input)), asMessage(output));
  return [putValue(run.id, "unfinished", progress.unfinished), ...(output === null ? [] : [turn])];
}

function asMessage(value: unknown): string {
  return clip(asText(value), MAX_MESSAGE_LENGTH);
}
