import type { Queue } from "bullmq";
import { missingPackageHandler } from "../../files/optional-packages.js";
import { AwfError } from "../../spec/errors.js";
import type { PostgresAddress } from "../../store/postgres/address.js";
import { postgresErrorMessage } from "../../store/postgres/pool.js";
import type { Run } from "../../store/runs/run.js";
import type { Workers } from "./hand-over.js";

const QUEUE = "runs";

/** An entry only wakes a worker, since the store has the run and its lease. So no finished entry is kept. */
const ENTRY = { removeOnComplete: true, removeOnFail: true };

/** How soon an entry that a dead worker had taken is offered again. */
const STALLS = { lockDuration: 4000, stalledInterval: 1000, maxStalledCount: 5 };

type QueuedRun = Pick<Run, "id" | "fence">;

/** BullMQ's queue, in a schema beside the store's. */
export class RunQueue implements Workers {
  #queue: Promise<Pick<Queue, "addBulk" | "close">> | undefined;

  constructor(private readonly address: PostgresAddress) {}

  async check(): Promise<void> {
    await this.#opened();
  }

  /** If this fails, the workers find the run in the store within seconds. */
  notify(run: QueuedRun): Promise<void> {
    return this.enqueue([run]).catch(() => {});
  }

  /** A run is in the queue once for each time that it needs an owner. One that has had an owner goes first. */
  async enqueue(runs: QueuedRun[]): Promise<void> {
    const entries = runs.map(({ id, fence }) => ({
      name: id,
      data: {},
      opts: { ...ENTRY, jobId: `${id}-${fence}`, lifo: fence > 1 },
    }));
    if (entries.length > 0) await (await this.#opened()).addBulk(entries);
  }

  /** Starts taking entries. Returns a function that stops that, and resolves when the current ones have ended. */
  async consume(
    concurrency: number,
    work: (run: string) => Promise<void>,
    onError: (error: Error) => void,
  ): Promise<() => Promise<void>> {
    await this.#opened();
    const { Worker, createPostgresBackend } = await import("bullmq");
    const options = { connection: this.#connection, concurrency, runRetryDelay: 1000, ...STALLS };
    const worker = new Worker(QUEUE, ({ name }) => work(name).catch(onError), options, createPostgresBackend);
    await worker.on("error", onError).waitUntilReady();
    return () => worker.close();
  }

  async close(): Promise<void> {
    await (await this.#queue?.catch(() => undefined))?.close();
  }

  get #connection(): { connectionString: string; schema: string; max: number } {
    const { connectionString, schema } = this.address;
    return { connectionString, schema: `${schema}_queue`, max: 2 };
  }

  #opened(): Promise<Pick<Queue, "addBulk" | "close">> {
    this.#queue ??= this.#open().catch((error: unknown) => {
      this.#queue = undefined;
      throw error;
    });
    return this.#queue;
  }

  async #open(): Promise<Pick<Queue, "addBulk" | "close">> {
    const { Queue, createPostgresBackend } = await import("bullmq").catch(missingPackageHandler("Postgres"));
    const connection = { ...this.#connection, migrate: true };
    const queue = new Queue(QUEUE, { connection }, createPostgresBackend);
    try {
      // The call that meets a broken connection reports it.
      await queue.on("error", () => {}).waitUntilReady();
      return queue;
    } catch (error) {
      await queue.close().catch(() => {});
      const message = `The queue in ${this.address.name} could not be opened: ${postgresErrorMessage(error)}.`;
      throw new AwfError("store", message, { cause: error });
    }
  }
}
