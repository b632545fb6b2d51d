import { AwfError, choices } from "../spec/errors.js";
import type { JobDefinition } from "../spec/job.js";
import type { Database, Fragment, Statement } from "./database.js";
import { LEASE_MS } from "./runs/select.js";
import { sql } from "./sql.js";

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

type NewJob = Pick<JobRecord, "name" | "nextAt" | "terms">;
type Row = Omit<JobRecord, "paused" | "terms"> & { paused: number; terms: string };

const KEPT_TICKS = 100;
const SELECT = `SELECT name, paused, next_at AS "nextAt", last_run AS "lastRun", created_at AS "createdAt", terms FROM jobs`;

/** Scheduled jobs. A process handles a tick by advancing `next_at`, and only one process can succeed. */
export class JobRecords {
  constructor(private readonly db: Database) {}

  /** Returns false if the name is taken. Overwriting keeps the ticks, and the last run (to avoid overlap). */
  async put({ name, nextAt, terms }: NewJob, work: unknown, overwrite: boolean): Promise<boolean> {
    const upsert = sql`INSERT INTO jobs (name, next_at, created_at, terms, work)
      VALUES (${name}, ${nextAt}, ${Date.now()}, ${JSON.stringify(terms)}, ${JSON.stringify(work)})
      ON CONFLICT (name) DO UPDATE SET next_at = excluded.next_at, created_at = excluded.created_at,
        terms = excluded.terms, work = excluded.work WHERE ${Number(overwrite)} = 1`;
    return (await this.db.write([upsert])) > 0;
  }

  list(): Promise<JobRecord[]> {
    return this.#select("ORDER BY name");
  }

  async get(name: string): Promise<JobRecord> {
    const [job] = await this.#select("WHERE name = ?", name);
    if (job) return job;
    const names = (await this.list()).map((known) => known.name);
    const advice = names.length > 0 ? choices(names, name) : "Add one with: awf jobs add";
    throw new AwfError("not_found", `There is no job "${name}". ${advice}`);
  }

  async workOf<Work>(name: string): Promise<Work | undefined> {
    const [row] = await this.db.read<{ work: string }>("SELECT work FROM jobs WHERE name = ?", name);
    return row && JSON.parse(row.work);
  }

  ticks(name: string, limit: number): Promise<Tick[]> {
    const query = "SELECT at, outcome, run, reason FROM ticks WHERE job = ? ORDER BY at DESC LIMIT ?";
    return this.db.read(query, name, limit);
  }

  async pause(name: string): Promise<void> {
    await this.db.write([["UPDATE jobs SET paused = 1 WHERE name = ?", name]]);
  }

  async resume(name: string, nextAt: number | null): Promise<void> {
    const update = sql`UPDATE jobs SET paused = 0, next_at = ${nextAt} WHERE name = ${name} AND paused = 1`;
    await this.db.write([update]);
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
    const update = sql`UPDATE jobs SET held_until = ${now + LEASE_MS}
      WHERE ${isDue(job)} AND (held_until < ${now} OR ${Number(isRenewal)} = 1)`;
    return (await this.db.write([update])) > 0;
  }

  async #select(...[rest, ...params]: Statement): Promise<JobRecord[]> {
    const rows = await this.db.read<Row>(`${SELECT} ${rest}`, ...params);
    return rows.map((row) => ({ ...row, paused: row.paused === 1, terms: JSON.parse(row.terms) }));
  }
}

function isDue({ name, createdAt, nextAt }: JobRecord): Fragment {
  return sql`name = ${name} AND created_at = ${createdAt} AND next_at = ${nextAt} AND paused = 0`;
}

/** An SQL condition that is true until the job's tick has been handled or the job has changed. */
export function isStillDue(job: JobRecord): Fragment {
  return sql`EXISTS (SELECT 1 FROM jobs WHERE ${isDue(job)})`;
}

/** Records a tick and advances the job. A no-op if the tick is already handled or its run was not stored. */
export function endTick(job: JobRecord, tick: Tick, nextAt: number | null): Statement[] {
  const { at, outcome, run, reason } = tick;
  const where =
    run === null ? isDue(job) : sql`${isDue(job)} AND EXISTS (SELECT 1 FROM runs WHERE id = ${run})`;
  return [
    sql`INSERT INTO ticks (job, at, outcome, run, reason)
      SELECT name, ${at}, ${outcome}, ${run}, ${reason} FROM jobs WHERE ${where} ON CONFLICT DO NOTHING`,
    sql`UPDATE jobs SET next_at = ${nextAt}, held_until = 0, last_run = COALESCE(${run}, last_run) WHERE ${where}`,
    sql`DELETE FROM ticks WHERE job = ${job.name}
      AND at < (SELECT at FROM ticks WHERE job = ${job.name} ORDER BY at DESC LIMIT 1 OFFSET ${KEPT_TICKS - 1})`,
  ];
}
