import { setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../../api/open.js";
import { statusLine } from "../../api/result-text.js";
import { AwfError, asAwfError, parse } from "../../spec/errors.js";
import type { Result } from "../../spec/run/result.js";
import type { JobRecord } from "../../store/jobs.js";
import { causeOf } from "../../store/postgres/server.js";
import type { Run } from "../../store/runs/run.js";
import { fire } from "../jobs/jobs.js";
import { resultOf } from "../result.js";
import { takeOver } from "../resume.js";
import { restate } from "../wait.js";
import type { WorkerOptions } from "./options.js";
import { workerSchema } from "./options.js";
import { RunQueue } from "./queue.js";

/** A worker: it takes detached runs on, looks after those that have lost their owner, and fires the jobs. */

const ROUND_MS = 500;
const SWEPT_AT_ONCE = 100;
/** A run that ends its process, as by filling the memory, must not take every worker down in turn. */
const MAX_LOSSES = 10;

interface Worker {
  /** Takes no more runs. It settles once those at work have ended, or have been handed back by closing the engine. */
  stop(): Promise<void>;
}

/** Takes on a detached run that has no owner, and gives its result. */
export function adopt(engine: Engine, id: string): Promise<Result | undefined> {
  return engine.track(async (stop) => {
    const run = await engine.store.runs.find(id);
    if (!run?.detached || !["queued", "interrupted"].includes(run.code ?? "")) return undefined;
    try {
      if (run.losses >= MAX_LOSSES)
        throw new AwfError(
          "failed",
          `${MAX_LOSSES} workers in a row have gone silent while they had it, so no other is given it.`,
        );
      return await takeOver(engine, run, { asWorker: true }, {}, stop);
    } catch (thrown) {
      const error = asAwfError(thrown);
      if (error.code === "store") throw error;
      const reason = `${error.message} Then go on with: awf resume ${id}`;
      await restate(engine, run, { status: "interrupted", code: "worker", reason, resumable: true });
      return resultOf(engine.store, await engine.store.runs.get(id));
    }
  });
}

/** Works until the engine closes. That first gives the calls in flight their grace, and then hands the runs back. */
export async function work(engine: Engine, { onNote = () => {}, ...given }: WorkerOptions): Promise<void> {
  const { concurrency, graceSeconds } = parse(workerSchema, given, "bad_input", "Bad arguments");
  const worker = await startWorker(engine, concurrency, onNote);
  engine.beforeClose(async () => {
    const stopped = worker.stop();
    const { queue, toolCalls } = engine.traffic;
    await Promise.all([queue.drain(graceSeconds * 1000), toolCalls.drain(graceSeconds * 1000)]);
    return () => stopped;
  });
}

async function startWorker(
  engine: Engine,
  concurrency: number,
  onNote: (message: string) => void,
): Promise<Worker> {
  const { store, workers } = engine;
  await store.db.verify();
  const stopping = new AbortController();
  let lastFault = "";
  const onError = (error: unknown): void => {
    const fault = causeOf(error);
    // BullMQ tells of entries that others have taken meanwhile, which is no fault.
    if (/^(Missing (key|lock) for|Lock mismatch for|could not renew lock for) job/.test(fault)) return;
    if (fault !== lastFault && !stopping.signal.aborted) onNote(fault);
    lastFault = fault;
  };
  const take = async (id: string): Promise<void> => {
    const result = stopping.signal.aborted ? undefined : await adopt(engine, id);
    if (result?.code === "closed") onNote(`${result.workflow} · handed back · run ${id}`);
    else if (result)
      onNote(
        [`${result.workflow} · ${statusLine(result)}`, result.status === "waiting" ? "" : result.reason]
          .filter(Boolean)
          .join(" · "),
      );
  };

  const queue = workers instanceof RunQueue ? workers : undefined;
  const finish = await queue?.consume(concurrency, take, onError);
  const [ticks, runs] = [new Tasks(Infinity, onError), new Tasks(concurrency, onError)];
  // SQLite has no queue. A run that finds no room here is offered again in a later round.
  const offer = async (due: Pick<Run, "id" | "fence">[]): Promise<void> => {
    if (queue) await queue.callFor(due);
    else for (const { id } of due) runs.begin(id, () => take(id));
  };
  const see = async (job: JobRecord): Promise<void> => {
    const tick = await engine.track(() => fire(engine, job, stopping.signal));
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
