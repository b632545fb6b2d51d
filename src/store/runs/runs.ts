import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { AwfError } from "../../spec/errors.js";
import { describeBatchWait } from "../../spec/run/batch.js";
import type { Status, Verdict } from "../../spec/run/result.js";
import type { Database, Fragment, Lease, Statement } from "../database.js";
import { beginTurn, deleteTurn, moveTurnIfSetAside } from "../memory/threads.js";
import { withoutFormat1Advice } from "../migrations.js";
import { allOf, paramList, sql } from "../sql.js";
import { BATCH_TABLES } from "./batches.js";
import type { Activity, NewRun, Run, RunOptions, RunValues, StartValues } from "./run.js";
import { RunTexts } from "./texts.js";

const MAX_SEARCH_WORDS = 20;

/** How long a lease lasts without renewal. On SQLite, an owner that is known to be dead loses it at once. */
export const LEASE_MS = 7000;

const NO_PROGRESS = { fields: {}, failures: [], route: [] };
const DEFAULT_VALUES: Partial<RunValues> = {
  unfinished: NO_PROGRESS,
  earlier: {},
  cap: null,
  answeredBy: [],
  linkedBy: null,
  inputTable: undefined,
  written: null,
  roundState: { round: 0, requests: 0, since: 0, isSending: false },
};

interface Row extends Omit<Run, "options" | "resumable" | "activity" | "detached" | "isSetAside"> {
  isSetAside: number;
  detached: number;
  activity: string | null;
  options: string;
  resumable: number;
  host: string;
  pid: number;
  leaseUntil: number;
}

type CreateOptions = { more?: Statement[]; isQueued?: boolean; only?: Fragment; texts?: RunTexts };

/** What a sleeping run waits for, and when its provider should next be asked. */
export interface BatchWait {
  wakeAt: number;
  activity: Activity & Required<Pick<Activity, "batch">>;
}

/** The `pid` of a run that is waiting for a worker or a batch. */
const NO_OWNER = 0;

/** A run that has not ended holds its thread, unless it is set aside. */
const UNFINISHED = sql`status IN ('running', 'waiting', 'interrupted')`;
const HOLDING = sql`${UNFINISHED} AND set_aside = 0`;
const SELECT = sql`SELECT id, thread, workflow, goal, input_hash AS "inputHash", provider, model, options, status, code,
  reason, resumable, activity, active_ms AS "activeMs", fence, detached, losses, host, pid, lease_until AS "leaseUntil",
  set_aside AS "isSetAside", wake_at AS "wakeAt", created_at AS "createdAt", updated_at AS "updatedAt" FROM runs`;

export function newRunId(): string {
  return randomBytes(6).toString("hex");
}

/** A thread name for a run that was started without one. */
export function newThreadId(): string {
  return `t-${newRunId()}`;
}

/** The stored runs, and the leases that give each run a single writer. */
export class Runs {
  constructor(private readonly db: Database) {}

  /** Stores a run and returns its lease, unless another run holds the thread or the condition `only` fails. */
  async create(run: NewRun, values: StartValues, options: CreateOptions): Promise<Lease | undefined> {
    const { more = [], isQueued = false, only = sql`TRUE`, texts = new RunTexts(this.db, run.id) } = options;
    const now = Date.now();
    const created = await this.db.write([
      sql`INSERT INTO runs (id, thread, workflow, goal, input_hash, provider, model,
          options, status, fence, detached, host, pid, lease_until, created_at, updated_at)
        SELECT ${run.id}, ${run.thread}, ${run.workflow}, ${run.goal}, ${run.inputHash}, ${run.provider}, ${run.model},
          ${JSON.stringify(run.options)}, 'running', 1, ${Number(isQueued)},
          ${hostname()}, ${isQueued ? NO_OWNER : process.pid}, ${now + LEASE_MS}, ${now}, ${now}
        WHERE ${only} ON CONFLICT DO NOTHING`,
      ...putValues(texts, values),
      ...beginTurn(run.id, run.thread, run.options.namespace),
      ...more,
    ]);
    if (created) texts.markInputStored();
    return created ? { run: run.id, fence: 1 } : undefined;
  }

