import { randomUUID } from "node:crypto";
import type { PoolClient, QueryResult } from "pg";
import { AwfError } from "../../spec/errors.js";
import type { Database, Statement } from "../database.js";
import { sql } from "../sql.js";
import { HOLDS_LEASE, leaseLost, type QueuedWrite, WriteQueue } from "../write-queue.js";
import type { PostgresAddress } from "./address.js";
import { isTransientPostgresError, PostgresPool, postgresErrorMessage } from "./pool.js";
import { storeLockSql } from "./schema.js";
import { postgresSearch } from "./search.js";

/** Postgres ends a transaction that is idle for this long, which frees the locks of a frozen process. */
const IDLE_TIMEOUT_MS = 2000;
const DAY_MS = 86_400_000;

/** A transaction whose statements have run, but that is not yet committed or rolled back. */
interface OpenTransaction {
  changes: number[];
  /** The writes whose lease was lost. */
  refused: QueuedWrite[];
}

/** Runs one transaction at a time, to keep writes in order. Writes queued meanwhile share the next one. */
export class PostgresDatabase implements Database {
  readonly name: string;
  readonly isShared = true;
  readonly search = postgresSearch(this);
  readonly #server: PostgresPool;
  readonly #queue = new WriteQueue(() => void this.#flush());
  readonly write = this.#queue.write;
  readonly defer = this.#queue.defer;
  #flushed = Promise.resolve();
  readonly #writer = randomUUID();
  #commits = 0;

  constructor(private readonly address: PostgresAddress) {
    this.name = address.name;
    this.#server = new PostgresPool(address);
  }

  async read<Row>(...statement: Statement): Promise<Row[]> {
    return (await this.#withClient("read", (client) => this.#server.query(client, statement))).rows;
  }

  /** Streams batches of statements into one transaction, for data that does not fit in memory. */
  async load(parts: () => AsyncIterable<Statement[]>): Promise<void> {
    await this.#withClient("written", async (client) => {
      await client.query(`BEGIN; ${storeLockSql(this.address)}`);
      for await (const part of parts())
        await Promise.all(part.map((statement) => this.#server.query(client, statement)));
      await client.query("COMMIT");
    });
  }

  async verify(): Promise<void> {
    await this.read("SELECT 1");
  }

  /** Postgres's autovacuum reclaims the space. */
  async shrink(): Promise<void> {}

  async close(): Promise<void> {
    await this.#flush();
    const cleanup = sql`DELETE FROM receipts WHERE writer = ${this.#writer} OR at < ${Date.now() - DAY_MS}`;
    await this.#server.close(this.#commits > 0 ? cleanup : undefined);
  }

  #withClient<T>(verb: string, work: (client: PoolClient) => Promise<T>): Promise<T> {
    return this.#server.withRetry(work).catch((error) => Promise.reject(this.#storeError(error, verb)));
  }

  #flush(): Promise<void> {
    this.#flushed = this.#flushed.then(() => this.#commit(this.#queue.take()));
    return this.#flushed;
  }

  async #commit(writes: QueuedWrite[]): Promise<void> {
    if (writes.length === 0) return;
    const receipt = sql`INSERT INTO receipts (writer, number, at)
      VALUES (${this.#writer}, ${++this.#commits}, ${Date.now()}) ON CONFLICT (writer)
      DO UPDATE SET number = excluded.number, at = excluded.at WHERE receipts.number < excluded.number`;
    let sent: OpenTransaction | undefined;
    try {
      const { changes, refused } = await this.#server.withRetry(async (client) => {
        if (sent && (await this.#wasCommitted(client, receipt))) return sent;
        sent = await this.#send(client, receipt, writes);
        await client.query(sent.refused.length > 0 ? "ROLLBACK" : "COMMIT");
        return sent;
      });
      for (const write of refused) write.reject(leaseLost());
      if (refused.length > 0) await this.#commit(writes.filter((write) => !refused.includes(write)));
      else for (const [index, write] of writes.entries()) write.resolve(changes[index] ?? 0);
    } catch (error) {
      // Retry the writes one by one, so that a bad write does not fail the others in its transaction.
      if (writes.length > 1 && !isTransientPostgresError(error))
        for (const write of writes) await this.#commit([write]);
      else for (const write of writes) write.reject(this.#storeError(error, "written"));
    }
  }

  /** Whether a transaction committed although its connection was lost. Rewriting its receipt waits for it. */
  async #wasCommitted(client: PoolClient, receipt: Statement): Promise<boolean> {
    const [, { rowCount }] = await Promise.all([
      client.query("BEGIN"),
      this.#server.query(client, receipt),
      client.query("ROLLBACK"),
    ]);
    return rowCount === 0;
  }

  /** Sends all but the COMMIT in one round trip. Locking the run's row blocks a takeover until the commit. */
  async #send(client: PoolClient, receipt: Statement, writes: QueuedWrite[]): Promise<OpenTransaction> {
    const run = (statement: Statement): Promise<QueryResult> => this.#server.query(client, statement);
    const opening = [
      `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = ${IDLE_TIMEOUT_MS}`,
      writes.some(({ sync }) => sync) && "SET LOCAL synchronous_commit = on",
      writes.some(({ lease, exclusive }) => exclusive || !lease) && storeLockSql(this.address),
    ];
    const begun = Promise.all([client.query(opening.filter(Boolean).join("; ")), run(receipt)]);
    const checks = new Map<QueuedWrite, Promise<QueryResult>>();
    const results = writes.map((write) => {
      const { lease, statements } = write;
      if (lease) checks.set(write, run([`${HOLDS_LEASE} FOR NO KEY UPDATE`, lease.run, lease.fence]));
      return statements.map(run);
    });
    await Promise.allSettled([begun, ...checks.values(), ...results.flat()]);

    // Check the results in order, because every statement after a failure fails too. Check each lease before
    // its statements, because a write that has lost its lease may also fail.
    await begun;
    const changes: number[] = [];
    for (const [index, write] of writes.entries()) {
      if ((await checks.get(write))?.rowCount === 0)
        return { changes, refused: writes.slice(index).filter(({ lease }) => lease === write.lease) };
      changes.push((await Promise.all(results[index] ?? []))[0]?.rowCount ?? 0);
    }
    return { changes, refused: [] };
  }

  #storeError(error: unknown, verb: string): AwfError {
    if (error instanceof AwfError) return error;
    const message = `The store ${this.name} could not be ${verb}: ${postgresErrorMessage(error)}.`;
    return new AwfError("store", message, { cause: error });
  }
}
