import type { ErrorCode } from "../spec/errors.js";
import type { Failure } from "../spec/result.js";
import type { Database, Lease, Statement } from "./database.js";

/** One model or tool call of a run: where it was made, and a hash of what was asked. */
export interface Call {
  kind: "model" | "tool";
  /** The agent or the tool. */
  name: string;
  path: string;
  hash: string;
}

export type Outcome<Value = unknown> =
  | { state: "ok"; value: Value }
  | { state: "error"; code: ErrorCode; message: string }
  /** A `once` tool was started, and its end was not seen. */
  | { state: "started" };

interface Source {
  run: string;
  path: string;
}

/** The finished calls of one run. A step that is run again finds them here, and does not pay twice. */
export class Journal {
  /** The keys stored before this process took the run. A new run has none, and so never reads. */
  readonly #stored = new Set<string>();
  readonly #reusable = new Map<string, Source>();

  private constructor(
    private readonly db: Database,
    private readonly lease: Lease,
  ) {}

  static async open(db: Database, lease: Lease): Promise<Journal> {
    const journal = new Journal(db, lease);
    const calls = await db.read<Call>("SELECT path, hash FROM journal WHERE run = ?", lease.run);
    for (const call of calls) journal.#stored.add(keyOf(call));
    return journal;
  }

  /** Offers a run's model replies, except those of its failed steps, to any request with the same hash. */
  async offer(run: string, failures: Failure[]): Promise<void> {
    const failed = new Set(failures.map(({ path }) => path));
    const sql = "SELECT path, hash FROM journal WHERE run = ? AND kind = 'model' AND state = 'ok'";
    for (const { path, hash } of await this.db.read<Call>(sql, run)) {
      if (!failed.has(path.slice(0, path.lastIndexOf("/")))) this.#reusable.set(hash, { run, path });
    }
  }

  async find<Value>(call: Call): Promise<Outcome<Value> | undefined> {
    if (!this.#stored.has(keyOf(call))) return undefined;
    return this.#read({ run: this.lease.run, path: call.path }, call.hash);
  }

  /** The reply that an offered run got to the same request, wherever it was made. */
  async findOffered<Value>({ hash }: Call): Promise<Outcome<Value> | undefined> {
    const source = this.#reusable.get(hash);
    return source && this.#read(source, hash);
  }

  /** The statement that records a call, for a caller that commits it along with its own. */
  entry({ kind, name, path, hash }: Call, outcome: Outcome): Statement {
    return [
      `INSERT INTO journal (run, path, hash, kind, name, state, outcome, at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT (run, path, hash) DO UPDATE SET state = excluded.state, outcome = excluded.outcome, at = excluded.at`,
      ...[this.lease.run, path, hash, kind, name, outcome.state, JSON.stringify(outcome), Date.now()],
    ];
  }

  record(call: Call, outcome: Outcome): Promise<unknown> {
    return this.db.write([this.entry(call, outcome)], {
      lease: this.lease,
      sync: outcome.state === "started",
    });
  }

  /** Records a call in the commit of this lease's next write, and fails with it. */
  recordSoon(call: Call, outcome: Outcome): void {
    this.db.defer(this.entry(call, outcome), this.lease);
  }

  async #read<Value>({ run, path }: Source, hash: string): Promise<Outcome<Value> | undefined> {
    const sql = "SELECT outcome FROM journal WHERE run = ? AND path = ? AND hash = ?";
    const [row] = await this.db.read<{ outcome: string }>(sql, run, path, hash);
    return row && JSON.parse(row.outcome);
  }
}

/** Forgets the model calls and tool errors of failed steps. A tool call that succeeded is never made again. */
export function forgetFailures(run: string, failures: Failure[]): Statement[] {
  return [
    ["DELETE FROM journal WHERE run = ? AND state = 'started'", run],
    // "0" follows "/", so the range holds exactly the paths below the step's.
    ...failures.map(
      ({ path }): Statement => [
        "DELETE FROM journal WHERE run = ? AND path > ? AND path < ? AND (kind = 'model' OR state = 'error')",
        ...[run, `${path}/`, `${path}0`],
      ],
    ),
  ];
}

function keyOf({ path, hash }: Call): string {
  return `${hash}${path}`;
}