  /** Takes a new lease on a run, unless the run changed after it was read or another run holds its thread. */
  async claim({ id, thread, fence, updatedAt, detached }: Run): Promise<Lease | undefined> {
    const now = Date.now();
    const update = sql`UPDATE runs SET status = 'running', code = NULL, reason = NULL, resumable = 0, activity = NULL, fence = fence + 1,
        wake_at = NULL, cancel = CASE WHEN status = 'running' AND ${Number(detached)} = 1 THEN cancel ELSE 0 END,
        losses = CASE WHEN status = 'running' AND pid <> ${NO_OWNER} THEN losses + 1 ELSE losses END,
        detached = ${Number(detached)}, host = ${hostname()}, pid = ${process.pid},
        lease_until = ${now + LEASE_MS}, updated_at = ${now}
      WHERE id = ${id} AND fence = ${fence} AND updated_at = ${updatedAt}
        AND (set_aside = 1 OR NOT EXISTS (SELECT 1 FROM runs WHERE thread = ${thread} AND id <> ${id} AND ${HOLDING}))`;
    return (await this.db.write([update])) ? { run: id, fence: fence + 1 } : undefined;
  }

  /** Stores what a resume changes, together with any other statements. */
  async recordResume(lease: Lease, { options, thread, wakeAt }: Run, more: Statement[]): Promise<void> {
    const statements = [
      sql`UPDATE runs SET options = ${JSON.stringify(options)} WHERE id = ${lease.run}`,
      // A run that is woken may go back to sleep without having run its step again.
      ...(wakeAt === null ? [dropPartialResults(lease.run)] : []),
      // The previous owner's direct requests can no longer get a reply.
      sql`UPDATE ledger SET state = 'lost' WHERE run = ${lease.run} AND state = 'reserved' AND batched = 0`,
      ...moveTurnIfSetAside(lease.run, thread),
    ];
    await this.db.write([...statements, ...more], { lease, exclusive: true });
  }

  async renew(lease: Lease, activeMs: number, activity: Activity | undefined): Promise<void> {
    const now = Date.now();
    const update = sql`UPDATE runs SET lease_until = ${now + LEASE_MS}, active_ms = ${activeMs},
      activity = ${JSON.stringify(activity ?? null)}, updated_at = ${now} WHERE id = ${lease.run}`;
    await this.db.write([update], { lease });
  }

  /** Stores how the run stopped, and invalidates the lease so that unfinished work cannot write later. */
  async release(lease: Lease, verdict: Verdict, activeMs: number, more: Statement[] = []): Promise<void> {
    const { status, code, reason, resumable } = verdict;
    const update = sql`UPDATE runs SET status = ${status}, code = ${code}, reason = ${reason},
      resumable = ${Number(resumable)}, activity = NULL, losses = 0, active_ms = ${activeMs},
      fence = fence + 1, updated_at = ${Date.now()} WHERE id = ${lease.run}`;
    await this.db.write([update, ...more], { lease });
  }

  /** Gives up the lease and queues the run for the next free worker. */
  async handOver(lease: Lease, activeMs: number, more: Statement[] = []): Promise<void> {
    const update = sql`UPDATE runs SET detached = 1, pid = ${NO_OWNER}, lease_until = ${Date.now() + LEASE_MS},
      activity = NULL, active_ms = ${activeMs}, fence = fence + 1, updated_at = ${Date.now()} WHERE id = ${lease.run}`;
    await this.db.write([update, ...more], { lease });
  }

  /** Gives up the lease while the run waits for a batch. It stays `running`, and holds its thread. */
  async sleep(lease: Lease, wait: BatchWait, activeMs: number, more: Statement[]): Promise<void> {
    const update = sql`UPDATE runs SET ${sleepingUntil(wait)}, pid = ${NO_OWNER}, losses = 0, active_ms = ${activeMs},
      fence = fence + 1, updated_at = ${Date.now()} WHERE id = ${lease.run}`;
    await this.db.write([update, ...more], { lease });
  }

