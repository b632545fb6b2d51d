import { randomUUID } from "node:crypto";
import type { PoolClient, QueryResult } from "pg";
import { AwfError } from "../../spec/errors.js";
import type { Database, Statement } from "../database.js";
import type { Write } from "../write-queue.js";
import { HOLDS_LEASE, leaseLost, WriteQueue } from "../write-queue.js";
import type { Address } from "./address.js";
import { takeTurn } from "./schema.js";
import { postgresSearch } from "./search.js";
import { causeOf, mayPass, Server } from "./server.js";

/** The server ends the transaction of a process that is frozen for so long, which frees its locks. */
const FROZEN_MS = 2000;
const DAY_MS = 86_400_000;

/** A transaction that lacks only its end. */
interface Sent {
  changes: number[];
  /** Writes whose lease is void. */
  refused: Write[];
}

/** A process has one commit under way, so that its writes land in their order. Those that come meanwhile share the next. */
export class PostgresDatabase implements Database {
  readonly name: string;
  readonly isShared = true;
  readonly search = postgresSearch(this);
  readonly #server: Server;
  readonly #queue = new WriteQueue(() => void this.#flush());
  readonly write = this.#queue.write;
  readonly defer = this.#queue.defer;
  #flushed = Promise.resolve();
  readonly #writer = randomUUID();
  #commits = 0;

  constructor(private readonly address: Address) {
    this.name = address.name;
    this.#server = new Server(address);
  }

  async read<Row>(...statement: Statement): Promise<Row[]> {
    const { rows } = await this.#server
      .use((client) => client.query(this.#server.query(statement)))
      .catch((error: unknown) => Promise.reject(this.#explain(error, "read")));
    return rows;
  }

  /** Commits more than memory would hold, a part at a time. */
  async load(parts: () => AsyncIterable<Statement[]>): Promise<void> {
    await this.#server
      .use(async (client) => {
        await client.query(`BEGIN; ${takeTurn(this.address)}`);
        for await (const part of parts())
          await Promise.all(part.map((statement) => client.query(this.#server.query(statement))));
        await client.query("COMMIT");
      })
      .catch((error: unknown) => Promise.reject(this.#explain(error, "written")));
  }

  async verify(): Promise<void> {
    await this.read("SELECT 1");
  }

  /** The server's own vacuum does that. */
  async shrink(): Promise<void> {}

  async close(): Promise<void> {
    await this.#flush();
    const sweep: Statement = [
      "DELETE FROM receipts WHERE writer = ? OR at < ?",
      this.#writer,
      Date.now() - DAY_MS,
    ];
    await this.#server.close(this.#commits > 0 ? sweep : undefined);
  }

  #flush(): Promise<void> {
    this.#flushed = this.#flushed.then(() => this.#commit(this.#queue.take()));
    return this.#flushed;
  }

  async #commit(writes: Write[]): Promise<void> {
    if (writes.length === 0) return;
    const receipt: Statement = [
      `INSERT INTO receipts (writer, number, at) VALUES (?, ?, ?) ON CONFLICT (writer)
       DO UPDATE SET number = excluded.number, at = excluded.at WHERE receipts.number < excluded.number`,
      ...[this.#writer, ++this.#commits, Date.now()],
    ];
    let sent: Sent | undefined;
    try {
      const { changes, refused } = await this.#server.use(async (client) => {
        if (sent && (await this.#isStored(client, receipt))) return sent;
        sent = await this.#send(client, receipt, writes);
        await client.query(sent.refused.length > 0 ? "ROLLBACK" : "COMMIT");
        return sent;
      });
      for (const write of refused) write.reject(leaseLost());
      if (refused.length > 0) await this.#commit(writes.filter((write) => !refused.includes(write)));
      else for (const [index, write] of writes.entries()) write.resolve(changes[index] ?? 0);
    } catch (error) {
      // One bad write must not take those that shared its commit with it.
      if (writes.length > 1 && !mayPass(error)) for (const write of writes) await this.#commit([write]);
      else for (const write of writes) write.reject(this.#explain(error, "written"));
    }
  }

  /** A connection can be lost between a commit and the news of it. Writing its receipt again waits for its end. */
  async #isStored(client: PoolClient, receipt: Statement): Promise<boolean> {
    const [, { rowCount }] = await Promise.all([
      client.query("BEGIN"),
      client.query(this.#server.query(receipt)),
      client.query("ROLLBACK"),
    ]);
    return rowCount === 0;
  }

  /** All of a transaction but its end, in one round trip. The lock on a run's row holds a takeover off until then. */
  async #send(client: PoolClient, receipt: Statement, writes: Write[]): Promise<Sent> {
    const run = (statement: Statement): Promise<QueryResult> => client.query(this.#server.query(statement));
    const opening = [
      `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = ${FROZEN_MS}`,
      writes.some(({ sync }) => sync) && "SET LOCAL synchronous_commit = on",
      writes.some(({ lease, inTurn }) => inTurn || !lease) && takeTurn(this.address),
    ];
    const begun = Promise.all([client.query(opening.filter(Boolean).join("; ")), run(receipt)]);
    const checks = new Map<Write, Promise<QueryResult>>();
    const results = writes.map((write) => {
      const { lease, statements } = write;
      if (lease) checks.set(write, run([`${HOLDS_LEASE} FOR NO KEY UPDATE`, lease.run, lease.fence]));
      return statements.map(run);
    });
    await Promise.allSettled([begun, ...checks.values(), ...results.flat()]);

    // In their order, since all that follows a failure fails too. A write that has lost its lease may well fail.
    await begun;
    const changes: number[] = [];
    for (const [index, write] of writes.entries()) {
      if ((await checks.get(write))?.rowCount === 0)
        return { changes, refused: writes.slice(index).filter(({ lease }) => lease === write.lease) };
      changes.push((await Promise.all(results[index] ?? []))[0]?.rowCount ?? 0);
    }
    return { changes, refused: [] };
  }

  #explain(error: unknown, verb: string): AwfError {
    if (error instanceof AwfError) return error;
    return new AwfError("store", `The store ${this.name} could not be ${verb}: ${causeOf(error)}.`, {
      cause: error,
    });
  }
}
