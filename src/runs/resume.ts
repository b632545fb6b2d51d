import type { Profile } from "../models/profile.js";
import { allowedCaps } from "../settings/caller.js";
import type { Caps } from "../spec/caps.js";
import type { Workflow } from "../spec/definition.js";
import { AwfError } from "../spec/errors.js";
import type { Permissions } from "../spec/permissions.js";
import { uniqueLayers } from "../spec/permissions.js";
import type { Result } from "../spec/run/result.js";
import { isEmpty } from "../spec/values.js";
import type { Lease, Statement } from "../store/database.js";
import { dropOpenRequests, expireAnswers } from "../store/runs/inbox.js";
import { forgetFailures } from "../store/runs/journal.js";
import { releaseHeld } from "../store/runs/ledger.js";
import type { Run } from "../store/runs/run.js";
import { usesHostModel } from "../store/runs/run.js";
import { deleteCheckpoints, putValues } from "../store/runs/runs.js";
import { RunTexts } from "../store/runs/texts.js";
import { usageOf } from "../store/runs/usage.js";
import type { Store } from "../store/store.js";
import { batchOptionsOf, checkBatchApis } from "./batches/options.js";
import type { RunDeps } from "./dependencies.js";
import { executeRun } from "./execute.js";
import type { Observer } from "./observer.js";
import { loadProgress, outputFields, resultOf, storedFailures, workSoFar } from "./result.js";
import { accountFor, checkLimitsEnforceable } from "./setup/account.js";
import { reloadResources } from "./setup/resources.js";
import type { RunProgress } from "./verdict.js";
import { needsHigherLimit, verdictOnError } from "./verdict.js";
import { currentResult, replaceVerdict, waitForRun, waitForWorker, watchRun } from "./wait.js";
import { goesToWorker, optionsForWorkers } from "./workers/hand-over.js";

export interface ResumeOptions {
  caps?: Caps;
  /** The account for the rest of the run, in place of the one that it has. */
  account?: string;
  concurrency?: number;
  /** Whether the rest of its requests go in batches. */
  batch?: boolean;
  minBatch?: number;
  retryFailed?: boolean;
  /** Stops counting the reservations of requests that got no reply. */
  releaseHeld?: boolean;
  permissions?: Permissions;
  /** The workflow, if the caller has named it. */
  workflow?: Workflow;
  /** True leaves the run to a worker and returns at once, and false keeps it in this process. */
  detach?: boolean;
}

/** Continues a run from where it stopped. While another process has the run, waits for that process. */
export function resumeRun(
  deps: RunDeps,
  id: string,
  options: ResumeOptions,
  observer: Observer,
): Promise<Result> {
  const { store } = deps;
  return deps.lifetime.track(async (stop) => {
    observer.onRun?.(id);
    if (options.releaseHeld) await releaseReservations(deps, id);
    let run = await store.runs.get(id);
    for (;;) {
      const isFree = run.code === "batch" || (run.code === "queued" && options.detach === false);
      if (run.status === "running" && !isFree) {
        if (options.detach) return currentResult(deps, run, stop.signal);
        run = await watchRun(store, id, {
          signals: [stop.signal, observer.signal],
          onEvent: observer.onEvent,
        });
        // Return the other process's result, unless that process died.
        if (run.code !== "interrupted") return resultOf(store, run);
      }
      if (!run.resumable && !isFree) return resultOf(store, run);

      const resume = goesToWorker(deps, run, options.detach) ? resumeInWorker : resumeHere;
      const result = await resume(deps, run, options, observer, stop);
      if (result) return result;
      run = await store.runs.get(id);
      if (run.status !== "running") return resultOf(store, run);
    }
  });
}

/** Continues a run that was read while it slept. Returns `undefined` if another process has taken it since. */
export function wakeRun(deps: RunDeps, run: Run, observer: Observer): Promise<Result | undefined> {
  if (goesToWorker(deps, run, undefined)) return deps.store.sleeping.wakeInWorker(run).then(() => undefined);
  return deps.lifetime.track((stop) => resumeHere(deps, run, {}, observer, stop));
}

/** This is a write of its own, so that it also serves a run that has ended and still holds part of its account. */
async function releaseReservations({ store, caller }: RunDeps, id: string): Promise<void> {
  if (caller.kind === "guest")
    throw new AwfError("refused", "Only the operator can release a run's held reservations.");
  const { status, fence } = await store.runs.get(id);
  if (status === "running") {
    const message = `The run ${id} is running, so its requests may yet be answered.`;
    throw new AwfError("busy", message, { remedy: { action: "cancel", run: id } });
  }
  await store.db.write(releaseHeld(id), { lease: { run: id, fence }, exclusive: true });
}

/** Returns `undefined` if another process has taken the run. */
async function resumeHere(
  given: RunDeps,
  stored: Run,
  options: ResumeOptions,
  observer: Observer,
  stop: AbortController,
): Promise<Result | undefined> {
  const { store } = given;
  const deps = depsFor(given, stored);
  const values = await store.runs.startValues(stored.id);
  const resources = await reloadResources(deps, stored, values, { ...options, signal: observer.signal });
  if (resources instanceof AwfError) {
    const verdict = verdictOnError(resources);
    // A run that has all of its answers must not be left as waiting.
    if (stored.status === "waiting" && (await store.inbox.open(stored.id)).length === 0)
      await replaceVerdict(store, stored, verdict);
    return resultOf(store, { ...stored, ...verdict });
  }
  if (options.batch && !stored.options.batch) await checkBatchApis(resources, observer.signal);
  const { run, restart } = await withChanges(deps, stored, options, values.texts);
  const lease = await claimRun(store, run, { restart, profiles: resources.used });
  return lease && executeRun(deps, { ...values, run, lease, tools: resources.tools }, observer, stop);
}

