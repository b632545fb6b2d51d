import { setTimeout as sleep } from "node:timers/promises";
import { AwfError, asAwfError } from "../../spec/errors.js";
import { uniqueLayers } from "../../spec/permissions.js";
import type { Result } from "../../spec/run/result.js";
import type { JobRecord } from "../../store/jobs.js";
import { postgresErrorMessage } from "../../store/postgres/pool.js";
import type { Run } from "../../store/runs/run.js";
import { executeRun } from "../execute.js";
import { fireJob } from "../jobs/jobs.js";
import type { RunParts } from "../parts.js";
import { resultOf } from "../result.js";
import { claimRun } from "../resume.js";
import { reloadResources } from "../setup/resources.js";
import { replaceVerdict } from "../wait.js";
import type { WorkerOptions } from "./options.js";
import { RunQueue } from "./queue.js";

/** A worker: it takes detached runs on, looks after those that have lost their owner, and fires the jobs. */

const ROUND_MS = 500;
const SWEPT_AT_ONCE = 100;
/** A run that ends its process, as by filling the memory, must not take every worker down in turn. */
const MAX_LOSSES = 10;

interface WorkerLog {
  /** Called for each tick of a job, and each fault. */
  onNote: (message: string) => void;
  onResult: (result: Result) => void;
}

interface Worker {
  /** Takes no more runs. It settles once those at work have ended, or have been handed back by closing the runtime. */
  stop(): Promise<void>;
}

/** Executes a detached run that has no owner. Returns `undefined` if it has one, or has ended. */
export function executeDetached(parts: RunParts, id: string): Promise<Result | undefined> {
  const { store, settings } = parts;
  return parts.lifetime.track(async (stop) => {
    const stored = await store.runs.find(id);
    if (!stored?.detached || !["queued", "interrupted"].includes(stored.code ?? "")) return undefined;
    try {
      if (stored.losses >= MAX_LOSSES)
        throw new AwfError(
          "failed",
          `${MAX_LOSSES} workers in a row have gone silent while they had it, so no other is given it.`,
        );
      const values = await store.runs.startValues(id);
      const resources = await reloadResources(parts, stored, values);
      if (resources instanceof AwfError) throw resources;
      const permissions = uniqueLayers(...stored.options.permissions, ...settings.permissions);
      const run = { ...stored, options: { ...stored.options, permissions } };
      const lease = await claimRun(store, run, { profiles: resources.used });
      return lease && (await executeRun(parts, { ...values, run, lease, tools: resources.tools }, {}, stop));
    } catch (thrown) {
      const error = asAwfError(thrown);
      if (error.code === "store") throw error;
      const code = error.code === "missing" ? error.code : "worker";
      await replaceVerdict(store, stored, {
        status: "interrupted",
        code,
        reason: error.message,
        resumable: true,
      });
      return resultOf(store, await store.runs.get(id));
    }
  });
}

/** Works until the runtime closes. Calls in flight then get their grace period, and the runs are handed back. */
export async function runWorker(
  parts: RunParts,
  options: Required<Omit<WorkerOptions, "onNote">>,
  log: WorkerLog,
): Promise<void> {
  const worker = await startWorker(parts, options.concurrency, log);
  parts.lifetime.beforeClose(async () => {
    const stopped = worker.stop();
    const { queue, toolCalls } = parts.models.endpoints;
    await Promise.all([queue, toolCalls].map((calls) => calls.drain(options.graceSeconds * 1000)));
    return () => stopped;
  });
}

async function startWorker(
  parts: RunParts,
  concurrency: number,
  { onNote, onResult }: WorkerLog,
): Promise<Worker> {
  const { store, workers } = parts;
  await store.db.verify();
  const stopping = new AbortController();
  let lastFault = "";
  const onError = (error: unknown): void => {
    const fault = postgresErrorMessage(error);
    // BullMQ tells of entries that others have taken meanwhile, which is no fault.
    if (/^(Missing (key|lock) for|Lock mismatch for|could not renew lock for) job/.test(fault)) return;
    if (fault !== lastFault && !stopping.signal.aborted) onNote(fault);
    lastFault = fault;
  };
  const take = async (id: string): Promise<void> => {
    const result = stopping.signal.aborted ? undefined : await executeDetached(parts, id);
    if (result) onResult(result);
  };

  const queue = workers instanceof RunQueue ? workers : undefined;
  const finish = await queue?.consume(concurrency, take, onError);
  const [ticks, runs] = [new Tasks(Infinity, onError), new Tasks(concurrency, onError)];
  // SQLite has no queue. A run that finds no room here is offered again in a later round.
  const offer = async (due: Pick<Run, "id" | "fence">[]): Promise<void> => {
    if (queue) await queue.enqueue(due);
    else for (const { id } of due) runs.begin(id, () => take(id));
  };
  const see = async (job: JobRecord): Promise<void> => {
    const tick = await parts.lifetime.track(() => fireJob(parts, job, stopping.signal));
    if (tick) onNote(`job ${job.name} · ${tick.outcome} · ${tick.run ? `run ${tick.run}` : tick.reason}`);
    if (tick?.run) await offer([{ id: tick.run, fence: 1 }]);
  };
  const round = async (): Promise<void> => {
    await offer(await store.runs.unattended(SWEPT_AT_ONCE));
    for (const job of await store.jobs.due()) ticks.begin(job.name, () => see(job));
  };
  const rounds = (async () => {
    while (!stopping.signal.aborted) {
      await round().catch(onError);
      await sleep(ROUND_MS, undefined, { signal: stopping.signal }).catch(() => {});
    }
  })();

  return {
    async stop() {
      stopping.abort();
      await Promise.all([finish?.(), rounds]);
      await ticks.ended();
      await runs.ended();
    },
  };
}

/** Work under way, of which there is only so much, and one piece for each key. */
class Tasks {
  readonly #underWay = new Map<string, Promise<void>>();

  constructor(
    private readonly limit: number,
    private readonly onError: (error: unknown) => void,
  ) {}

  begin(key: string, task: () => Promise<void>): void {
    if (this.#underWay.has(key) || this.#underWay.size >= this.limit) return;
    this.#underWay.set(
      key,
      task()
        .catch(this.onError)
        .finally(() => this.#underWay.delete(key)),
    );
  }

  async ended(): Promise<void> {
    await Promise.all(this.#underWay.values());
  }
}