  /** Stores what the provider has said of a sleeping run's batches, unless the run has been woken since it was read. */
  async sleepOn({ id, fence }: Run, wait: BatchWait): Promise<void> {
    await this.db.write([sql`UPDATE runs SET ${sleepingUntil(wait)} WHERE id = ${id} AND fence = ${fence}`]);
  }

  /** Queues a run that has no owner for the next free worker, unless it has been claimed since it was read. */
  async wakeInWorker({ id, fence }: Run): Promise<void> {
    await this.db.write([
      sql`UPDATE runs SET wake_at = NULL, detached = 1, pid = ${NO_OWNER}, lease_until = ${Date.now() + LEASE_MS}, activity = NULL,
        fence = fence + 1, updated_at = ${Date.now()} WHERE id = ${id} AND fence = ${fence}`,
    ]);
  }

  /** The sleeping runs whose provider should have been asked by now, the most overdue first. */
  dueToWake(limit: number): Promise<Run[]> {
    return this.#select(sql`wake_at <= ${Date.now()} ORDER BY wake_at LIMIT ${limit}`);
  }

  /** The runs that were not detached, and whose process has died while they had a batch. */
  async abandonedWithBatches(): Promise<Run[]> {
    const runs =
      await this.#select(sql`id IN (SELECT run FROM batches) AND status = 'running' AND detached = 0
      AND wake_at IS NULL AND lease_until < ${Date.now()}`);
    return runs.filter(({ code }) => code === "interrupted");
  }

  /** Detached runs that need a worker. Those that lost their worker come first, and then the oldest. */
  async needingWorker(limit: number): Promise<Run[]> {
    // On one machine, a run is free as soon as its process is gone, even if its lease has not expired.
    const expiry = this.db.isShared ? Date.now() : Number.MAX_SAFE_INTEGER;
    const runs =
      await this.#select(sql`detached = 1 AND status = 'running' AND wake_at IS NULL AND lease_until < ${expiry}
      ORDER BY pid = ${NO_OWNER}, created_at LIMIT ${limit}`);
    return runs.filter(({ code }) => code === "queued" || code === "interrupted");
  }

  async requestCancel(id: string): Promise<void> {
    await this.db.write([["UPDATE runs SET cancel = 1 WHERE id = ? AND status = 'running'", id]]);
  }

  async isCancelRequested(id: string): Promise<boolean> {
    return (await this.db.read("SELECT 1 FROM runs WHERE id = ? AND cancel = 1", id)).length > 0;
  }

  async find(id: string): Promise<Run | undefined> {
    return (await this.#select(sql`id = ${id}`))[0];
  }

  async get(id: string): Promise<Run> {
    const run = await this.find(id);
    if (!run) throw new AwfError("not_found", `There is no run "${id}".`, { remedy: { action: "runs" } });
    return run;
  }

  async value<Name extends keyof RunValues>(
    id: string,
    name: Name,
    texts = new RunTexts(this.db, id),
  ): Promise<RunValues[Name]> {
    const query = "SELECT value FROM run_values WHERE run = ? AND name = ?";
    const [row] = await this.db.read<{ value: string }>(query, id, name);
    if (row) return texts.decode(row.value);
    if (name in DEFAULT_VALUES) return DEFAULT_VALUES[name] as RunValues[Name];
    throw new AwfError("not_found", `The run ${id} has been deleted.`);
  }

  async startValues(
    id: string,
    texts = new RunTexts(this.db, id),
  ): Promise<StartValues & { texts: RunTexts }> {
    return {
      spec: await this.value(id, "spec", texts),
      input: await this.value(id, "input", texts),
      memory: await this.value(id, "memory", texts),
      texts,
    };
  }

  /** The run that holds a thread, if one does. */
  async holder(thread: string): Promise<Run | undefined> {
    return (await this.#select(sql`thread = ${thread} AND ${HOLDING}`))[0];
  }

  /** The run of a workflow that is last in a thread's history. One that was set aside goes there when it is resumed. */
  async lastTurn(thread: string, workflow: string): Promise<Run | undefined> {
    const order = sql`COALESCE((SELECT turn FROM turns WHERE run = runs.id), 0) DESC, created_at DESC, id`;
    return (
      await this.#select(sql`thread = ${thread} AND workflow = ${workflow} ORDER BY ${order} LIMIT 1`)
    )[0];
  }

  /** The runs that have not ended, on one thread or on all, newest first. */
  unfinished(thread?: string): Promise<Run[]> {
    return this.#select(sql`${allOf(["thread = ?", thread], UNFINISHED)} ORDER BY created_at DESC, id`);
  }

  /** Makes a waiting run give up its thread. It does nothing if a process has claimed the run since it was read. */
  async setAside({ id, fence }: Run, more: Statement[]): Promise<void> {
    const update = sql`UPDATE runs SET set_aside = 1 WHERE id = ${id}`;
    await this.#writeUnlessClaimed({ run: id, fence }, [update, ...more]);
  }

  /** The latest run of this workflow with this input, if that run can be resumed or waits for a batch. */
  async latestResumable(workflow: string, inputHash: string): Promise<Run | undefined> {
    const clauses = sql`workflow = ${workflow} AND input_hash = ${inputHash} ORDER BY created_at DESC LIMIT 1`;
    return (await this.#select(clauses)).find(({ resumable, code }) => resumable || code === "batch");
  }

  /** Lists runs, newest first. */
  async list(filter: {
    thread?: string;
    workflow?: string | string[];
    status?: Status;
    matching?: string;
    limit?: number;
    offset?: number;
  }): Promise<Run[]> {
    const { thread, workflow, status, matching = "", limit = Number.MAX_SAFE_INTEGER, offset = 0 } = filter;
    const folded = (text: string): string => text.normalize("NFC").toLowerCase();
    const words = folded(matching).split(/\s+/).filter(Boolean).slice(0, MAX_SEARCH_WORDS);
    // SQLite folds the case of ASCII letters only, so other words are looked for here.
    const nonAsciiWords = words.filter((word) => /[^ -~]/.test(word));
    const names = workflow === undefined ? [] : [workflow].flat();
    const where = allOf(
      ["thread = ?", thread],
      names.length > 0 ? sql`workflow IN (${paramList(names)})` : sql`TRUE`,
      ...words
        .filter((word) => !nonAsciiWords.includes(word))
        .map((word): [string, string] => [
          "LOWER(goal || ' ' || thread || ' ' || id) LIKE ? ESCAPE '!'",
          `%${word.replace(/[!%_]/g, "!$&")}%`,
        ]),
    );
    const query = sql`${where} ORDER BY created_at DESC, id`;
    // SQL cannot filter by status, because a run is running or interrupted depending on its owner being alive.
    if (!status && nonAsciiWords.length === 0)
      return this.#select(sql`${query} LIMIT ${limit} OFFSET ${offset}`);
    const isWanted = (run: Run): boolean =>
      (!status || run.status === status) &&
      nonAsciiWords.every((word) => folded(`${run.goal} ${run.thread}`).includes(word));
    return (await this.#select(query)).filter(isWanted).slice(offset, offset + limit);
  }

  /** Runs that have ended, have nothing left in a batch, and last changed before this time. */
  endedBefore(time: number): Promise<Run[]> {
    return this.#select(sql`updated_at <= ${Math.floor(time)} AND NOT (${UNFINISHED})
      AND id NOT IN (SELECT run FROM batches UNION SELECT run FROM batch_requests)`);
  }

  /** Deletes a run and all of its data. Returns false if a process has claimed the run since it was read. */
  async delete({ id, thread, fence }: Run, { keepUsage = false } = {}): Promise<boolean> {
    const tables = [
      "run_values",
      "journal",
      "inbox",
      "warnings",
      ...BATCH_TABLES,
      ...(keepUsage ? [] : ["ledger"]),
    ];
    const statements: Statement[] = [
      ["DELETE FROM runs WHERE id = ?", id],
      ...tables.map((table): Statement => [`DELETE FROM ${table} WHERE run = ?`, id]),
      ...deleteCheckpoints(id),
      ...deleteTurn(id, thread),
    ];
    return this.#writeUnlessClaimed({ run: id, fence }, statements);
  }

  async #writeUnlessClaimed(lease: Lease, statements: Statement[]): Promise<boolean> {
    try {
      return (await this.db.write(statements, { lease })) > 0;
    } catch (error) {
      if (error instanceof AwfError && error.code === "lease_lost") return false;
      throw error;
    }
  }

  async #select(clauses: Fragment): Promise<Run[]> {
    return (await this.db.read<Row>(...sql`${SELECT} WHERE ${clauses}`)).map((row) => toRun(row, this.db));
  }
}

function sleepingUntil({ wakeAt, activity }: BatchWait): Fragment {
  return sql`wake_at = ${wakeAt}, activity = ${JSON.stringify(activity)}`;
}

/** Forgets what a stopped step had done, since that step is about to run again. */
export function dropPartialResults(run: string): Statement {
  return sql`DELETE FROM run_values WHERE run = ${run} AND name IN ('unfinished', 'cap')`;
}

/** Deletes a run's checkpoints, or only those whose namespace starts with `prefix`. */
export function deleteCheckpoints(run: string, prefix = ""): Statement[] {
  return ["checkpoints", "channel_values", "pending_writes"].map((table) => [
    `DELETE FROM ${table} WHERE run = ? AND SUBSTR(ns, 1, LENGTH(?)) = ?`,
    run,
    prefix,
    prefix,
  ]);
}

/** The statements that store named values of a run. */
export function putValues(texts: RunTexts, values: Partial<RunValues>): Statement[] {
  const statements = Object.entries(values).map(
    ([name, value]) => sql`INSERT INTO run_values (run, name, value)
      SELECT id, ${name}, ${texts.encode(value)} FROM runs WHERE id = ${texts.run}
      ON CONFLICT (run, name) DO UPDATE SET value = excluded.value`,
  );
  return [...statements, ...texts.pageStatements()];
}

function toRun({ host, pid, leaseUntil, ...row }: Row, { isShared }: Database): Run {
  const options: RunOptions = JSON.parse(row.options);
  const run = {
    ...row,
    // Only runs of the first release have no identity.
    reason: options.identity ? row.reason : row.reason && withoutFormat1Advice(row.reason),
    options,
    resumable: row.resumable === 1,
    detached: row.detached === 1,
    isSetAside: row.isSetAside === 1,
    activity: JSON.parse(row.activity ?? "null"),
  };
  if (run.status !== "running") return run;
  if (run.wakeAt !== null) return { ...run, code: "batch", reason: describeBatchWait(run.activity.batch) };
  const hasOwner = pid !== NO_OWNER;
  // In a shared store a process id proves nothing, because containers and machines can have the same name.
  const isOwnerDead = !isShared && hasOwner && host === hostname() && isDead(pid);
  // With only one clock, a lease that ends too far ahead was last renewed before that clock stepped back.
  const leftMs = leaseUntil - Date.now();
  const isAbandoned = isOwnerDead || leftMs < 0 || (!isShared && leftMs > 2 * LEASE_MS);
  if (isAbandoned ? isShared && run.detached : !hasOwner) {
    if (!isShared) return { ...run, code: "queued", reason: "It is starting in the background." };
    const why = hasOwner ? "Its worker has gone silent, so it waits for another." : "It waits for a worker.";
    return {
      ...run,
      code: "queued",
      reason: `${why} If none is running, start one with work() in code, or with: awf worker`,
    };
  }
  const outage = run.activity?.outage;
  if (!isAbandoned) return outage ? { ...run, code: "outage", reason: outage.message } : run;
  const reason = hasOwner ? "The process that ran it has stopped." : "No process has taken it on.";
  return {
    ...run,
    status: "interrupted",
    code: "interrupted",
    reason,
    resumable: true,
    isOwnerSilent: !isOwnerDead,
  };
}

function isDead(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
