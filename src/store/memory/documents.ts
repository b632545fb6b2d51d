import type { Database, Statement } from "../database.js";
import { sql } from "../sql.js";
import { CORPUS, dropPassages, type Passage, putPassages } from "./passages.js";

export interface IndexedFile {
  file: string;
  /** Changes whenever the file does. */
  stamp: string;
  /** Why the file could not be read. */
  fault: string | null;
  /** The warning for a file of which only a part could be read. */
  omission: string | null;
}

/** Records which files are in the document index, and the folders that they come from. */
export class DocumentRecords {
  constructor(private readonly db: Database) {}

  async sources(): Promise<string[]> {
    const rows = await this.db.read<{ path: string }>("SELECT path FROM document_sources ORDER BY path");
    return rows.map(({ path }) => path);
  }

  async addSource(path: string): Promise<void> {
    await this.db.write([["INSERT INTO document_sources (path) VALUES (?) ON CONFLICT DO NOTHING", path]]);
  }

  async removeSource(path: string): Promise<boolean> {
    return (await this.db.write([["DELETE FROM document_sources WHERE path = ?", path]])) > 0;
  }

  files(): Promise<IndexedFile[]> {
    return this.db.read("SELECT file, stamp, fault, omission FROM documents");
  }
}

export function putDocument(db: Database, entry: IndexedFile, title: string, parts: Passage[]): Statement[] {
  const { file, stamp, fault, omission } = entry;
  const upsert = sql`INSERT INTO documents (file, stamp, fault, omission)
    VALUES (${file}, ${stamp}, ${fault}, ${omission})
    ON CONFLICT (file) DO UPDATE SET stamp = excluded.stamp, fault = excluded.fault, omission = excluded.omission`;
  return [upsert, ...putPassages(db, CORPUS.documents, file, parts, title)];
}

export function deleteDocument(file: string): Statement[] {
  return [
    ["DELETE FROM documents WHERE file = ?", file],
    ["DELETE FROM extractions WHERE file = ?", file],
    dropPassages(CORPUS.documents, file),
  ];
}
