import { setTimeout as sleep } from "node:timers/promises";
import { AwfError, asAwfError } from "../../spec/errors.js";
import { uniqueLayers } from "../../spec/permissions.js";
import type { Result } from "../../spec/run/result.js";
import type { JobRecord } from "../../store/jobs.js";
import { postgresErrorMessage } from "../../store/postgres/pool.js";
import type { Run } from "../../store/runs/run.js";
import { wakeIfReady } from "../batches/poll.js";
import type { RunDeps } from "../dependencies.js";
import { executeRun } from "../execute.js";
import { fireJob } from "../jobs/jobs.js";
import { resultOf } from "../result.js";
import { claimRun } from "../resume.js";
import { reloadResources } from "../setup/resources.js";
import { verdictOnError } from "../verdict.js";
import { afterGrace, replaceVerdict } from "../wait.js";
import type { WorkerOptions } from "./options.js";
import { RunQueue } from "./queue.js";

/** A worker executes detached runs, takes over those whose owner has died, wakes those whose batches have ended, and fires the jobs. */

const ROUND_MS = 500;
const RUNS_A_ROUND = 100;
const ROUNDS_BETWEEN_SEARCHES = 20;
/** How many sleeping runs have their batches looked at, at one time. */
const POLLS_AT_ONCE = 8;
/** A run that ends its process, as by filling the memory, must not take every worker down in turn. */
const MAX_LOSSES = 10;

interface WorkerLog {
  /** Called for each tick of a job, and each fault. */
  onNote: (message: string) => void;
  onResult: (result: Result) => void;
}

/** Executes a detached run that has no owner. Returns `undefined` if it has one, or has ended. */
export function executeDetached(deps: RunDeps, id: string): Promise<Result | undefined> {
  const { store, settings } = deps;
  return deps.lifetime.track(async (stop) => {
    const found = await store.runs.find(id);
    const stored = found && (await afterGrace(store, found, [stop.signal]));
    if (!stored?.detached || !["queued", "interrupted"].includes(stored.code ?? "")) return undefined;
    try {
      if (stored.losses >= MAX_LOSSES)
        throw new AwfError(
          "failed",
          `${MAX_LOSSES} workers in a row stopped responding while they executed this run, so it is not given to another.`,
        );
      const values = await store.runs.startValues(id);
      const resources = await reloadResources(deps, stored, values);
      if (resources instanceof AwfError) throw resources;
      const permissions = uniqueLayers(...stored.options.permissions, ...settings.permissions);
      const run = { ...stored, options: { ...stored.options, permissions } };
      const lease = await claimRun(store, run, { profiles: resources.used });
      return lease && (await executeRun(deps, { ...values, run, lease, tools: resources.tools }, {}, stop));
    } catch (thrown) {
      const error = asAwfError(thrown);
      if (error.code === "store") throw error;
      const verdict = verdictOnError({ code: "missing", message: error.message });
      await replaceVerdict(
        store,
        stored,
        error.code === "missing" ? verdict : { ...verdict, code: "worker" },
      );
      return resultOf(store, await store.runs.get(id));
    }
  });
}

/** Starts a worker. When the runtime closes, calls in flight get their grace period, and then the runs are handed back. */
export async function runWorker(
  deps: RunDeps,
  { concurrency, graceSeconds }: Required<Omit<WorkerOptions, "onNote">>,
  { onNote, onResult }: WorkerLog,
): Promise<void> {
  const { store, workers } = deps;
  await store.db.verify();
  const stopping = new AbortController();
  let lastFault = "";
  const onError = (error: unknown): void => {
    const fault = postgresErrorMessage(error);
    // BullMQ reports entries that other workers have taken meanwhile, which is harmless.
    if (/^(Missing (key|lock) for|Lock mismatch for|could not renew lock for) job/.test(fault)) return;
    if (fault !== lastFault && !stopping.signal.aborted) onNote(fault);
    lastFault = fault;
  };
  const take = async (id: string): Promise<void> => {
    const result = stopping.signal.aborted ? undefined : await executeDetached(deps, id);
    if (result) onResult(result);
  };

  const queue = workers instanceof RunQueue ? workers : undefined;
  const stopConsuming = await queue?.consume(concurrency, take, onError);
  const [ticks, polls, runs] = [
    new Tasks(Infinity, onError),
    new Tasks(POLLS_AT_ONCE, onError),
    new Tasks(concurrency, onError),
  ];
  // SQLite has no queue. A run that finds no room here is offered again in a later round.
  const offer = async (due: Pick<Run, "id" | "fence">[]): Promise<void> => {
    if (queue) await queue.enqueue(due);
    else for (const { id } of due) runs.begin(id, () => take(id));
  };
  const fire = async (job: JobRecord): Promise<void> => {
    const tick = await deps.lifetime.track(() => fireJob(deps, job, stopping.signal));
    if (tick) onNote(`job ${job.name} · ${tick.outcome} · ${tick.run ? `run ${tick.run}` : tick.reason}`);
    if (tick?.run) await offer([{ id: tick.run, fence: 1 }]);
  };
  let roundCount = 0;
  const round = async (): Promise<void> => {
    await offer(await store.runs.needingWorker(RUNS_A_ROUND));
    // A worker that cannot resume an abandoned run would otherwise check it again in every round.
    const abandoned =
      roundCount++ % ROUNDS_BETWEEN_SEARCHES === 0 ? await store.sleeping.abandonedWithBatches() : [];
    for (const run of [...(await store.sleeping.dueToWake(RUNS_A_ROUND)), ...abandoned])
      polls.begin(run.id, () => wakeIfReady(deps, run, stopping.signal));
    for (const job of await store.jobs.due()) ticks.begin(job.name, () => fire(job));
  };
  const rounds = (async () => {
    while (!stopping.signal.aborted) {
      await round().catch(onError);
      await sleep(ROUND_MS, undefined, { signal: stopping.signal }).catch(() => {});
    }
  })();

  deps.lifetime.beforeClose(async () => {
    stopping.abort();
    const stopped = Promise.all([stopConsuming?.(), rounds])
      .then(() => Promise.all([ticks.ended(), polls.ended()]))
      .then(() => runs.ended());
    const { queue: requests, toolCalls } = deps.models.endpoints;
    await Promise.all([requests, toolCalls].map((calls) => calls.drain(graceSeconds * 1000)));
    return () => stopped;
  });
}

/** Runs up to `limit` tasks at once, and one for each key. A task that does not fit is dropped. */
class Tasks {
  readonly #running = new Map<string, Promise<void>>();

  constructor(
    private readonly limit: number,
    private readonly onError: (error: unknown) => void,
  ) {}

  begin(key: string, task: () => Promise<void>): void {
    if (this.#running.has(key) || this.#running.size >= this.limit) return;
    const forget = (): boolean => this.#running.delete(key);
    this.#running.set(key, task().catch(this.onError).finally(forget));
  }

  async ended(): Promise<void> {
    await Promise.all(this.#running.values());
  }
}
