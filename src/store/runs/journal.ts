import { hashOf } from "../../files/hash.js";
import type { ErrorCode } from "../../spec/errors.js";
import { addTo } from "../../spec/objects.js";
import type { Effect, Failure } from "../../spec/run/result.js";
import type { Tool } from "../../spec/tool.js";
import type { Database, Fragment, Lease, Statement } from "../database.js";
import { sql } from "../sql.js";
import type { RunTexts } from "./texts.js";

/** One model or tool call of a run: where it was made, and a hash of what was asked. */
export interface JournalCall {
  /**
   * For a tool, its effect. `search` is a memory lookup or its model request. `workflow` is an agent's call
   * of a workflow, for which the journal records only that the call was allowed. `code` is how a code node ended.
   */
  kind: "model" | "search" | "workflow" | "code" | Tool["effect"];
  /** The agent or the tool. */
  name: string;
  path: string;
  hash: string;
  /** When the call started, in ms since 1970. Unset if it took no time. */
  startedAt?: number;
}

export type CallOutcome<Value = unknown> =
  | { state: "ok"; value: Value }
  | { state: "error"; code: ErrorCode; message: string; isFinal?: boolean }
  /** A `once` tool was started, but no result was recorded. `round` counts how often this has happened. */
  | { state: "started"; round: number };

interface Entry extends JournalCall {
  run: string;
  /** An error is `final` once later work depends on it. A retry marks a failed step's calls `forgotten`. */
  state: CallOutcome["state"] | "final" | "forgotten";
}

interface JournalOptions {
  /** Whether the run has been restarted. */
  isRewound?: boolean;
  /** If set, a call reuses only the replies whose path has the same owner as its own. */
  ownerOf?: (path: string) => string;
}

const ENTRIES = "SELECT run, path, hash, kind, name, state FROM journal WHERE run = ?";

const RECORD = `INSERT INTO journal (run, path, hash, kind, name, state, outcome, at, ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
  ON CONFLICT (run, path, hash) DO UPDATE SET state = excluded.state, outcome = excluded.outcome, at = excluded.at, ms = excluded.ms`;

/** The finished calls of one run. A step that runs again reuses their results, so nothing is paid twice. */
export class Journal {
  /** Entries stored before this process took the run that no step has reused yet. Empty for a new run. */
  readonly #unclaimed = new Map<string, Entry>();
  /** The stored `once` calls that took effect or may have, by step. */
  readonly #effects = new Map<string, Entry[]>();
  /** Reusable model replies by request hash. Any request with that hash may take one, each only once. */
  readonly #reusable = new Map<string, (Entry & { offeredAt: string })[]>();
  /** The stored calls whose paths come from `pathOfCall`, by step. */
  readonly #byStep = new Map<string, Entry[]>();
  readonly #forgotten = new Set<string>();

  private constructor(
    private readonly db: Database,
    private readonly lease: Lease,
    private readonly texts: RunTexts,
    private readonly options: JournalOptions,
  ) {}

