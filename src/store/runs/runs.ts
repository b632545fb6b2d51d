import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { AwfError } from "../../spec/errors.js";
import type { Status, Verdict } from "../../spec/run/result.js";
import type { Database, Fragment, Lease, Statement } from "../database.js";
import { beginTurn, deleteTurn, moveTurnIfSetAside } from "../memory/threads.js";
import { allOf, paramList, sql } from "../sql.js";
import { BATCH_TABLES } from "./batches.js";
import type { Activity, NewRun, Run, RunValues, StartValues } from "./run.js";
import { LEASE_MS, NO_OWNER, selectRuns } from "./select.js";
import { RunTexts } from "./texts.js";

const MAX_SEARCH_WORDS = 20;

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

type CreateOptions = { more?: Statement[]; isQueued?: boolean; only?: Fragment; texts?: RunTexts };

/** A run that has not ended holds its thread, unless it is set aside. */
const UNFINISHED = sql`status IN ('running', 'waiting', 'interrupted')`;
const HOLDING = sql`${UNFINISHED} AND set_aside = 0`;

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

  /** Detached runs that need a worker. Those that lost their worker come first, and then the oldest. */
  async needingWorker(limit: number): Promise<Run[]> {
    // On one machine, a run is free as soon as its process is gone, even if its lease has not expired.
    const expiry = this.db.isShared ? Date.now() : Number.MAX_SAFE_INTEGER;
    const runs = await selectRuns(
      this.db,
      sql`detached = 1 AND status = 'running' AND wake_at IS NULL AND lease_until < ${expiry}
      ORDER BY pid = ${NO_OWNER}, created_at LIMIT ${limit}`,
    );
    return runs.filter(({ code }) => code === "queued" || code === "interrupted");
  }

  async requestCancel(id: string): Promise<void> {
    await this.db.write([["UPDATE runs SET cancel = 1 WHERE id = ? AND status = 'running'", id]]);
  }

  async isCancelRequested(id: string): Promise<boolean> {
    return (await this.db.read("SELECT 1 FROM runs WHERE id = ? AND cancel = 1", id)).length > 0;
  }

  async find(id: string): Promise<Run | undefined> {
    return (await selectRuns(this.db, sql`id = ${id}`))[0];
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
    return (await selectRuns(this.db, sql`thread = ${thread} AND ${HOLDING}`))[0];
  }

  /** The run of a workflow that is last in a thread's history. One that was set aside goes there when it is resumed. */
  async lastTurn(thread: string, workflow: string): Promise<Run | undefined> {
    const order = sql`COALESCE((SELECT turn FROM turns WHERE run = runs.id), 0) DESC, created_at DESC, id`;
    return (
      await selectRuns(this.db, sql`thread = ${thread} AND workflow = ${workflow} ORDER BY ${order} LIMIT 1`)
    )[0];
  }

  /** The runs that have not ended, on one thread or on all, newest first. */
  unfinished(thread?: string): Promise<Run[]> {
    return selectRuns(
      this.db,
      sql`${allOf(["thread = ?", thread], UNFINISHED)} ORDER BY created_at DESC, id`,
    );
  }

  /** Makes a waiting run give up its thread. It does nothing if a process has claimed the run since it was read. */
  async setAside({ id, fence }: Run, more: Statement[]): Promise<void> {
    const update = sql`UPDATE runs SET set_aside = 1 WHERE id = ${id}`;
    await this.#writeUnlessClaimed({ run: id, fence }, [update, ...more]);
  }

  /** The latest run of this workflow with this input, if that run can be resumed or waits for a batch. */
  async latestResumable(workflow: string, inputHash: string): Promise<Run | undefined> {
    const clauses = sql`workflow = ${workflow} AND input_hash = ${inputHash} ORDER BY created_at DESC LIMIT 1`;
    return (await selectRuns(this.db, clauses)).find(({ resumable, code }) => resumable || code === "batch");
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
      return selectRuns(this.db, sql`${query} LIMIT ${limit} OFFSET ${offset}`);
    const isWanted = (run: Run): boolean =>
      (!status || run.status === status) &&
      nonAsciiWords.every((word) => folded(`${run.goal} ${run.thread}`).includes(word));
    return (await selectRuns(this.db, query)).filter(isWanted).slice(offset, offset + limit);
  }

  /** Runs that have ended, have nothing left in a batch, and last changed before this time. */
  endedBefore(time: number): Promise<Run[]> {
    return selectRuns(
      this.db,
      sql`updated_at <= ${Math.floor(time)} AND NOT (${UNFINISHED})
      AND id NOT IN (SELECT run FROM batches UNION SELECT run FROM batch_requests)`,
    );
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
