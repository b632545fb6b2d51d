import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { AwfError } from "../../spec/errors.js";
import type { Status, Verdict } from "../../spec/run/result.js";
import type { Database, Lease, Statement } from "../database.js";
import { beginTurn, deleteTurn } from "../memory/threads.js";
import { withoutFormat1Advice } from "../migrations.js";
import type { Activity, NewRun, Run, RunValues, StartValues } from "./run.js";

/** How long a silent owner keeps a run. On SQLite, one that is known to be dead loses it at once. */
export const LEASE_MS = 7000;

const UNSET: Partial<RunValues> = {
  unfinished: { fields: {}, failures: [], route: [] },
  earlier: {},
  cap: null,
};

interface Row extends Omit<Run, "options" | "resumable" | "activity" | "detached"> {
  detached: number;
  activity: string | null;
  options: string;
  resumable: number;
  host: string;
  pid: number;
  leaseUntil: number;
}

/** In place of an owner, while a run waits for a worker. */
const NOBODY = 0;

const HOLDING = "('running', 'waiting', 'interrupted')";
const SELECT = `SELECT id, thread, workflow, goal, input_hash AS "inputHash", provider, model, options, status, code,
  reason, resumable, activity, active_ms AS "activeMs", fence, detached, losses, host, pid, lease_until AS "leaseUntil",
  created_at AS "createdAt", updated_at AS "updatedAt" FROM runs`;

export function newRunId(): string {
  return randomBytes(6).toString("hex");
}

/** The thread of a run that was started with none. */
export function newThreadId(): string {
  return `t-${newRunId()}`;
}

/** Runs as stored records, and the leases that give each a single writer. */
export class Runs {
  constructor(private readonly db: Database) {}

  /** Stores a run under a first lease, or for a worker. Gives nothing if another run holds the thread, or `only` does not hold. */
  async create(
    run: NewRun,
    values: StartValues,
    {
      more = [],
      isQueued = false,
      only: [condition, ...params] = ["TRUE"],
    }: { more?: Statement[]; isQueued?: boolean; only?: Statement },
  ): Promise<Lease | undefined> {
    const now = Date.now();
    const created = await this.db.write([
      [
        `INSERT INTO runs (id, thread, workflow, goal, input_hash, provider, model, options, status, fence, detached,
           host, pid, lease_until, created_at, updated_at)
         SELECT ?, ?, ?, ?, ?, ?, ?, ?, 'running', 1, ?, ?, ?, ?, ?, ? WHERE ${condition} ON CONFLICT DO NOTHING`,
        ...[
          run.id,
          run.thread,
          run.workflow,
          run.goal,
          run.inputHash,
          run.provider,
          run.model,
          JSON.stringify(run.options),
        ],
        ...[
          Number(isQueued),
          hostname(),
          isQueued ? NOBODY : process.pid,
          now + LEASE_MS,
          now,
          now,
          ...params,
        ],
      ],
      ...Object.entries(values).map(([name, value]) => putValue(run.id, name, value)),
      ...beginTurn(run.id, run.thread, run.options.namespace),
      ...more,
    ]);
    return created ? { run: run.id, fence: 1 } : undefined;
  }

  /** Takes the run as it was read. Gives nothing if it has changed since, or another run holds its thread. */
  async claim({ id, thread, fence, updatedAt, detached }: Run): Promise<Lease | undefined> {
    const now = Date.now();
    const claimed = await this.db.write([
      [
        `UPDATE runs SET status = 'running', code = NULL, reason = NULL, resumable = 0, fence = fence + 1,
           cancel = CASE WHEN status = 'running' AND ? = 1 THEN cancel ELSE 0 END, detached = ?,
           losses = CASE WHEN status = 'running' AND pid <> ${NOBODY} THEN losses + 1 ELSE losses END,
          
           host = ?, pid = ?, lease_until = ?, updated_at = ?
         WHERE id = ? AND fence = ? AND updated_at = ?
           AND NOT EXISTS (SELECT 1 FROM runs WHERE thread = ? AND id <> ? AND status IN ${HOLDING})`,
        ...[
          Number(detached),
          Number(detached),
          hostname(),
          process.pid,
          now + LEASE_MS,
          now,
          id,
          fence,
          updatedAt,
          thread,
          id,
        ],
      ],
    ]);
    return claimed ? { run: id, fence: fence + 1 } : undefined;
  }