  static async open(
    db: Database,
    lease: Lease,
    texts: RunTexts,
    options: JournalOptions = {},
  ): Promise<Journal> {
    const journal = new Journal(db, lease, texts, options);
    for (const entry of await db.read<Entry>(ENTRIES, lease.run)) {
      if (entry.state === "forgotten") journal.#forgotten.add(entry.hash);
      else journal.#unclaimed.set(keyOf(entry), entry);
      if (entry.state !== "forgotten" && /~[^/]*$/.test(entry.path))
        addTo(journal.#byStep, stepOf(entry), entry);
      if (entry.kind === "once" && ["ok", "started"].includes(entry.state)) {
        addTo(journal.#effects, journal.#effectKey(entry), entry);
      }
    }
    return journal;
  }

  get run(): string {
    return this.lease.run;
  }

  /** The calls that earlier attempts of a step stored under paths from `pathOfCall`. */
  earlierCalls(step: string): readonly Pick<Entry, "path" | "kind" | "name" | "state">[] {
    return this.#byStep.get(step) ?? [];
  }

  /**
   * Makes a run's model replies reusable, except those of excluded steps and those found to be bad.
   * `pathsHere` gives the paths in this run that stand for a path of that one.
   */
  async allowReuse(
    run: string,
    isExcluded: (step: string) => boolean,
    pathsHere = (path: string): string[] => [path],
  ): Promise<void> {
    for (const entry of await this.db.read<Entry>(`${ENTRIES} AND kind = 'model' AND state = 'ok'`, run)) {
      if (isExcluded(stepOf(entry)) || this.#forgotten.has(entry.hash)) continue;
      for (const path of pathsHere(entry.path))
        addTo(this.#reusable, this.#reuseKey({ ...entry, path }), { ...entry, offeredAt: path });
    }
  }

  /** Returns the stored outcome of the call with this path and hash, and marks it as reused. */
  async find<Value>(call: JournalCall): Promise<CallOutcome<Value> | undefined> {
    const entry = this.#unclaimed.get(keyOf(call));
    this.#unclaimed.delete(keyOf(call));
    return entry && this.#read(entry);
  }

  /**
   * Returns the outcome of another call of this `once` tool, which an earlier attempt of the same step made
   * and which this attempt has not reused.
   */
  async findEarlierEffect(call: JournalCall): Promise<CallOutcome | undefined> {
    const entry = this.#effects
      .get(this.#effectKey(call))
      ?.find((known) => known.name === call.name && this.#unclaimed.has(keyOf(known)));
    return entry && this.#read(entry);
  }

  /** Takes a reusable reply to an identical request from any path, and records it as this call's reply. */
  async takeReusable<Value>(
    call: JournalCall,
    isUsable: (value: Value, isOwn: boolean) => boolean,
  ): Promise<Value | undefined> {
    const candidates = this.#reusable.get(this.#reuseKey(call)) ?? [];
    // Identical requests can have different replies, and the steps that followed this place fit the one from here.
    const samePlace = this.options.ownerOf
      ? candidates.findIndex(({ offeredAt }) => offeredAt === call.path)
      : -1;
    if (samePlace > 0) candidates.unshift(...candidates.splice(samePlace, 1));
    for (let entry = candidates.shift(); entry; entry = candidates.shift()) {
      const isOwn = entry.run === this.lease.run;
      if (isOwn && !this.#unclaimed.delete(keyOf(entry))) continue;
      const outcome = await this.#read<Value>(entry);
      if (outcome?.state !== "ok" || !isUsable(outcome.value, isOwn)) continue;
      const move = isOwn ? [sql`DELETE FROM journal WHERE ${isEntry(entry)}`] : [];
      await this.db.write([...move, this.recordStatement(call, outcome)], { lease: this.lease });
      return outcome.value;
    }
    return undefined;
  }

  /** The statement that records a model's reply, for a caller that commits it along with its own. */
  recordStatement(call: JournalCall, outcome: CallOutcome): Statement {
    return putModelOutcome(this.run, call, outcome);
  }

  record(call: JournalCall, outcome: CallOutcome): Promise<unknown> {
    const sync = outcome.state === "started";
    return this.texts.write([insertEntry(this.run, call, outcome, this.texts.encode(outcome))], {
      lease: this.lease,
      sync,
    });
  }

  /** Commits other statements of the run under its lease. */
  async commit(statements: Statement[]): Promise<void> {
    if (statements.length > 0) await this.db.write(statements, { lease: this.lease });
  }

  /** Marks the model errors of these steps as final, so that a resume does not retry them. */
  finalizeErrors(failures: Failure[]): Promise<unknown> {
    const updates = setState(this.lease.run, failures, "final", "kind = 'model' AND state = 'error'");
    return this.db.write(updates, { lease: this.lease });
  }

  /** Records a call as part of this lease's next write. If that write fails, the call is not recorded. */
  recordDeferred(call: JournalCall, outcome: CallOutcome): void {
    const insert = insertEntry(this.run, call, outcome, this.texts.encode(outcome));
    for (const statement of [insert, ...this.texts.pageStatements()]) this.db.defer(statement, this.lease);
  }

  #reuseKey({ path, hash }: JournalCall): string {
    return `${this.options.ownerOf?.(path) ?? ""}${hash}`;
  }

  /** The call's step. After a rewind it omits argument hashes, since an agent may pass other arguments. */
  #effectKey(call: JournalCall): string {
    return this.options.isRewound ? stepOf(call).replace(/~[^/]*/g, "") : stepOf(call);
  }

  async #read<Value>(entry: Entry): Promise<CallOutcome<Value> | undefined> {
    const query = sql`SELECT outcome FROM journal WHERE ${isEntry(entry)}`;
    const [row] = await this.db.read<{ outcome: string }>(...query);
    const outcome = row && (await this.texts.decode<CallOutcome<Value>>(row.outcome));
    return outcome && { ...outcome, ...(entry.state === "final" && { isFinal: true }) };
  }
}

function insertEntry(run: string, call: JournalCall, { state }: CallOutcome, encoded: string): Statement {
  const { kind, name, path, hash, startedAt = Date.now() } = call;
  return [RECORD, run, path, hash, kind, name, state, encoded, startedAt, Date.now() - startedAt];
}

/** The statement that records how a model call ended. It needs no open journal, so it also serves a batch's results. */
export function putModelOutcome(run: string, call: JournalCall, outcome: CallOutcome): Statement {
  return insertEntry(run, call, outcome, JSON.stringify(outcome));
}

/** Forgets the model calls and tool errors of failed steps. A successful tool call is never repeated. */
export function forgetFailures(run: string, failures: Failure[]): Statement[] {
  return setState(run, failures, "forgotten", "(kind = 'model' OR state = 'error')");
}

function setState(run: string, steps: Failure[], state: Entry["state"], condition: string): Statement[] {
  // "0" is the character after "/", so the range holds exactly the paths below the step's path.
  const update = `UPDATE journal SET state = ? WHERE run = ? AND path > ? AND path < ? AND ${condition}`;
  return steps.map(({ path }) => [update, state, run, `${path}/`, `${path}0`]);
}

/** Counts a run's successful calls of tools that have side effects, regardless of what its agents claim. */
export function effectsOf(db: Database, run: string): Promise<Effect[]> {
  const query = `SELECT name AS tool, COUNT(*) AS calls FROM journal
    WHERE run = ? AND kind IN ('idempotent', 'once') AND state = 'ok' GROUP BY name ORDER BY name`;
  return db.read(query, run);
}

function isEntry({ run, path, hash }: Entry): Fragment {
  return sql`run = ${run} AND path = ${path} AND hash = ${hash}`;
}

function keyOf({ path, hash }: JournalCall): string {
  return `${hash}${path}`;
}

export function stepOf({ path }: Pick<JournalCall, "path">): string {
  return path.slice(0, path.lastIndexOf("/"));
}

/**
 * The path of an agent's tool call is built from its name, its arguments and how often the step has made the
 * same call. A step that runs again therefore finds the call, at whichever turn the model makes it.
 */
export function pathOfCall(step: string, name: string, args: unknown, counts: Map<string, number>): string {
  const path = `${step}/${name}~${hashOf(JSON.stringify(args)).slice(0, 8)}`;
  counts.set(path, (counts.get(path) ?? 0) + 1);
  return `${path}.${counts.get(path)}`;
}
