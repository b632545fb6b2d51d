import type { Database } from "../database.js";
import { sql } from "../sql.js";

/** Nothing says when a file is deleted or no longer wanted, so its text is dropped after this long. */
const KEPT_MS = 30 * 24 * 60 * 60 * 1000;

/** The text of the documents that runs have read, so that no process extracts an unchanged file again. */
export class Extractions {
  constructor(private readonly db: Database) {}

  async get(file: string, stamp: string): Promise<string | undefined> {
    const query = sql`SELECT content FROM extractions WHERE file = ${file} AND stamp = ${stamp}`;
    return (await this.db.read<{ content: string }>(...query))[0]?.content;
  }

  async put(file: string, stamp: string, content: string): Promise<void> {
    const now = Date.now();
    await this.db.write([
      sql`INSERT INTO extractions (file, stamp, content, at) VALUES (${file}, ${stamp}, ${content}, ${now})
        ON CONFLICT (file) DO UPDATE SET stamp = excluded.stamp, content = excluded.content, at = excluded.at`,
      sql`DELETE FROM extractions WHERE at < ${now - KEPT_MS}`,
    ]);
  }
}