  /** Stores what a resume changes, together with any other statements. */
  async amend(lease: Lease, { options }: Run, more: Statement[]): Promise<void> {
    await this.db.write(
      [
        ["UPDATE runs SET options = ? WHERE id = ?", JSON.stringify(options), lease.run],
        ["DELETE FROM run_values WHERE run = ? AND name IN ('unfinished', 'cap')", lease.run],
        // The last owner's open requests will get no answer now.
        ["UPDATE ledger SET state = 'lost' WHERE run = ? AND state = 'reserved'", lease.run],
        ...more,
      ],
      { lease },
    );
  }

  async renew(lease: Lease, activeMs: number, activity: Activity | undefined): Promise<void> {
    const now = Date.now();
    const sql = "UPDATE runs SET lease_until = ?, active_ms = ?, activity = ?, updated_at = ? WHERE id = ?";
    await this.db.write([[sql, now + LEASE_MS, activeMs, JSON.stringify(activity ?? null), now, lease.run]], {
      lease,
    });
  }

  /** Stores how the run stopped, and voids the lease so that no straggler can write after it. */
  async release(lease: Lease, verdict: Verdict, activeMs: number, more: Statement[] = []): Promise<void> {
    const { status, code, reason, resumable } = verdict;
    const update: Statement = [
      `UPDATE runs SET status = ?, code = ?, reason = ?, resumable = ?, activity = NULL, losses = 0, active_ms = ?, fence = fence + 1,
         updated_at = ? WHERE id = ?`,
      ...[status, code, reason, Number(resumable), activeMs, Date.now(), lease.run],
    ];
    await this.db.write([update, ...more], { lease });
  }

  /** Leaves the run to the next worker that is free. */
  async handOver(lease: Lease, activeMs: number, more: Statement[] = []): Promise<void> {
    const sql = `UPDATE runs SET detached = 1, pid = ${NOBODY}, lease_until = ?, activity = NULL, active_ms = ?,
      fence = fence + 1, updated_at = ? WHERE id = ?`;
    await this.db.write([[sql, Date.now() + LEASE_MS, activeMs, Date.now(), lease.run], ...more], { lease });
  }

  /** Detached runs that no worker has seen to in time: first those whose worker has gone silent, and then the oldest. */
  async unattended(limit: number): Promise<Run[]> {
    const where = `WHERE detached = 1 AND status = 'running' AND lease_until < ? ORDER BY pid = ${NOBODY}, created_at LIMIT ?`;
    // On one machine, a run is free as soon as its process is gone.
    const runs = await this.#select(where, this.db.isShared ? Date.now() : Number.MAX_SAFE_INTEGER, limit);
    return runs.filter(({ code }) => code !== null);
  }

  async requestCancel(id: string): Promise<void> {
    await this.db.write([["UPDATE runs SET cancel = 1 WHERE id = ? AND status = 'running'", id]]);
  }

  async isCancelRequested(id: string): Promise<boolean> {
    return (await this.db.read("SELECT 1 FROM runs WHERE id = ? AND cancel = 1", id)).length > 0;
  }

