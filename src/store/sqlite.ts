import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Database, Lease, Statement, WriteOptions } from "./database.js";
import { MIGRATIONS } from "./migrations.js";

const BUSY_TIMEOUT_MS = 15_000;

interface Write extends WriteOptions {
  statements: Statement[] | (() => Statement[]);
  deferred: Statement[];
  resolve(changes: number): void;
  reject(error: AwfError): void;
}

export class SqliteDatabase implements Database {
  readonly #file: string;
  readonly #db: Sqlite.Database;
  readonly #prepared = new Map<string, Sqlite.Statement>();
  readonly #transaction: Sqlite.Transaction<(writes: Write[]) => (number | AwfError)[]>;
  readonly #deferred = new WeakMap<Lease, Statement[]>();
  #queue: Write[] = [];
  #vectors: Promise<void> | undefined;

  constructor(file: string) {
    this.#file = file;
    try {
      this.#db = open(file);
    } catch (error) {
      throw this.#explain(error, "opened");
    }
    this.#transaction = this.#db.transaction((writes) => writes.map((write) => this.#apply(write)));
  }

  async read<Row>(...[sql, ...params]: Statement): Promise<Row[]> {
    try {
      return this.#prepare(sql).all(params) as Row[];
    } catch (error) {
      throw this.#explain(error, "read");
    }
  }

  write(statements: Write["statements"], { lease, sync }: WriteOptions = {}): Promise<number> {
    const deferred = (lease && this.#deferred.get(lease)) ?? [];
    if (lease) this.#deferred.delete(lease);
    return new Promise((resolve, reject) => {
      const length = this.#queue.push({ statements, deferred, lease, sync, resolve, reject });
      if (length === 1) setImmediate(() => this.#flush());
    });
  }

  defer(statement: Statement, lease: Lease): void {
    this.#deferred.set(lease, [...(this.#deferred.get(lease) ?? []), statement]);
  }

  loadVectors(): Promise<void> {
    this.#vectors ??= import("sqlite-vec").then(({ load }) => load(this.#db));
    return this.#vectors;
  }

  async verify(): Promise<void> {
    const [row] = await this.read<{ quick_check: string }>("PRAGMA quick_check(1)");
    if (row?.quick_check === "ok") return;
    throw new AwfError(
      "store",
      `The store ${this.#file} is damaged: ${row?.quick_check}. Restore a copy, or move it away to start afresh.`,
    );
  }

  async shrink(): Promise<void> {
    try {
      this.#db.exec("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch (error) {
      throw this.#explain(error, "shrunk");
    }
  }

  async close(): Promise<void> {
    this.#flush();
    this.#db.close();
  }

  #flush(): void {
    const writes = this.#queue;
    this.#queue = [];
    if (writes.length > 0) this.#commit(writes);
  }

  #commit(writes: Write[]): void {
    try {
      const outcomes = writes.some(({ sync }) => sync)
        ? this.#synced(() => this.#transaction.immediate(writes))
        : this.#transaction.immediate(writes);
      writes.forEach((write, index) => {
        const outcome = outcomes[index] ?? 0;
        if (typeof outcome === "number") write.resolve(outcome);
        else write.reject(outcome);
      });
    } catch (error) {
      // One bad write must not take those that shared its commit with it.
      if (writes.length > 1 && !isBusy(error)) for (const write of writes) this.#commit([write]);
      else for (const write of writes) write.reject(this.#explain(error, "written"));
    }
  }

  #synced<T>(commit: () => T): T {
    this.#db.pragma("synchronous = FULL");
    try {
      return commit();
    } finally {
      this.#db.pragma("synchronous = NORMAL");
    }
  }

  #apply({ statements, deferred, lease }: Write): number | AwfError {
    if (
      lease &&
      !this.#prepare("SELECT 1 FROM runs WHERE id = ? AND fence = ?").get(lease.run, lease.fence)
    ) {
      return new AwfError("lease_lost", "Another process has taken this run over.");
    }
    const all = [...(typeof statements === "function" ? statements() : statements), ...deferred];
    return all.map(([sql, ...params]) => this.#prepare(sql).run(params).changes)[0] ?? 0;
  }

  #prepare(sql: string): Sqlite.Statement {
    let statement = this.#prepared.get(sql);
    if (!statement) {
      statement = this.#db.prepare(sql);
      this.#prepared.set(sql, statement);
    }
    return statement;
  }

  #explain(error: unknown, verb: string): AwfError {
    if (error instanceof AwfError) return error;
    if (isForOtherNode(error)) {
      const message = `SQLite's binding, better-sqlite3, was built for another Node than this one (${process.version}, at ${process.execPath}).`;
      const fix =
        'Start awf with the Node that installed it, which "awf install" writes into a host\'s config, or run "npm rebuild better-sqlite3" with this one.';
      return new AwfError("store", `${message} ${fix}`, { cause: error });
    }
    const hint = /^SQLITE_(FULL|IOERR)/.test(codeOf(error))
      ? " Check that its disk has free space."
      : /^SQLITE_(NOTADB|CORRUPT)/.test(codeOf(error))
        ? " Restore a copy, or move it away to start afresh."
        : "";
    const message = `The store ${this.#file} could not be ${verb}: ${messageOf(error)}.${hint}`;
    return new AwfError("store", message, { cause: error });
  }
}

function open(file: string): Sqlite.Database {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const db = new Sqlite(file, { timeout: BUSY_TIMEOUT_MS });
  try {
    // The version comes first, so that a newer store is refused before anything is changed.
    const version = versionOf(db);
    if (version === 0) retryWhileBusy(() => db.pragma("auto_vacuum = INCREMENTAL"));
    retryWhileBusy(() => db.pragma("journal_mode = WAL"));
    db.pragma("synchronous = NORMAL");
    if (version < MIGRATIONS.length) db.transaction(() => migrate(db)).immediate();
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

function versionOf(db: Sqlite.Database): number {
  const version = Number(db.pragma("user_version", { simple: true }));
  if (version <= MIGRATIONS.length) return version;
  throw new AwfError(
    "store",
    `The store ${db.name} was written by a newer awf (schema ${version}; this one knows ${MIGRATIONS.length}). ` +
      "It has not been changed. Upgrade awf, or set AWF_HOME to another folder.",
  );
}

function migrate(db: Sqlite.Database): void {
  for (const migration of MIGRATIONS.slice(versionOf(db))) db.exec(migration);
  db.pragma(`user_version = ${MIGRATIONS.length}`);
}

/** SQLite skips its busy time-out where waiting could deadlock, as when processes switch to WAL together. */
function retryWhileBusy(action: () => void): void {
  const deadline = Date.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      return action();
    } catch (error) {
      if (!isBusy(error) || Date.now() > deadline) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 20);
    }
  }
}

function codeOf(error: unknown): string {
  return error instanceof Sqlite.SqliteError ? error.code : "";
}

function isForOtherNode(error: unknown): boolean {
  return /NODE_MODULE_VERSION|did not self-register|undefined symbol|incompatible architecture/.test(
    messageOf(error),
  );
}

function isBusy(error: unknown): boolean {
  return codeOf(error).startsWith("SQLITE_BUSY");
}
