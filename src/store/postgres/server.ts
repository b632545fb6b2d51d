import { setTimeout as sleep } from "node:timers/promises";
import type { Pool, PoolClient, QueryConfig } from "pg";
import { needs } from "../../files/optional.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import type { Statement } from "../database.js";
import type { Address } from "./address.js";
import { migrate } from "./schema.js";

/** How long a server that was there may be away, as for a restart. */
const OUTAGE_MS = 30_000;
const RETRY_MS = 200;
const MAX_CONNECTIONS = 4;

/** SQLSTATEs of a lost connection, a deadlock, a transaction that stood idle, a full server and one that stops or starts. */
const PASSING = /^(08|40|25P03|53300|57P0)/;

/** Postgres has no NUL in a text, so it is stored behind a character that Unicode keeps for such uses. */
const escaped = (text: string): string => text.replaceAll("\uFDD0", "\uFDD01").replaceAll("\0", "\uFDD00");
const unescaped = (text: string): string =>
  text.replace(/\uFDD0[01]/g, (pair) => (pair.endsWith("0") ? "\0" : "\uFDD0"));

/** The connections to one server. It is first reached when it is first needed. */
export class Server {
  readonly #prepared = new Map<string, { name: string; text: string }>();
  #pool: Promise<Pool> | undefined;

  constructor(private readonly address: Address) {}

  /** Does work on a connection of its own, and again on another for as long as what stops it may pass. */
  async use<T>(work: (client: PoolClient) => Promise<T>): Promise<T> {
    const pool = await this.#opened();
    const deadline = performance.now() + OUTAGE_MS;
    for (;;) {
      try {
        return await withClient(pool, work);
      } catch (error) {
        if (!mayPass(error) || pool.ending || performance.now() > deadline) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  /** A statement as the driver takes it. Each is prepared once on a connection. */
  query([sql, ...params]: Statement): QueryConfig {
    let count = 0;
    const prepared = this.#prepared.get(sql) ?? {
      name: `awf${this.#prepared.size}`,
      text: sql.replaceAll("?", () => `$${++count}`),
    };
    this.#prepared.set(sql, prepared);
    const values = params.map((value) =>
      typeof value === "string" ? escaped(value) : value instanceof Float32Array ? [...value] : value,
    );
    return { ...prepared, values };
  }

  /** The last statement is tried once, and may fail. */
  async close(last: Statement | undefined): Promise<void> {
    const pool = await this.#pool?.catch(() => undefined);
    if (last) await pool?.query(this.query(last)).catch(() => {});
    await pool?.end();
  }

  #opened(): Promise<Pool> {
    this.#pool ??= this.#open().catch((error: unknown) => {
      this.#pool = undefined;
      throw error;
    });
    return this.#pool;
  }

  async #open(): Promise<Pool> {
    const { connectionString, schema, name } = this.address;
    const { default: pg } = await import("pg").catch(needs("Postgres"));
    const types = new pg.TypeOverrides();
    for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC])
      types.setTypeParser(type, "text", Number);
    types.setTypeParser(pg.types.builtins.TEXT, "text", unescaped);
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
    // The query that meets a broken connection reports it.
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
      throw new AwfError(
        "store",
        `The store ${name} could not be opened: ${causeOf(error)}. Check AWF_DATABASE_URL.`,
        { cause: error },
      );
    }
  }
}

/** A connection that has failed is closed, which rolls back what it had begun. */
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

/** An error that the server did not send comes from the connection. */
export function mayPass(error: unknown): boolean {
  if (error instanceof AwfError) return false;
  const { severity, code = "" } = error as { severity?: string; code?: string };
  return severity === undefined || PASSING.test(code);
}

/** Where a name has several addresses, Node's error has no message of its own. */
export function causeOf(error: unknown): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}
