import type { Database, Statement } from "../database.js";
import { CORPUS, dropPassages, type Passage, putPassages } from "./passages.js";

interface IndexedFile {
  file: string;
  /** Changes whenever the file does. */
  stamp: string;
  /** Why the file could not be read. */
  fault: string | null;
}

/** Records which files are in the document index, and the folders that they come from. */
export class DocumentRecords {
  constructor(private readonly db: Database) {}

  async sources(): Promise<string[]> {
    return (await this.db.read<{ path: string }>("SELECT path FROM document_sources ORDER BY path")).map(
      ({ path }) => path,
    );
  }

  async addSource(path: string): Promise<void> {
    await this.db.write([["INSERT INTO document_sources (path) VALUES (?) ON CONFLICT DO NOTHING", path]]);
  }

  async removeSource(path: string): Promise<boolean> {
    return (await this.db.write([["DELETE FROM document_sources WHERE path = ?", path]])) > 0;
  }

  files(): Promise<IndexedFile[]> {
    return this.db.read("SELECT file, stamp, fault FROM documents");
  }
}

export function putDocument(
  db: Database,
  { file, stamp, fault }: IndexedFile,
  title: string,
  passages: Passage[],
): Statement[] {
  return [
    [
      "INSERT INTO documents (file, stamp, fault) VALUES (?, ?, ?) ON CONFLICT (file) DO UPDATE SET stamp = excluded.stamp, fault = excluded.fault",
      file,
      stamp,
      fault,
    ],
    ...putPassages(db, CORPUS.documents, file, passages, title),
  ];
}

export function deleteDocument(file: string): Statement[] {
  return [["DELETE FROM documents WHERE file = ?", file], dropPassages(CORPUS.documents, file)];
}
