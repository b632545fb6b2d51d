import type { ErrorCode } from "../../spec/errors.js";
import type { Effect, Failure } from "../../spec/run/result.js";
import type { Tool } from "../../spec/tool.js";
import type { Database, Lease, Statement } from "../database.js";
import { hashOf } from "../hash.js";

/** One model or tool call of a run: where it was made, and a hash of what was asked. */
export interface Call {
  /** For a tool, its effect, and `search` for what memory reads and asks. For an agent's call of a workflow, only that it was let through is stored. */
  kind: "model" | "search" | "workflow" | Tool["effect"];
  /** The agent or the tool. */
  name: string;
  path: string;
  hash: string;
  /** When it was made, in ms since 1970, if that took any time. */
  startedAt?: number;
}

export type Outcome<Value = unknown> =
  | { state: "ok"; value: Value }
  | { state: "error"; code: ErrorCode; message: string; isFinal?: boolean }
  /** A `once` tool was started, and its end was not seen. `round` counts the times that this has happened. */
  | { state: "started"; round: number };

interface Entry extends Call {
  run: string;
  /** An error is `final` once later work has built on it. A retry makes the calls of a failed step `forgotten`. */
  state: Outcome["state"] | "final" | "forgotten";
}

const ENTRIES = "SELECT run, path, hash, kind, name, state FROM journal WHERE run = ?";

/** The finished calls of one run. A step that is run again finds them here, and does not pay twice. */
export class Journal {
  /** What was stored before this process took the run, and no step has come back for. A new run never reads. */
  readonly #unclaimed = new Map<string, Entry>();
  /** Of those, the `once` calls that took effect or may have, by step. */
  readonly #effects = new Map<string, Entry[]>();
  /** Replies that any request with their hash may take, once each. */
  readonly #offers = new Map<string, Entry[]>();
  readonly #forgotten = new Set<string>();

  private constructor(
    private readonly db: Database,
    private readonly lease: Lease,
    private readonly isRewound: boolean,
  ) {}

