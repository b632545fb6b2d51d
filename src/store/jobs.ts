import { AwfError, choices } from "../spec/errors.js";
import type { JobDefinition } from "../spec/job.js";
import type { Database, Param, Statement } from "./database.js";
import { LEASE_MS } from "./runs/runs.js";

/** One scheduled time of a job, and what happened at it. */
export interface Tick {
  /** When the job was due, in ms since 1970. */
  at: number;
  outcome: "started" | "overlapped" | "unmet" | "missed" | "failed";
  run: string | null;
  /** Why no run was started. */
  reason: string | null;
}

export interface JobRecord {
  name: string;
  paused: boolean;
  /** `null` once the job has no ticks left. */
  nextAt: number | null;
  lastRun: string | null;
  createdAt: number;
  terms: JobDefinition;
}

const KEPT_TICKS = 100;
const SELECT = `SELECT name, paused, next_at AS "nextAt", last_run AS "lastRun", created_at AS "createdAt", terms FROM jobs`;
const IS_DUE = "name = ? AND created_at = ? AND next_at = ? AND paused = 0";

/** Scheduled jobs. A process handles a tick by advancing `next_at`, and only one process can succeed. */
export class JobRecords {
  constructor(private readonly db: Database) {}

  /** Returns false if the name is taken. Overwriting keeps the ticks, and the last run (to avoid overlap). */
  async put(
    { name, nextAt, terms }: Pick<JobRecord, "name" | "nextAt" | "terms">,
    work: unknown,
    overwrite: boolean,
  ): Promise<boolean> {
    const sql = `INSERT INTO jobs (name, next_at, created_at, terms, work) VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET
      next_at = excluded.next_at, created_at = excluded.created_at, terms = excluded.terms, work = excluded.work WHERE ? = 1`;
    return (
      (await this.db.write([
        [sql, name, nextAt, Date.now(), JSON.stringify(terms), JSON.stringify(work), Number(overwrite)],
      ])) > 0
    );
  }

  list(): Promise<JobRecord[]> {
    return this.#select("ORDER BY name");
  }

  async get(name: string): Promise<JobRecord> {
    const [job] = await this.#select("WHERE name = ?", name);
    if (job) return job;
    const names = (await this.list()).map((known) => known.name);
    throw new AwfError(
      "not_found",
      `There is no job "${name}". ${names.length > 0 ? choices(names, name) : "Add one with: awf jobs add"}`,
    );
  }

  async workOf<Work>(name: string): Promise<Work | undefined> {
    const [row] = await this.db.read<{ work: string }>("SELECT work FROM jobs WHERE name = ?", name);
    return row && JSON.parse(row.work);
  }

  ticks(name: string, limit: number): Promise<Tick[]> {
    return this.db.read(
      "SELECT at, outcome, run, reason FROM ticks WHERE job = ? ORDER BY at DESC LIMIT ?",
      name,
      limit,
    );
  }

  async pause(name: string): Promise<void> {
    await this.db.write([["UPDATE jobs SET paused = 1 WHERE name = ?", name]]);
  }

  async resume(name: string, nextAt: number | null): Promise<void> {
    await this.db.write([
      ["UPDATE jobs SET paused = 0, next_at = ? WHERE name = ? AND paused = 1", nextAt, name],
    ]);
  }

  async remove(name: string): Promise<void> {
    await this.db.write([["DELETE FROM jobs WHERE name = ?", name]]);
  }

  /** The jobs that are due and that no worker has claimed. */
  due(): Promise<JobRecord[]> {
    const now = Date.now();
    return this.#select("WHERE paused = 0 AND next_at <= ? AND held_until < ? ORDER BY next_at", now, now);
  }

  /** Claims a tick briefly, so its condition is tested once. Returns false if another worker has it. */
  async claim(job: JobRecord, { isRenewal = false } = {}): Promise<boolean> {
    const now = Date.now();
    const sql = `UPDATE jobs SET held_until = ? WHERE ${IS_DUE} AND (held_until < ? OR ? = 1)`;
    return (await this.db.write([[sql, now + LEASE_MS, ...keyOf(job), now, Number(isRenewal)]])) > 0;
  }

  async #select(...[rest, ...params]: Statement): Promise<JobRecord[]> {
    const rows = await this.db.read<Omit<JobRecord, "paused" | "terms"> & { paused: number; terms: string }>(
      `${SELECT} ${rest}`,
      ...params,
    );
    return rows.map((row) => ({ ...row, paused: row.paused === 1, terms: JSON.parse(row.terms) }));
  }
}

function keyOf({ name, createdAt, nextAt }: JobRecord): Param[] {
  return [name, createdAt, nextAt];
}

/** An SQL condition that is true until the job's tick has been handled or the job has changed. */
export function isStillDue(job: JobRecord): Statement {
  return [`EXISTS (SELECT 1 FROM jobs WHERE ${IS_DUE})`, ...keyOf(job)];
}

/** Records a tick and advances the job. A no-op if the tick is already handled or its run was not stored. */
export function endTick(
  job: JobRecord,
  { at, outcome, run, reason }: Tick,
  nextAt: number | null,
): Statement[] {
  const where = `WHERE ${IS_DUE}${run === null ? "" : " AND EXISTS (SELECT 1 FROM runs WHERE id = ?)"}`;
  const params = [...keyOf(job), ...(run === null ? [] : [run])];
  return [
    [
      `INSERT INTO ticks (job, at, outcome, run, reason) SELECT name, ?, ?, ?, ? FROM jobs ${where} ON CONFLICT DO NOTHING`,
      at,
      outcome,
      run,
      reason,
      ...params,
    ],
    [
      `UPDATE jobs SET next_at = ?, held_until = 0, last_run = COALESCE(?, last_run) ${where}`,
      nextAt,
      run,
      ...params,
    ],
    [
      "DELETE FROM ticks WHERE job = ? AND at < (SELECT at FROM ticks WHERE job = ? ORDER BY at DESC LIMIT 1 OFFSET ?)",
      job.name,
      job.name,
      KEPT_TICKS - 1,
    ],
  ];
}
