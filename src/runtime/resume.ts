import { setTimeout as sleep } from "node:timers/promises";
import { checkCaps } from "../models/profile.js";
import { type Caps, mergeCaps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import type { Result } from "../spec/result.js";
import { type Spec, toolsOf } from "../spec/schema.js";
import type { Tool } from "../spec/tool.js";
import { deleteCheckpoints } from "../store/checkpointer.js";
import type { Statement } from "../store/database.js";
import { forgetFailures } from "../store/journal.js";
import type { Run } from "../store/runs.js";
import { drive } from "./drive.js";
import type { Engine } from "./engine.js";
import { cancelled } from "./heartbeat.js";
import { loadProgress, type Progress, resultOf, workSoFar } from "./results.js";
import { isForLackOfRoom, stopped } from "./verdict.js";
import type { Observer } from "./walk.js";

const POLL_MS = 100;

/** What a resume may change. */
export interface Changes {
  caps?: Caps;
  concurrency?: number;
  retryFailed?: boolean;
  tools?: readonly Tool[];
}

/** The run's result once it no longer runs, or as it stands when the time is up or the signal fires. */
export async function wait(
  engine: Engine,
  id: string,
  until: { seconds?: number; signal?: AbortSignal },
): Promise<Result> {
  return engine.track(async (stop) =>
    resultOf(engine.store, await settled(engine, id, [stop.signal, until.signal], until.seconds)),
  );
}

async function settled(
  engine: Engine,
  id: string,
  signals: (AbortSignal | undefined)[],
  seconds = Infinity,
): Promise<Run> {
  const deadline = performance.now() + seconds * 1000;
  for (;;) {
    const run = await engine.store.runs.get(id);
    if (
      run.status !== "running" ||
      performance.now() >= deadline ||
      signals.some((signal) => signal?.aborted)
    )
      return run;
    await sleep(POLL_MS);
  }
}

/** Takes a run on from where it stopped. While another process has it, waits for that one. */
export function resume(engine: Engine, id: string, changes: Changes, observer: Observer): Promise<Result> {
  const { store } = engine;
  return engine.track(async (stop) => {
    let run = await store.runs.get(id);
    for (;;) {
      if (run.status === "running") {
        run = await settled(engine, id, [stop.signal, observer.signal]);
        // What its owner made of it stands, unless that owner died.
        if (run.code !== "interrupted") return resultOf(store, run);
      }
      if (!run.resumable) return resultOf(store, run);
      const result = await takeOver(engine, run, changes, observer, stop);
      if (result) return result;
      run = await store.runs.get(id);
      if (run.status !== "running") return resultOf(store, run);
    }
  });
}

/** Gives nothing if another process has the run by now. */
async function takeOver(
  engine: Engine,
  stored: Run,
  changes: Changes,
  observer: Observer,
  stop: AbortController,
): Promise<Result | undefined> {
  const { store } = engine;
  const { id, thread } = stored;
  const profile = await engine.profile();
  const progress = await loadProgress(store, id);
  const tools = engine.runTools(stored.options, profile.room, changes.tools);
  const missing = whatIsMissing(stored, progress.spec, profile.model.provider, tools);
  if (missing) return resultOf(store, { ...stored, ...stopped(id, missing) }, progress);

  const rewind = rewindOf(id, progress, changes.retryFailed ?? false);
  const options = {
    ...stored.options,
    caps: mergeCaps(stored.options.caps, changes.caps),
    concurrency: changes.concurrency ?? stored.options.concurrency,
    rewound: stored.options.rewound || rewind.length > 0,
  };
  checkCaps(profile, options.caps);
  const lease = await store.runs.claim(stored);
  if (!lease) {
    const holder = await store.runs.holder(thread);
    if (!holder || holder.id === id) return undefined;
    throw new AwfError(
      "busy",
      `The run ${holder.id} holds the thread "${thread}". Let it end, or: awf cancel ${holder.id}`,
    );
  }
  const run = { ...stored, options, model: profile.model.name };
  await store.runs.amend(lease, run, rewind);
  const values = {
    spec: progress.spec,
    input: await store.runs.value(id, "input"),
    history: await store.runs.value(id, "history"),
  };
  return drive(engine, { run, lease, tools, ...values }, observer, stop);
}

function whatIsMissing(
  run: Run,
  spec: Spec,
  provider: string,
  tools: ReadonlyMap<string, Tool>,
): AwfError | undefined {
  const missing = [...toolsOf(spec)].filter((name) => !tools.has(name)).map((name) => `the tool ${name}`);
  if (provider !== run.provider) missing.push(`the provider ${run.provider} (this process has ${provider})`);
  return missing.length > 0 ? new AwfError("missing", `It needs ${missing.join(" and ")}.`) : undefined;
}

/**
 * To mend a step that it has already passed, a run drops its checkpoints and starts over. The journal answers
 * every call that is the same as before, so it pays only for the mended steps and for what depends on them.
 */
function rewindOf(id: string, progress: Progress, retryFailed: boolean): Statement[] {
  if (!retryFailed) return progress.state.$failures.some(isForLackOfRoom) ? deleteCheckpoints(id) : [];
  const failures = workSoFar(progress).failures.filter(({ code }) => code !== "cap");
  return [...forgetFailures(id, failures), ...deleteCheckpoints(id)];
}

/** Stops a run wherever it is at work, and frees its thread. A run that has ended stays as it is. */
export function cancel(engine: Engine, id: string): Promise<Result> {
  const { store } = engine;
  return engine.track(async (stop) => {
    for (;;) {
      await store.runs.requestCancel(id);
      const run = await settled(engine, id, [stop.signal], 1);
      if (run.status === "running" && !stop.signal.aborted) continue;
      if (run.status !== "interrupted") return resultOf(store, run);
      const lease = await store.runs.claim(run);
      if (lease) await store.runs.release(lease, stopped(id, cancelled()), run.activeMs);
    }
  });
}
