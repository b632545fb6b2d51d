import type { Database, Statement } from "./database.js";
import type { Run } from "./runs.js";

export interface Message {
  role: "user" | "assistant";
  content: string;
}

export interface ThreadSummary {
  thread: string;
  runs: number;
  updatedAt: number;
  /** Its own model, if it has one. */
  model: string | null;
}

/** The conversations that runs share. */
export class Threads {
  constructor(private readonly db: Database) {}

  /** A thread's last messages, oldest first. */
  async recent(thread: string, count: number): Promise<Message[]> {
    const sql = "SELECT role, content FROM messages WHERE thread = ? ORDER BY at DESC, run, seq DESC LIMIT ?";
    return (await this.db.read<Message>(sql, thread, count)).reverse();
  }

  async model(thread: string): Promise<string | undefined> {
    return (
      await this.db.read<{ model: string }>("SELECT model FROM thread_models WHERE thread = ?", thread)
    )[0]?.model;
  }

  async setModel(thread: string, model: string | undefined): Promise<void> {
    const insert: Statement[] =
      model === undefined ? [] : [["INSERT INTO thread_models (thread, model) VALUES (?, ?)", thread, model]];
    await this.db.write([["DELETE FROM thread_models WHERE thread = ?", thread], ...insert]);
  }

  list(limit: number): Promise<ThreadSummary[]> {
    return this.db.read(
      `SELECT thread, COUNT(*) AS runs, MAX(updated_at) AS "updatedAt", MAX(model) AS model
       FROM (SELECT thread, updated_at FROM runs) AS turns LEFT JOIN thread_models USING (thread)
       GROUP BY thread ORDER BY "updatedAt" DESC LIMIT ?`,
      limit,
    );
  }
}

/** Records a run's turn in its thread. A resumed run replaces its own. */
export function putMessages({ id, thread, createdAt }: Run, messages: Message[]): Statement[] {
  return messages.map(({ role, content }, seq) => [
    `INSERT INTO messages (thread, run, seq, role, content, at) VALUES (?, ?, ?, ?, ?, ?)
     ON CONFLICT (run, seq) DO UPDATE SET content = excluded.content`,
    ...[thread, id, seq, role, content, createdAt],
  ]);
}