/** Throws what would keep `resumeHere` from going on with a run. It changes nothing, and asks no model's server. */
export async function checkResume(given: RunDeps, stored: Run): Promise<void> {
  const { store } = given;
  const deps = depsFor(given, stored);
  const values = await store.runs.startValues(stored.id);
  const resources = await reloadResources(deps, stored, values, { isDryRun: true });
  if (resources instanceof AwfError) throw resources;
  const { run } = await withChanges(deps, stored, {}, values.texts);
  await checkLimits(store, run, resources.used);
}

/** A run that began without an MCP host's model continues without it. */
function depsFor(deps: RunDeps, run: Run): RunDeps {
  const { models } = deps;
  return usesHostModel(run) ? deps : { ...deps, models: { ...models, profiles: models.ownProfiles } };
}

/** Returns `undefined` if another process has taken the run. */
async function resumeInWorker(
  deps: RunDeps,
  stored: Run,
  options: ResumeOptions,
  observer: Observer,
  stop: AbortController,
): Promise<Result | undefined> {
  const { store, workers } = deps;
  const { id, activeMs } = stored;
  await workers.check(stored.options.identity?.tools ?? []);
  const { run, restart } = await withChanges(deps, stored, options);
  const lease = await claimRun(
    store,
    { ...run, options: optionsForWorkers(store, run.options) },
    { restart },
  );
  if (!lease) return undefined;
  await store.runs.handOver(lease, activeMs);
  await workers.notify({ id, fence: lease.fence + 1 });
  if (options.detach) return waitForRun(deps, id, { seconds: 0 });
  if (deps.settings.useWorkers) return waitForWorker(deps, id, observer, stop.signal);
  // The run was detached on purpose, so this caller's signal ends only the wait.
  const signal = AbortSignal.any([stop.signal, observer.signal ?? stop.signal]);
  return waitForWorker(deps, id, { onEvent: observer.onEvent }, signal);
}

/** The run with a resume's options, and the statements that restart it where that is needed. */
async function withChanges(
  { store, settings, caller }: Pick<RunDeps, "store" | "settings" | "caller">,
  stored: Run,
  { caps, account, concurrency, permissions, batch, minBatch, retryFailed = false }: ResumeOptions,
  texts = new RunTexts(store.db, stored.id),
): Promise<{ run: Run; restart: Statement[] }> {
  // Waking a run is no reason to try again what a limit has kept out.
  const mayRestart = stored.code !== "batch" || !isEmpty(caps);
  const mustRestart =
    retryFailed || (mayRestart && (await storedFailures(store, stored.id)).some(needsHigherLimit));
  const restart = mustRestart
    ? restartOf(texts, await loadProgress(store, stored.id, texts), retryFailed)
    : [];
  const options = {
    ...stored.options,
    caps: allowedCaps(caller, stored.options.caps, caps),
    account: accountFor({ caller, settings }, { given: account, stored: stored.options.account }),
    concurrency: concurrency ?? stored.options.concurrency,
    ...batchOptionsOf({ batch, minBatch }, stored.options),
    permissions: uniqueLayers(...stored.options.permissions, ...settings.permissions, permissions),
    isGuest: caller.kind === "guest",
    rewound: stored.options.rewound || restart.length > 0,
  };
  return { run: { ...stored, options, detached: false }, restart };
}

/**
 * To redo a step that it has already passed, a run drops its checkpoints and restarts. The journal answers
 * every call that is the same as before, so the run pays only for that step and for what depends on it.
 */
function restartOf(texts: RunTexts, progress: RunProgress, retryFailed: boolean): Statement[] {
  const id = texts.run;
  const restart = [
    ...deleteCheckpoints(id),
    dropOpenRequests(id),
    ...putValues(texts, { earlier: outputFields(progress) }),
  ];
  if (!retryFailed) return restart;
  const failures = workSoFar(progress).failures.filter(({ code }) => code !== "cap");
  return [...forgetFailures(id, failures), expireAnswers(id), ...restart];
}

/** Takes a stored run's lease, and stores its new options. Returns `undefined` if another process was first. */
export async function claimRun(
  store: Store,
  run: Run,
  { restart = [], profiles = [] }: { restart?: Statement[]; profiles?: Profile[] },
): Promise<Lease | undefined> {
  const { runs } = store;
  const { id, thread } = run;
  await checkLimits(store, run, profiles);
  const lease = await runs.claim(run);
  if (lease) await runs.recordResume(lease, run, restart);
  const holder = lease ? undefined : await runs.holder(thread);
  // The run is read again, because it may have been set aside since.
  if (!holder || holder.id === id || (await runs.get(id)).isSetAside) return lease;
  const message = `The run ${holder.id} holds the thread "${thread}". Let it end, or cancel it.`;
  throw new AwfError("busy", message, { remedy: { action: "cancel", run: holder.id } });
}

async function checkLimits(store: Store, { id, options }: Run, profiles: Profile[]): Promise<void> {
  await checkLimitsEnforceable(store, profiles, options);
  if (options.caps.maxUsd !== undefined && (await usageOf(store.db, id)).usd === null) {
    const message = `A dollar cap cannot be enforced, because the run ${id} has made requests that had no price.`;
    throw new AwfError("bad_input", `${message} Cap tokens instead.`, { cap: "maxUsd" });
  }
}
