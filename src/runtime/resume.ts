import { setTimeout as sleep } from "node:timers/promises";
import { checkCaps } from "../models/profile.js";
import type { Caps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { toolNames } from "../spec/parts.js";
import { layered, type Permissions } from "../spec/permissions.js";
import type { Result, Verdict } from "../spec/result.js";
import type { AnyTool } from "../spec/tool.js";
import { deleteCheckpoints } from "../store/checkpointer.js";
import type { Statement } from "../store/database.js";
import { dropOpenRequests, spendAnswers } from "../store/inbox.js";
import { forgetFailures } from "../store/journal.js";
import { type Outset, putValue, type Run } from "../store/runs.js";
import { usageOf } from "../store/usage.js";
import { drive } from "./drive.js";
import type { Engine } from "./engine.js";
import { type Equipment, equip } from "./equipment.js";
import { allowedCaps } from "./guest.js";
import { cancelled } from "./heartbeat.js";
import { progressFromJournal } from "./replay.js";
import { loadProgress, outputFields, type Progress, resultOf, workSoFar } from "./results.js";
import { isForLackOfRoom, stopped } from "./verdict.js";
import type { Observer } from "./walk.js";

const POLL_MS = 100;

/** What a resume may change. */
export interface Changes {
  caps?: Caps;
  concurrency?: number;
  retryFailed?: boolean;
  permissions?: Permissions;
  tools?: readonly AnyTool[];
}

/** The run's result once it no longer runs, or as it stands when the time is up or the signal fires. */
export async function wait(
  engine: Engine,
  id: string,
  until: { seconds?: number; signal?: AbortSignal },
): Promise<Result> {
  return engine.track(async (stop) => {
    const run = await settled(engine, id, [stop.signal, until.signal], until.seconds);
    const isUnreported = run.status === "running" || run.code === "interrupted";
    return resultOf(
      engine.store,
      run,
      isUnreported ? await progressFromJournal(engine, run, stop.signal) : undefined,
    );
  });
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
    observer.onRun?.(id);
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
  const progress = await loadProgress(store, id);
  const outset = await store.runs.outset(id);
  const equipment = await equipAgain(engine, stored, outset, changes.tools);
  if (equipment instanceof AwfError) {
    const verdict = stopped(stored, equipment);
    const isAnswered = stored.status === "waiting" && (await store.inbox.open(id)).length === 0;
    if (isAnswered) await restate(engine, stored, verdict);
    return resultOf(store, { ...stored, ...verdict }, progress);
  }

  const { tools, used } = equipment;
  const rewind = rewindOf(id, progress, changes.retryFailed ?? false);
  const options = {
    ...stored.options,
    caps: allowedCaps(engine, stored.options.caps, changes.caps),
    concurrency: changes.concurrency ?? stored.options.concurrency,
    permissions: layered(...stored.options.permissions, ...engine.settings.permissions, changes.permissions),
    rewound: stored.options.rewound || rewind.length > 0,
  };
  for (const profile of used) checkCaps(profile, options.caps);
  if (options.caps.maxUsd !== undefined && (await usageOf(store.db, id)).usd === null) {
    const message = `A dollar cap cannot be held, because the run ${id} has made requests that had no price.`;
    throw new AwfError("bad_input", `${message} Cap tokens instead.`);
  }
  const lease = await store.runs.claim(stored);
  if (!lease) {
    const holder = await store.runs.holder(thread);
    if (!holder || holder.id === id) return undefined;
    throw new AwfError(
      "busy",
      `The run ${holder.id} holds the thread "${thread}". Let it end, or: awf cancel ${holder.id}`,
    );
  }
  const run = { ...stored, options };
  await store.runs.amend(lease, run, rewind);
  return drive(engine, { ...outset, run, lease, tools }, observer, stop);
}

/** Changes how a run stands, unless another process has taken it. */
async function restate({ store }: Engine, run: Run, verdict: Verdict, more: Statement[] = []): Promise<void> {
  const lease = await store.runs.claim(run);
  if (lease) await store.runs.release(lease, verdict, run.activeMs, more);
}

/** What a stored run needs, or what this process lacks of it. */
export async function equipAgain(
  engine: Engine,
  run: Run,
  outset: Outset,
  own: readonly AnyTool[] | undefined,
): Promise<Equipment | AwfError> {
  try {
    const equipment = await equip(engine, outset, run.options, own ?? (await engine.code.of(run)));
    const { tools, provider } = equipment;
    const missing = toolNames(outset.spec).flatMap((name) => {
      const origin = run.options.origins?.[name];
      const isSame = tools.has(name) && (!origin || origin === engine.toolbox.originOf(name));
      return isSame ? [] : [`the tool ${name}${origin ? ` of ${origin}` : ""}`];
    });
    if (provider !== run.provider)
      missing.push(
        `the provider ${run.provider} (this process has ${provider}${run.provider.includes("host") ? "" : ": check AWF_BASE_URL"})`,
      );
    return missing.length > 0 ? new AwfError("missing", `It needs ${missing.join(" and ")}.`) : equipment;
  } catch (error) {
    if (error instanceof AwfError && ["missing", "bad_setting"].includes(error.code))
      return new AwfError("missing", error.message);
    throw error;
  }
}

/**
 * To mend a step that it has already passed, a run drops its checkpoints and starts over. The journal answers
 * every call that is the same as before, so it pays only for the mended steps and for what depends on them.
 */
function rewindOf(id: string, progress: Progress, retryFailed: boolean): Statement[] {
  const startOver = [
    ...deleteCheckpoints(id),
    dropOpenRequests(id),
    putValue(id, "earlier", outputFields(progress)),
  ];
  if (!retryFailed) return progress.state.$failures.some(isForLackOfRoom) ? startOver : [];
  const failures = workSoFar(progress).failures.filter(({ code }) => code !== "cap");
  return [...forgetFailures(id, failures), spendAnswers(id), ...startOver];
}

/** Stops a run wherever it is at work, and frees its thread. A run that has ended stays as it is. */
export function cancel(engine: Engine, id: string): Promise<Result> {
  const { store } = engine;
  return engine.track(async (stop) => {
    for (;;) {
      await store.runs.requestCancel(id);
      const run = await settled(engine, id, [stop.signal], 1);
      if (run.status === "running" && !stop.signal.aborted) continue;
      if (!["interrupted", "waiting"].includes(run.status)) return resultOf(store, run);
      const { unfinished } = await progressFromJournal(engine, run, stop.signal);
      await restate(engine, run, stopped(run, cancelled()), [putValue(id, "unfinished", unfinished)]);
    }
  });
}
