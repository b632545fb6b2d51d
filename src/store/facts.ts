import type { Database } from "./database.js";
import { hashOf } from "./hash.js";
import { indexable, matchAny } from "./words.js";

export interface Fact {
  id: number;
  namespace: string;
  text: string;
  /** Milliseconds since 1970. */
  createdAt: number;
}

const COLUMNS = 'facts.id, namespace, text, created_at AS "createdAt"';

/** What agents remember across runs. A namespace sees only its own facts. */
export class Facts {
  constructor(private readonly db: Database) {}

  /** Stores a fact once, however often it is given, and returns its id. */
  async add(namespace: string, text: string): Promise<number> {
    const key = [namespace, hashOf(text)];
    await this.db.write([
      [
        "INSERT INTO facts (namespace, hash, text, created_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
        ...[...key, text, Date.now()],
      ],
      [
        "INSERT OR REPLACE INTO fact_words (rowid, words) SELECT id, ? FROM facts WHERE namespace = ? AND hash = ?",
        ...[indexable(text), ...key],
      ],
    ]);
    const [fact] = await this.db.read<Fact>("SELECT id FROM facts WHERE namespace = ? AND hash = ?", ...key);
    return (fact as Fact).id;
  }

  /** The newest first. */
  list(namespace: string, limit: number): Promise<Fact[]> {
    return this.db.read(
      `SELECT ${COLUMNS} FROM facts WHERE namespace = ? ORDER BY id DESC LIMIT ?`,
      namespace,
      limit,
    );
  }

  /** The most relevant first, by BM25. */
  async recall(namespace: string, question: string, limit: number): Promise<Fact[]> {
    const query = matchAny(question);
    if (!query) return [];
    return this.db.read(
      `SELECT ${COLUMNS} FROM fact_words JOIN facts ON facts.id = fact_words.rowid
       WHERE fact_words MATCH ? AND namespace = ? ORDER BY rank, facts.id DESC LIMIT ?`,
      ...[query, namespace, limit],
    );
  }
}
