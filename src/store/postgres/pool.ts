import { setTimeout as sleep } from "node:timers/promises";
import type { Pool, PoolClient, QueryResult } from "pg";
import { missingPackageHandler } from "../../files/optional-packages.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import type { Statement } from "../database.js";
import { valueOfParam } from "../sql.js";
import type { PostgresAddress } from "./address.js";
import { migrate } from "./schema.js";

/** How long to keep retrying after a server that was reachable goes away, as in a restart. */
const OUTAGE_MS = 30_000;
const RETRY_MS = 200;
const MAX_CONNECTIONS = 4;

/** SQLSTATEs for a lost connection, a deadlock, an idle transaction, too many connections and a restart. */
const TRANSIENT_SQLSTATES = /^(08|40|25P03|53300|57P0)/;

/** Postgres text cannot contain NUL, so NUL is escaped with the Unicode noncharacter U+FDD0. */
const escapeNul = (text: string): string => text.replaceAll("\uFDD0", "\uFDD01").replaceAll("\0", "\uFDD00");
const unescapeNul = (text: string): string =>
  text.replace(/\uFDD0[01]/g, (pair) => (pair.endsWith("0") ? "\0" : "\uFDD0"));

/** A connection pool for one server. It connects on first use. */
export class PostgresPool {
  readonly #prepared = new Map<string, { name: string; text: string }>();
  #pool: Promise<Pool> | undefined;

  constructor(private readonly address: PostgresAddress) {}

  /** Runs `work` on its own connection. Transient errors are retried on another, for up to `OUTAGE_MS`. */
  async withRetry<T>(work: (client: PoolClient) => Promise<T>): Promise<T> {
    const pool = await this.#getPool();
    const deadline = performance.now() + OUTAGE_MS;
    for (;;) {
      try {
        return await withClient(pool, work);
      } catch (error) {
        if (!isTransientPostgresError(error) || pool.ending || performance.now() > deadline) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  /** Runs a statement. It is given a name, so that each connection prepares it only once. */
  query(client: Pool | PoolClient, [sql, ...params]: Statement): Promise<QueryResult> {
    let count = 0;
    const prepared = this.#prepared.get(sql) ?? {
      name: `awf${this.#prepared.size}`,
      text: sql.replaceAll("?", () => `$${++count}`),
    };
    this.#prepared.set(sql, prepared);
    const values = params
      .map(valueOfParam)
      .map((value) =>
        typeof value === "string" ? escapeNul(value) : value instanceof Float32Array ? [...value] : value,
      );
    return client.query({ ...prepared, values });
  }

  /** Closes the pool after one attempt to run `last`, whose failure is ignored. */
  async close(last: Statement | undefined): Promise<void> {
    const pool = await this.#pool?.catch(() => undefined);
    if (pool && last) await this.query(pool, last).catch(() => {});
    await pool?.end();
  }

  #getPool(): Promise<Pool> {
    this.#pool ??= this.#open().catch((error: unknown) => {
      this.#pool = undefined;
      throw error;
    });
    return this.#pool;
  }

  async #open(): Promise<Pool> {
    const { connectionString, schema, name } = this.address;
    const { default: pg } = await import("pg").catch(missingPackageHandler("Postgres"));
    const types = new pg.TypeOverrides();
    for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC])
      types.setTypeParser(type, "text", Number);
    types.setTypeParser(pg.types.builtins.TEXT, "text", unescapeNul);
    const pool = new pg.Pool({
      connectionString,
      types,
      max: MAX_CONNECTIONS,
      pipeline: true,
      keepAlive: true,
      allowExitOnIdle: true,
      connectionTimeoutMillis: 10_000,
      query_timeout: 60_000,
      fallback_application_name: "awf",
    });
    // Connection errors can be ignored here, because the query that uses the connection reports them.
    const ignore = (): void => {};
    pool.on("error", ignore).on("connect", (client) => {
      client.on("error", ignore).query(`SET search_path = "${schema}"`).catch(ignore);
    });
    try {
      await withClient(pool, (client) => migrate(client, this.address));
      return pool;
    } catch (error) {
      await pool.end();
      if (error instanceof AwfError) throw error;
      const message = `The store ${name} could not be opened: ${postgresErrorMessage(error)}. Check AWF_DATABASE_URL.`;
      throw new AwfError("store", message, { cause: error });
    }
  }
}

/** If `work` throws, the connection is closed, which rolls back its open transaction. */
async function withClient<T>(pool: Pool, work: (client: PoolClient) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  let isBroken = true;
  try {
    const result = await work(client);
    isBroken = false;
    return result;
  } finally {
    client.release(isBroken);
  }
}

/** The server's errors have a `severity`. The connection's are plain errors, unlike a bug's TypeError. */
export function isTransientPostgresError(error: unknown): boolean {
  const { name, severity, code = "" } = error as Error & { severity?: string; code?: string };
  return severity ? TRANSIENT_SQLSTATES.test(code) : name === "Error" || name === "AggregateError";
}

/** When a host has several addresses, Node throws an AggregateError that has no message of its own. */
export function postgresErrorMessage(error: unknown): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}
