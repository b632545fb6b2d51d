import type { Engine } from "../api/open.js";
import { checkCaps } from "../models/profile.js";
import { allowedCaps } from "../settings/caller.js";
import type { Caps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { toolNames } from "../spec/parts.js";
import { layered, type Permissions } from "../spec/permissions.js";
import type { Result } from "../spec/run/result.js";
import type { AnyTool } from "../spec/tool.js";
import type { Statement } from "../store/database.js";
import { dropOpenRequests, spendAnswers } from "../store/runs/inbox.js";
import { forgetFailures } from "../store/runs/journal.js";
import type { Outset, Run } from "../store/runs/run.js";
import { deleteCheckpoints, putValue } from "../store/runs/runs.js";
import { usageOf } from "../store/runs/usage.js";
import { drive } from "./execute.js";
import { loadProgress, outputFields, type Progress, resultOf, workSoFar } from "./result.js";
import type { Observer } from "./setup/node-services.js";
import { type Equipment, equip } from "./setup/resources.js";
import { isForLackOfRoom, stopped } from "./verdict.js";
import { fromWorker, restate, resultNow, watchRun } from "./wait.js";
import { callWorker, forWorkers, goesToWorker } from "./workers/hand-over.js";

/** What a resume may change. */
export interface Changes {
  caps?: Caps;
  concurrency?: number;
  retryFailed?: boolean;
  permissions?: Permissions;
  tools?: readonly AnyTool[];
  /** True leaves the run to a worker and returns at once, and false takes it on here. */
  detach?: boolean;
}

/** Takes a run on from where it stopped. While another process has it, waits for that one. */
export function resume(engine: Engine, id: string, changes: Changes, observer: Observer): Promise<Result> {
  const { store } = engine;
  return engine.track(async (stop) => {
    let run = await store.runs.get(id);
    observer.onRun?.(id);
    for (;;) {
      const isFree = run.code === "queued" && changes.detach === false;
      if (run.status === "running" && !isFree) {
        if (changes.detach) return resultNow(engine, run, stop.signal);
        run = await watchRun(engine, id, {
          signals: [stop.signal, observer.signal],
          onEvent: observer.onEvent,
        });
        // What its owner made of it stands, unless that owner died.
        if (run.code !== "interrupted") return resultOf(store, run);
      }
      if (!run.resumable && !isFree) return resultOf(store, run);
      const result = await takeOver(engine, run, changes, observer, stop);
      if (result) return result;
      run = await store.runs.get(id);
      if (run.status !== "running") return resultOf(store, run);
    }
  });
}

/** Takes the run on here, or hands it to a worker. Gives nothing if another process has it by now. */
export async function takeOver(
  engine: Engine,
  stored: Run,
  changes: Changes & { asWorker?: boolean },
  observer: Observer,
  stop: AbortController,
): Promise<Result | undefined> {
  const { store } = engine;
  const { id, thread } = stored;
  const { asWorker = false } = changes;
  const isHandedOver = !asWorker && goesToWorker(engine, stored, changes.detach);
  const progress = await loadProgress(store, id);
  const outset = await store.runs.outset(id);
  if (isHandedOver)
    await engine.workers.check(
      stored.options.modules?.length ? [] : (changes.tools ?? (await engine.code.of(stored))),
    );
  const equipment = isHandedOver
    ? undefined
    : await equipAgain(engine, stored, outset, changes.tools, observer.signal);
  if (equipment instanceof AwfError) {
    const verdict = stopped(stored, equipment);
    const isAnswered = stored.status === "waiting" && (await store.inbox.open(id)).length === 0;
    if (isAnswered || asWorker) await restate(engine, stored, verdict);
    return resultOf(store, { ...stored, ...verdict }, progress);
  }

  // A run that a worker takes has been made ready by its caller, or is in the middle of its work.
  const rewind = asWorker ? [] : rewindOf(id, progress, changes.retryFailed ?? false);
  const options = {
    ...stored.options,
    caps: allowedCaps(engine, stored.options.caps, changes.caps),
    concurrency: changes.concurrency ?? stored.options.concurrency,
    permissions: layered(...stored.options.permissions, ...engine.settings.permissions, changes.permissions),
    isGuest: asWorker ? stored.options.isGuest : engine.place.roots && true,
    rewound: stored.options.rewound || rewind.length > 0,
  };
  for (const profile of equipment?.used ?? []) checkCaps(profile, options.caps);
  if (options.caps.maxUsd !== undefined && (await usageOf(store.db, id)).usd === null) {
    const message = `A dollar cap cannot be held, because the run ${id} has made requests that had no price.`;
    throw new AwfError("bad_input", `${message} Cap tokens instead.`);
  }
  const lease = await store.runs.claim(stored, { asWorker });
  if (!lease) {
    const holder = await store.runs.holder(thread);
    if (!holder || holder.id === id) return undefined;
    throw new AwfError(
      "busy",
      `The run ${holder.id} holds the thread "${thread}". Let it end, or: awf cancel ${holder.id}`,
    );
  }
  const run = {
    ...stored,
    options: isHandedOver ? forWorkers(engine, options) : options,
    detached: asWorker,
  };
  await store.runs.amend(lease, run, rewind);
  if (equipment) return drive(engine, { ...outset, run, lease, tools: equipment.tools }, observer, stop);
  await store.runs.handOver(lease, run.activeMs);
  await callWorker(engine, { id, fence: lease.fence + 1 });
  if (changes.detach) return resultNow(engine, await store.runs.get(id), stop.signal);
  // A run that was detached is not this caller's to cancel by leaving.
  return engine.settings.useWorkers
    ? fromWorker(engine, id, observer, stop.signal)
    : fromWorker(
        engine,
        id,
        { onEvent: observer.onEvent },
        AbortSignal.any([stop.signal, observer.signal ?? stop.signal]),
      );
}

/** What a stored run needs, or what this process lacks of it. */
export async function equipAgain(
  engine: Engine,
  run: Run,
  outset: Outset,
  own: readonly AnyTool[] | undefined,
  signal?: AbortSignal,
): Promise<Equipment | AwfError> {
  try {
    const equipment = await equip(engine, outset, run.options, own ?? (await engine.code.of(run)), signal);
    const { tools, provider } = equipment;
    const missing = toolNames(outset.spec).flatMap((name) => {
      const origin = run.options.origins?.[name];
      const isSame = tools.has(name) && (!origin || origin === engine.toolbox.originOf(name));
      return isSame ? [] : [`the tool ${name}${origin ? ` of ${origin}` : ""}`];
    });
    if (provider !== run.provider && equipment.profiles.size > 0)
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
