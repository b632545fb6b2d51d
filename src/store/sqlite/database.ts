import { mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import { AwfError, messageOf } from "../../spec/errors.js";
import type { Database, Statement } from "../database.js";
import { MIGRATIONS, tooNew } from "../migrations.js";
import { valueOfParam } from "../sql.js";
import { HOLDS_LEASE, leaseLost, type QueuedWrite, WriteQueue } from "../write-queue.js";
import { Reserve } from "./reserve.js";
import { sqliteSearch } from "./search.js";

const BUSY_TIMEOUT_MS = 15_000;
const PAGES_A_STEP = 32;
const ABI_MISMATCH = /NODE_MODULE_VERSION|did not self-register|undefined symbol|incompatible architecture/;
const RESTORE = "Restore a backup, or move the file away to start with an empty store.";

export class SqliteDatabase implements Database {
  readonly isShared = false;
  readonly search = sqliteSearch(async () => (await import("sqlite-vec")).load(this.#db));
  readonly #db: Sqlite.Database;
  readonly #reserve: Reserve | undefined;
  readonly #prepared = new Map<string, Sqlite.Statement>();
  readonly #transaction: Sqlite.Transaction<(writes: QueuedWrite[]) => (number | AwfError)[]>;
  readonly #queue = new WriteQueue(() => this.#flush());
  readonly write = this.#queue.write;
  readonly defer = this.#queue.defer;

  constructor(readonly name: string) {
    this.#reserve = name === ":memory:" ? undefined : new Reserve(name);
    try {
      this.#db = open(name, this.#reserve);
    } catch (error) {
      throw this.#storeError(error, "opened");
    }
    this.#transaction = this.#db.transaction((writes) => writes.map((write) => this.#apply(write)));
  }

  async read<Row>(...[sql, ...params]: Statement): Promise<Row[]> {
    try {
      return this.#prepare(sql).all(params.map(valueOfParam)) as Row[];
    } catch (error) {
      throw this.#storeError(error, "read");
    }
  }

  /** Starts a read transaction: later reads see the store as it was at the first of them. */
  beginSnapshot(): void {
    this.#db.exec("BEGIN");
  }

  iterate<Row>(sql: string): Iterable<Row> {
    return this.#prepare(sql).iterate() as Iterable<Row>;
  }

  async verify(): Promise<void> {
    const [row] = await this.read<{ quick_check: string }>("PRAGMA quick_check(1)");
    if (row?.quick_check === "ok") return;
    throw new AwfError("store", `The store ${this.name} is damaged: ${row?.quick_check}. ${RESTORE}`);
  }

  async shrink(): Promise<void> {
    this.#reserve?.releaseIfNeeded();
    try {
      vacuum(this.#db);
    } catch (error) {
      throw this.#storeError(error, "shrunk");
    } finally {
      this.#reserve?.keep();
    }
  }

  async close(): Promise<void> {
    this.#flush();
    this.#db.close();
  }

  #flush(): void {
    const writes = this.#queue.take();
    if (writes.length > 0) this.#commit(writes);
  }

  #commit(writes: QueuedWrite[]): void {
    try {
      const outcomes = writes.some(({ sync }) => sync)
        ? this.#withFullSync(() => this.#transaction.immediate(writes))
        : this.#transaction.immediate(writes);
      writes.forEach((write, index) => {
        const outcome = outcomes[index] ?? 0;
        if (typeof outcome === "number") write.resolve(outcome);
        else write.reject(outcome);
      });
    } catch (error) {
      // Retry the writes one by one, so that a bad write does not fail the others in its transaction.
      if (writes.length > 1 && !isBusy(error)) for (const write of writes) this.#commit([write]);
      else for (const write of writes) write.reject(this.#storeError(error, "written"));
    }
  }

  #withFullSync<T>(commit: () => T): T {
    this.#db.pragma("synchronous = FULL");
    try {
      return commit();
    } finally {
      this.#db.pragma("synchronous = NORMAL");
    }
  }

  #apply({ statements, lease }: QueuedWrite): number | AwfError {
    if (lease && !this.#prepare(HOLDS_LEASE).get(lease.run, lease.fence)) return leaseLost();
    return (
      statements.map(([sql, ...params]) => this.#prepare(sql).run(params.map(valueOfParam)).changes)[0] ?? 0
    );
  }

  #prepare(sql: string): Sqlite.Statement {
    const statement = this.#prepared.get(sql) ?? this.#db.prepare(sql);
    this.#prepared.set(sql, statement);
    return statement;
  }

  #storeError(error: unknown, verb: string): AwfError {
    if (error instanceof AwfError) return error;
    const message = bindingProblem(error) ?? `The store ${this.name} could not be ${verb}: ${explain(error)}`;
    return new AwfError("store", message, { cause: error });
  }
}

function bindingProblem(error: unknown): string | undefined {
  if (/Could not locate the bindings file/.test(messageOf(error))) {
    const fix =
      'Let its install script run: "npm install-scripts approve better-sqlite3" where npm asks for that, and then "npm rebuild better-sqlite3".';
    return `SQLite's binding, better-sqlite3, has not been built. ${fix}`;
  }
  if (!ABI_MISMATCH.test(messageOf(error))) return undefined;
  const fix =
    'Start awf with the Node that installed it, which "awf install" writes into a host\'s config, or run "npm rebuild better-sqlite3" with this one.';
  return `SQLite's binding, better-sqlite3, was built for another Node than this one (${process.version}, at ${process.execPath}). ${fix}`;
}

function explain(error: unknown): string {
  const message = `${messageOf(error)}.`;
  if (mayBeFull(error)) return `${message} Check that its disk has free space.`;
  return /^SQLITE_(NOTADB|CORRUPT)/.test(codeOf(error)) ? `${message} ${RESTORE}` : message;
}

/** better-sqlite3 13 needs no compiler but crashes Node 20, and some package managers install it anyway. */
function checkBinding(): void {
  if (Number.parseInt(process.versions.node, 10) >= 22) return;
  const { version } = createRequire(import.meta.url)("better-sqlite3/package.json") as { version: string };
  if (Number.parseInt(version, 10) < 13) return;
  throw new AwfError(
    "store",
    `SQLite's binding, better-sqlite3 ${version}, needs Node 22, and this is ${process.version}. Use a later Node, or install better-sqlite3@12.`,
  );
}

function open(file: string, reserve: Reserve | undefined): Sqlite.Database {
  checkBinding();
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  reserve?.leaveRoomToOpen();
  const db = new Sqlite(file, { timeout: BUSY_TIMEOUT_MS });
  try {
    // Read the version first, so that a newer store is refused before anything is changed.
    const version = versionOf(db);
    if (version === 0) retryWhileBusy(() => db.pragma("auto_vacuum = INCREMENTAL"));
    retryWhileBusy(() => db.pragma("journal_mode = WAL"));
    db.pragma("synchronous = NORMAL");
    if (version < MIGRATIONS.length) db.transaction(() => migrate(db)).immediate();
    reserve?.keep();
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** Moves the store's free pages to its end, and cuts them off. Every page that moves passes through the log. */
function vacuum(db: Sqlite.Database): void {
  const emptyLog = "PRAGMA wal_checkpoint(TRUNCATE)";
  try {
    db.exec(`PRAGMA incremental_vacuum; ${emptyLog}`);
  } catch (error) {
    if (!mayBeFull(error)) throw error;
    db.exec(emptyLog);
    const freePages = Number(db.pragma("freelist_count", { simple: true }));
    for (let pages = 0; pages < freePages; pages += PAGES_A_STEP)
      db.exec(`PRAGMA incremental_vacuum(${PAGES_A_STEP}); ${emptyLog}`);
  }
}

function versionOf(db: Sqlite.Database): number {
  const version = Number(db.pragma("user_version", { simple: true }));
  if (version <= MIGRATIONS.length) return version;
  throw tooNew(db.name, version);
}

function migrate(db: Sqlite.Database): void {
  for (const { shared, sqlite = "" } of MIGRATIONS.slice(versionOf(db))) db.exec(`${shared}${sqlite}`);
  db.pragma(`user_version = ${MIGRATIONS.length}`);
}

/** SQLite skips its busy timeout if waiting could deadlock, as when processes switch to WAL together. */
function retryWhileBusy(action: () => void): void {
  const deadline = performance.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      return action();
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 20);
    }
  }
}

function codeOf(error: unknown): string {
  return error instanceof Sqlite.SqliteError ? error.code : "";
}

/** Whether an error of SQLite's is one that a full disk causes. */
export function mayBeFull(error: unknown): boolean {
  return /^SQLITE_(FULL|IOERR)/.test(codeOf(error));
}

function isBusy(error: unknown): boolean {
  return codeOf(error).startsWith("SQLITE_BUSY");
}

/** Whether a file is an awf store. Opens it read-only, because it may belong to another program. */
export function isStore(file: string): boolean {
  let db: Sqlite.Database | undefined;
  try {
    db = new Sqlite(file, { readonly: true });
    return Boolean(db.prepare("SELECT 1 FROM sqlite_master WHERE name = 'one_run_holds_a_thread'").get());
  } catch {
    return false;
  } finally {
    db?.close();
  }
}