  static async open(db: Database, lease: Lease, isRewound = false): Promise<Journal> {
    const journal = new Journal(db, lease, isRewound);
    for (const entry of await db.read<Entry>(ENTRIES, lease.run)) {
      if (entry.state === "forgotten") journal.#forgotten.add(entry.hash);
      else journal.#unclaimed.set(keyOf(entry), entry);
      if (entry.kind === "once" && ["ok", "started"].includes(entry.state)) {
        file(journal.#effects, journal.#placeOf(entry), entry);
      }
    }
    return journal;
  }

  /** Offers a run's model replies, except those of some steps and those that this run has found bad. */
  async offer(run: string, isLeftOut: (step: string) => boolean): Promise<void> {
    for (const entry of await this.db.read<Entry>(`${ENTRIES} AND kind = 'model' AND state = 'ok'`, run)) {
      if (!isLeftOut(stepOf(entry)) && !this.#forgotten.has(entry.hash))
        file(this.#offers, entry.hash, entry);
    }
  }

  /** The outcome of this very call. */
  async find<Value>(call: Call): Promise<Outcome<Value> | undefined> {
    const entry = this.#unclaimed.get(keyOf(call));
    return entry && this.#claim(entry);
  }

  /** The outcome of another call of this `once` tool, which the same step made before it was run again and has not come back for. */
  async findEffect(call: Call): Promise<Outcome | undefined> {
    const entry = this.#effects
      .get(this.#placeOf(call))
      ?.find((known) => known.name === call.name && this.#unclaimed.has(keyOf(known)));
    return entry && this.#read(entry);
  }

  /** Takes an offered reply to the same request, wherever it was made, and records it as this call's. */
  async takeOffer<Value>(call: Call, suits: (value: Value) => boolean): Promise<Value | undefined> {
    const offers = this.#offers.get(call.hash) ?? [];
    for (let entry = offers.shift(); entry; entry = offers.shift()) {
      const isOwn = entry.run === this.lease.run;
      if (isOwn && !this.#unclaimed.delete(keyOf(entry))) continue;
      const outcome = await this.#read<Value>(entry);
      if (outcome?.state !== "ok" || !suits(outcome.value)) continue;
      const { run, path, hash } = entry;
      const move: Statement[] = isOwn
        ? [["DELETE FROM journal WHERE run = ? AND path = ? AND hash = ?", run, path, hash]]
        : [];
      await this.db.write([...move, this.entry(call, outcome)], { lease: this.lease });
      return outcome.value;
    }
    return undefined;
  }

  /** The statement that records a call, for a caller that commits it along with its own. */
  entry({ kind, name, path, hash, startedAt = Date.now() }: Call, outcome: Outcome): Statement {
    return [
      `INSERT INTO journal (run, path, hash, kind, name, state, outcome, at, ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT (run, path, hash) DO UPDATE SET state = excluded.state, outcome = excluded.outcome, at = excluded.at, ms = excluded.ms`,
      ...[
        this.lease.run,
        path,
        hash,
        kind,
        name,
        outcome.state,
        JSON.stringify(outcome),
        startedAt,
        Date.now() - startedAt,
      ],
    ];
  }

  record(call: Call, outcome: Outcome): Promise<unknown> {
    return this.db.write([this.entry(call, outcome)], {
      lease: this.lease,
      sync: outcome.state === "started",
    });
  }

  /** Makes the errors of these steps stand, where they would otherwise be tried again. */
  confirm(failures: Failure[]): Promise<unknown> {
    return this.db.write(restate(this.lease.run, failures, "final", "kind = 'model' AND state = 'error'"), {
      lease: this.lease,
    });
  }

  /** Records a call in the commit of this lease's next write, and fails with it. */
  recordSoon(call: Call, outcome: Outcome): void {
    this.db.defer(this.entry(call, outcome), this.lease);
  }

  /** After a run has started over, an agent may call a workflow with other arguments in place of its earlier call. */
  #placeOf(call: Call): string {
    return this.isRewound ? stepOf(call).replace(/~[^/]*/g, "") : stepOf(call);
  }

  #claim<Value>(entry: Entry): Promise<Outcome<Value> | undefined> {
    this.#unclaimed.delete(keyOf(entry));
    return this.#read(entry);
  }

  async #read<Value>({ run, path, hash, state }: Entry): Promise<Outcome<Value> | undefined> {
    const sql = "SELECT outcome FROM journal WHERE run = ? AND path = ? AND hash = ?";
    const [row] = await this.db.read<{ outcome: string }>(sql, run, path, hash);
    return row && { ...JSON.parse(row.outcome), ...(state === "final" && { isFinal: true }) };
  }
}

/** Forgets the model calls and tool errors of failed steps. A tool call that succeeded is never made again. */
export function forgetFailures(run: string, failures: Failure[]): Statement[] {
  return restate(run, failures, "forgotten", "(kind = 'model' OR state = 'error')");
}

function restate(run: string, steps: Failure[], state: Entry["state"], condition: string): Statement[] {
  // "0" follows "/", so the range holds exactly the paths below the step's.
  const sql = `UPDATE journal SET state = ? WHERE run = ? AND path > ? AND path < ? AND ${condition}`;
  return steps.map(({ path }) => [sql, state, run, `${path}/`, `${path}0`]);
}

/** What a run has changed outside itself, whatever its agents say. */
export function effectsOf(db: Database, run: string): Promise<Effect[]> {
  return db.read(
    `SELECT name AS tool, COUNT(*) AS calls FROM journal
     WHERE run = ? AND kind IN ('idempotent', 'once') AND state = 'ok' GROUP BY name ORDER BY name`,
    run,
  );
}

function keyOf({ path, hash }: Call): string {
  return `${hash}${path}`;
}

function stepOf({ path }: Call): string {
  return path.slice(0, path.lastIndexOf("/"));
}

function file(index: Map<string, Entry[]>, key: string, entry: Entry): void {
  if (!index.get(key)?.push(entry)) index.set(key, [entry]);
}

/**
 * An agent's call is placed by what it asks, and by how often its step has asked that before. A step that is run
 * again then finds it at whatever turn the model makes it.
 */
export function pathOfCall(step: string, name: string, args: unknown, counts: Map<string, number>): string {
  const path = `${step}/${name}~${hashOf(JSON.stringify(args)).slice(0, 8)}`;
  counts.set(path, (counts.get(path) ?? 0) + 1);
  return `${path}.${counts.get(path)}`;
}
