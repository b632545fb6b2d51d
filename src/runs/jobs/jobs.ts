import type { Context } from "../../settings/run-context.js";
import { AwfError, asAwfError } from "../../spec/errors.js";
import type { JobDefinition, Timing } from "../../spec/job.js";
import type { Permissions } from "../../spec/permissions.js";
import { uniqueLayers } from "../../spec/permissions.js";
import { isUnfinished } from "../../spec/run/result.js";
import type { Spec } from "../../spec/schema.js";
import type { Database } from "../../store/database.js";
import type { JobRecord, Tick } from "../../store/jobs.js";
import { endTick, isStillDue } from "../../store/jobs.js";
import type { WorkflowIdentity } from "../../store/runs/run.js";
import { newThreadId } from "../../store/runs/runs.js";
import { LEASE_MS } from "../../store/runs/select.js";
import { checkBatchApis } from "../batches/options.js";
import type { RunDeps } from "../dependencies.js";
import { makeRoomFor } from "../history/retention.js";
import { identityOf, newRunRecord, prepareRun, resolveRequest } from "../setup/prepare.js";
import { withThreadMemory } from "../setup/thread.js";
import type { StartRequest } from "../start.js";
import { optionsForWorkers } from "../workers/hand-over.js";
import { conditionCall, whyUnmet } from "./condition.js";
import { checkedTiming, tickAfter } from "./timing.js";

/** With `missed: skip`, a tick is still fired this late. */
const LATE_MS = 60_000;

/** What each tick starts from. The workflow is stored, and the files that the input names are read afresh. */
interface JobWork {
  spec: Spec;
  modules: string[];
  identity?: WorkflowIdentity;
  input: unknown;
  context: Context;
  /** The permissions of whoever added the job. A worker's settings can only narrow them. */
  permissions: Permissions[];
  provider: string;
  cwd: string;
}

export interface NewJob extends Omit<StartRequest, "onExistingRun" | "isInternal"> {
  name: string;
  timing: Partial<Timing>;
  when?: JobDefinition["when"];
  overwrite?: boolean;
}

/** Makes every check that a tick would make, so that a mistake shows when the job is added. */
export async function addJob(
  deps: RunDeps,
  { name, when, overwrite = false, ...request }: NewJob,
): Promise<void> {
  const { thread, input } = request;
  const { timing, first } = checkedTiming(request.timing);
  const { context, resolved } = await resolveRequest(deps, request);
  const identity = await identityOf(deps, request.workflow, context);
  const prepared = await prepareRun(deps, resolved, { input, context });
  if (prepared.options.batch) await checkBatchApis(prepared);
  if (when) await conditionCall(deps.catalog, when, context);

  const { workflow, goal, options } = newRunRecord(prepared, "");
  const terms = { ...timing, workflow, goal, caps: options.caps, account: options.account, thread, when };
  const { caps, account, namespace, docs, vault, vaultWrite, permissions } = options;
  const own = { ...context, caps, account, namespace, docs, vault, vaultWrite };
  const { spec, modules } = resolved;
  const { provider } = prepared;
  const work: JobWork = {
    spec,
    modules,
    identity,
    input,
    context: own,
    permissions,
    provider,
    cwd: deps.caller.cwd,
  };
  if (await deps.store.jobs.put({ name, nextAt: first, terms }, work, overwrite)) return;
  throw new AwfError(
    "refused",
    `There is a job "${name}" already. To put this one in its place, add --overwrite.`,
  );
}

/** Fires a job that is due. Returns `undefined` if another worker has fired it, or this one is stopping. */
export async function fireJob(deps: RunDeps, job: JobRecord, signal: AbortSignal): Promise<Tick | undefined> {
  const { jobs, db } = deps.store;
  if (!(await jobs.claim(job))) return undefined;
  const renewal = setInterval(() => void jobs.claim(job, { isRenewal: true }).catch(() => {}), LEASE_MS / 4);
  try {
    return await startTick(deps, job, signal);
  } catch (thrown) {
    const { code, message } = asAwfError(thrown);
    if (code === "store") throw thrown;
    return signal.aborted ? undefined : await skipTick(db, job, "failed", message);
  } finally {
    clearInterval(renewal);
  }
}

async function startTick(given: RunDeps, job: JobRecord, signal: AbortSignal): Promise<Tick | undefined> {
  const { runs, jobs, db } = given.store;
  const { name, terms, lastRun } = job;
  const at = job.nextAt ?? 0;
  const isOnTime = (tickAfter(terms, Math.max(at, Date.now() - LATE_MS) - 1, at) ?? Infinity) <= Date.now();
  if (terms.missed === "skip" && Date.now() - at > LATE_MS && !isOnTime)
    return skipTick(db, job, "missed", "No worker was running.");

  const thread = terms.thread ?? newThreadId();
  const last = lastRun === null ? undefined : await runs.find(lastRun);
  const holder = (await runs.holder(thread)) ?? (last && isUnfinished(last) ? last : undefined);
  if (holder) return skipTick(db, job, "overlapped", `The run ${holder.id} is still ${holder.status}.`);

  const work = await jobs.workOf<JobWork>(name);
  if (!work) return undefined;
  const { spec, modules, cwd, context } = work;
  const permissions = uniqueLayers(...work.permissions, ...given.settings.permissions);
  const owner = { caller: { kind: "operator", cwd } as const, settings: { ...given.settings, permissions } };
  const deps = { ...given, ...owner, catalog: { ...given.catalog, ...owner } };
  if (terms.when) {
    const call = await conditionCall(deps.catalog, terms.when, context);
    const reason = whyUnmet(terms.when, await call(signal, `${name}/${at}`));
    if (reason) return skipTick(db, job, "unmet", reason);
  }

  const tools = await deps.inlineTools.find(work, spec);
  const prepared = await prepareRun(deps, { spec, tools, modules, warnings: [] }, work);
  if (prepared.profiles.size > 0 && prepared.provider !== work.provider)
    throw new AwfError(
      "missing",
      `It was added with the provider ${work.provider}, and this worker has ${prepared.provider}.`,
    );
  await deps.store.threads.checkNamespace(thread, prepared.options.namespace);
  const record = newRunRecord(prepared, thread);
  await makeRoomFor(deps, record);
  const { values, statements } = await withThreadMemory(deps, prepared, thread);
  const tick: Tick = { at, outcome: "started", run: record.id, reason: null };
  // The run and the end of its tick are one commit, so a kill neither loses the tick nor doubles it.
  const more = [...statements, ...endTick(job, tick, nextTickOf(job))];
  const run = { ...record, options: optionsForWorkers(deps.store, record.options) };
  return (await runs.create(run, values, { more, isQueued: true, only: isStillDue(job) })) && tick;
}

/** Ends a tick that starts no run. */
async function skipTick(
  db: Database,
  job: JobRecord,
  outcome: Tick["outcome"],
  reason: string,
): Promise<Tick | undefined> {
  const tick = { at: job.nextAt ?? 0, outcome, run: null, reason };
  return (await db.write(endTick(job, tick, nextTickOf(job)))) > 0 ? tick : undefined;
}

/** The next tick is counted from now, so that missed ticks are not fired one after another. */
function nextTickOf({ terms, nextAt }: JobRecord): number | null {
  return tickAfter(terms, Math.max(Date.now(), nextAt ?? 0), nextAt ?? 0);
}
