import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import { messageOf } from "../../spec/errors.js";

/** About 400 MB, with a small model. The oldest vectors make room for new ones. */
const MAX_VECTORS = 200_000;

/**
 * Keeps vectors by a hash of their model and text, for indexes that last only as long as their process. It is a
 * file of its own, which can be deleted at any time.
 */
export class VectorCache {
  readonly #db: Sqlite.Database;
  readonly #select: Sqlite.Statement<[string], Buffer>;
  readonly #insert: Sqlite.Statement;

  constructor(file: string) {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    this.#db = new Sqlite(file);
    try {
      this.#db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
      CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB NOT NULL)`);
    } catch (error) {
      this.#db.close();
      throw new Error(`The cache ${file} cannot be opened (${messageOf(error)}). It is safe to delete.`);
    }
    this.#select = this.#db.prepare<[string], Buffer>("SELECT vector FROM vectors WHERE key = ?").pluck();
    this.#insert = this.#db.prepare("INSERT OR IGNORE INTO vectors VALUES (?, ?)");
  }

  get(key: string): Float32Array | undefined {
    const bytes = this.#select.get(key);
    return bytes && new Float32Array(Uint8Array.from(bytes).buffer);
  }

  set(key: string, vector: Float32Array): void {
    this.#insert.run(key, vector);
  }

  close(): void {
    this.#db.exec(`DELETE FROM vectors WHERE rowid <= (SELECT MAX(rowid) FROM vectors) - ${MAX_VECTORS}`);
    this.#db.close();
  }
}
