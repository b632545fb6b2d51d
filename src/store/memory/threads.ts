import { AwfError } from "../../spec/errors.js";
import type { Database, Statement } from "../database.js";
import { sql } from "../sql.js";
import { CORPUS, dropPassages, putPassages, splitIntoPassages } from "./passages.js";

/** One run's request and answer in a thread. */
export interface Turn {
  /** The turn's position in its thread, from 1. */
  turn: number;
  run: string;
  asked: string;
  answered: string;
  /** Milliseconds since 1970. */
  at: number;
}

export interface Thread {
  /** The namespace of the thread's first run, which every later run must share. */
  namespace: string | null;
  /** The model that was set for this thread, if any. */
  model: string | null;
  /** The first turn that the thread's runs are shown. */
  windowFrom: number;
}

export interface ThreadSummary extends Pick<Thread, "namespace" | "model"> {
  thread: string;
  runs: number;
  /** `null` until the thread has a run. */
  updatedAt: number | null;
}

const NEW_THREAD: Thread = { namespace: null, model: null, windowFrom: 1 };
const TURNS = "SELECT turn, run, asked, answered, at FROM turns WHERE thread = ? AND answered IS NOT NULL";

export class Threads {
  constructor(private readonly db: Database) {}

  async find(thread: string): Promise<Thread | undefined> {
    const query = 'SELECT namespace, model, window_from AS "windowFrom" FROM threads WHERE thread = ?';
    return (await this.db.read<Thread>(query, thread))[0];
  }

  /** Like `find`, but treats an unknown name as a new, empty thread. */
  async get(thread: string): Promise<Thread> {
    return (await this.find(thread)) ?? NEW_THREAD;
  }

  /** Throws if the thread is in another namespace. Like facts, its turns and blocks belong to one user. */
  async checkNamespace(thread: string, wanted: string | undefined): Promise<void> {
    const { namespace } = await this.get(thread);
    if (namespace === null || wanted === undefined || wanted === namespace) return;
    throw new AwfError(
      "refused",
      `The thread "${thread}" belongs to another namespace than "${wanted}". Give its own, or use another thread.`,
    );
  }

  turns(thread: string, from: number, limit = Number.MAX_SAFE_INTEGER): Promise<Turn[]> {
    return this.db.read(`${TURNS} AND turn >= ? ORDER BY turn LIMIT ?`, thread, from, limit);
  }

  /** Returns the statements that start the window at turn `from`, and index the earlier turns for recall. */
  async moveWindow(thread: string, from: number): Promise<Statement[]> {
    const unindexed = await this.db.read<Turn>(`${TURNS} AND indexed = 0 AND turn < ?`, thread, from);
    const indexing = unindexed.flatMap(({ run, turn, asked, answered }) => {
      const passages = splitIntoPassages(`User: ${asked}\nYou: ${answered}`, turn);
      const update = sql`UPDATE turns SET indexed = 1 WHERE run = ${run}`;
      return [...putPassages(this.db, CORPUS.turns(thread), run, passages), update];
    });
    return [sql`UPDATE threads SET window_from = ${from} WHERE thread = ${thread}`, ...indexing];
  }

  async setModel(thread: string, model: string | undefined): Promise<void> {
    const update = sql`UPDATE threads SET model = ${model ?? null} WHERE thread = ${thread}`;
    await this.db.write([putThread(thread), update, dropThreadIfEmpty(thread)]);
  }

  /** The turns from which no facts have been extracted yet. */
  unconsolidated(thread: string): Promise<Turn[]> {
    return this.db.read(`${TURNS} AND consolidated = 0 ORDER BY turn`, thread);
  }

  async setConsolidated(runs: string[]): Promise<void> {
    await this.db.write(runs.map((run) => ["UPDATE turns SET consolidated = 1 WHERE run = ?", run]));
  }

  /** Sets the thread's namespace, unless it already has one. */
  async claimNamespace(thread: string, namespace: string): Promise<void> {
    const update = sql`UPDATE threads SET namespace = ${namespace} WHERE thread = ${thread} AND namespace IS NULL`;
    await this.db.write([update]);
  }

  /** Deletes the thread's blocks and model, but not its runs. */
  async delete(thread: string): Promise<void> {
    await this.db.write([
      ["DELETE FROM blocks WHERE thread = ?", thread],
      ["UPDATE threads SET model = NULL WHERE thread = ?", thread],
      dropThreadIfEmpty(thread),
    ]);
  }

  list(limit: number, namespace?: string): Promise<ThreadSummary[]> {
    const query = `SELECT thread, COUNT(id) AS runs, MAX(updated_at) AS "updatedAt", namespace, threads.model
      FROM threads LEFT JOIN runs USING (thread) WHERE COALESCE(namespace, '') = COALESCE(?, namespace, '')
      GROUP BY thread, namespace, threads.model ORDER BY "updatedAt" DESC NULLS LAST LIMIT ?`;
    return this.db.read(query, namespace ?? null, limit);
  }
}

export function putThread(thread: string): Statement {
  return ["INSERT INTO threads (thread) VALUES (?) ON CONFLICT DO NOTHING", thread];
}

/** Adds a turn to the thread for a run that was just inserted. A no-op if the run was not inserted. */
export function beginTurn(run: string, thread: string, namespace: string): Statement[] {
  return [
    sql`INSERT INTO threads (thread, namespace, begun) SELECT thread, ${namespace}, 1 FROM runs WHERE id = ${run}
      ON CONFLICT (thread) DO UPDATE SET namespace = excluded.namespace, begun = threads.begun + 1`,
    sql`INSERT INTO turns (run, thread, turn, at)
      SELECT id, thread, (SELECT begun FROM threads WHERE thread = ${thread}), created_at FROM runs WHERE id = ${run}`,
  ];
}

/** Stores a turn's request and answer. A resumed run overwrites its earlier answer. */
export function endTurn(run: string, asked: string, answered: string): Statement {
  return sql`UPDATE turns SET asked = ${asked}, answered = ${answered}, indexed = 0, consolidated = 0
    WHERE run = ${run}`;
}

/** A run that was set aside answers after the turns that overtook it, so its turn goes to the end of the history. */
export function moveTurnIfSetAside(run: string, thread: string): Statement[] {
  const isSetAside = sql`EXISTS (SELECT 1 FROM runs WHERE id = ${run} AND set_aside = 1)`;
  return [
    sql`UPDATE threads SET begun = begun + 1
      WHERE thread = ${thread} AND ${isSetAside} AND begun > (SELECT turn FROM turns WHERE run = ${run})`,
    sql`UPDATE turns SET turn = (SELECT begun FROM threads WHERE thread = ${thread})
      WHERE run = ${run} AND ${isSetAside}`,
  ];
}

export function deleteTurn(run: string, thread: string): Statement[] {
  const deletion = sql`DELETE FROM turns WHERE run = ${run}`;
  return [deletion, dropPassages(CORPUS.turns(thread), run), dropThreadIfEmpty(thread)];
}

export function dropThreadIfEmpty(thread: string): Statement {
  return sql`DELETE FROM threads WHERE thread = ${thread} AND model IS NULL
    AND NOT EXISTS (SELECT 1 FROM runs WHERE thread = ${thread})
    AND NOT EXISTS (SELECT 1 FROM blocks WHERE thread = ${thread})`;
}