  async find(id: string): Promise<Run | undefined> {
    return (await this.#select("WHERE id = ?", id))[0];
  }

  async get(id: string): Promise<Run> {
    const run = await this.find(id);
    if (!run) throw new AwfError("not_found", `There is no run "${id}".`, { remedy: { action: "runs" } });
    return run;
  }

  async value<Name extends keyof RunValues>(id: string, name: Name): Promise<RunValues[Name]> {
    const sql = "SELECT value FROM run_values WHERE run = ? AND name = ?";
    const [row] = await this.db.read<{ value: string }>(sql, id, name);
    if (row) return JSON.parse(row.value);
    if (name in UNSET) return UNSET[name] as RunValues[Name];
    throw new AwfError("not_found", `The run ${id} has been deleted.`);
  }

  /** What a run was started with. */
  async startValues(id: string): Promise<StartValues> {
    return {
      spec: await this.value(id, "spec"),
      input: await this.value(id, "input"),
      memory: await this.value(id, "memory"),
    };
  }

  /** The run that holds a thread, if one does. */
  async holder(thread: string): Promise<Run | undefined> {
    return (await this.#select(`WHERE thread = ? AND status IN ${HOLDING}`, thread))[0];
  }

  /** The latest run with this input that stopped short and can go on. */
  async twinOf(workflow: string, inputHash: string): Promise<Run | undefined> {
    const where = "WHERE workflow = ? AND input_hash = ? ORDER BY created_at DESC LIMIT 1";
    return (await this.#select(where, workflow, inputHash)).find(({ resumable }) => resumable);
  }

  /** The newest runs first. */
  async list(filter: {
    thread?: string;
    workflow?: string | string[];
    status?: Status;
    matching?: string;
    limit?: number;
  }): Promise<Run[]> {
    const { thread, workflow, status, matching, limit = Number.MAX_SAFE_INTEGER } = filter;
    const pattern = matching?.replace(/[!%_]/g, "!$&").replace(/[A-Z]/g, (letter) => letter.toLowerCase());
    const names = workflow === undefined ? [] : [workflow].flat();
    const conditions: Statement[] = [["TRUE"]];
    if (thread !== undefined) conditions.push(["thread = ?", thread]);
    if (names.length > 0) conditions.push([`workflow IN (${names.map(() => "?").join()})`, ...names]);
    if (pattern !== undefined)
      conditions.push(["LOWER(goal || ' ' || thread || ' ' || id) LIKE ? ESCAPE '!'", `%${pattern}%`]);
    // Whether a run is running or interrupted is not stored: it depends on its owner being alive.
    const runs = await this.#select(
      `WHERE ${conditions.map(([sql]) => sql).join(" AND ")} ORDER BY created_at DESC, id LIMIT ?`,
      ...conditions.flatMap(([, ...params]) => params),
      status ? Number.MAX_SAFE_INTEGER : limit,
    );
    return runs.filter((run) => !status || run.status === status).slice(0, limit);
  }

  /** Runs that no longer hold their thread, and last changed before this time. */
  endedBefore(time: number): Promise<Run[]> {
    return this.#select(`WHERE updated_at <= ? AND status NOT IN ${HOLDING}`, Math.floor(time));
  }

  /** Deletes a run with all that it stored, unless it has been taken since it was read. */
  async delete({ id, thread, fence }: Run, { keepUsage = false } = {}): Promise<boolean> {
    const tables = ["run_values", "journal", "inbox", "warnings", ...(keepUsage ? [] : ["ledger"])];
    const statements: Statement[] = [
      ["DELETE FROM runs WHERE id = ?", id],
      ...tables.map((table): Statement => [`DELETE FROM ${table} WHERE run = ?`, id]),
      ...deleteCheckpoints(id),
      ...deleteTurn(id, thread),
    ];
    try {
      return (await this.db.write(statements, { lease: { run: id, fence } })) > 0;
    } catch (error) {
      if (error instanceof AwfError && error.code === "lease_lost") return false;
      throw error;
    }
  }

  async #select(...[where, ...params]: Statement): Promise<Run[]> {
    return (await this.db.read<Row>(`${SELECT} ${where}`, ...params)).map((row) => toRun(row, this.db));
  }
}

export function deleteCheckpoints(run: string): Statement[] {
  return ["checkpoints", "channel_values", "pending_writes"].map((table) => [
    `DELETE FROM ${table} WHERE run = ?`,
    run,
  ]);
}

export function putValue(run: string, name: string, value: unknown): Statement {
  return [
    `INSERT INTO run_values (run, name, value) SELECT id, ?, ? FROM runs WHERE id = ?
     ON CONFLICT (run, name) DO UPDATE SET value = excluded.value`,
    ...[name, JSON.stringify(value), run],
  ];
}

function toRun({ host, pid, leaseUntil, ...row }: Row, { isShared }: Database): Run {
  const run = {
    ...row,
    reason: row.reason && withoutFormat1Advice(row.reason),
    options: JSON.parse(row.options),
    resumable: row.resumable === 1,
    detached: row.detached === 1,
    activity: JSON.parse(row.activity ?? "null"),
  };
  if (run.status !== "running") return run;
  // Containers and machines can have one name, so a process id tells nothing in a store that they share.
  const isAbandoned =
    leaseUntil < Date.now() || (!isShared && pid !== NOBODY && host === hostname() && isDead(pid));
  if (isAbandoned ? isShared && run.detached : pid === NOBODY) {
    const why =
      pid === NOBODY ? "It waits for a worker." : "Its worker has gone silent, so it waits for another.";
    return {
      ...run,
      code: "queued",
      reason: isShared
        ? `${why} If none is running, start one with: awf worker`
        : "It is starting in the background.",
    };
  }
  if (!isAbandoned) return run;
  const reason = pid === NOBODY ? "No process has taken it on." : "The process that ran it has stopped.";
  return { ...run, status: "interrupted", code: "interrupted", reason, resumable: true };
}

function isDead(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
