/** The one index of all that can be searched. A search names its corpora, and sees no other. */

import type { Database, Statement } from "./database.js";
import { indexable, matchAny } from "./words.js";

export interface Passage {
  /** The line of the file that it starts on, or the number of its turn, counted from 1. */
  line: number;
  /** The headings above it, outermost first. */
  heading: string;
  text: string;
}

export interface Hit extends Passage {
  id: number;
  corpus: string;
  owner: string;
}

export const CORPUS = {
  documents: "documents",
  turns: (thread: string): string => `turns:${thread}`,
  facts: (namespace: string): string => `facts:${namespace}`,
  /** Facts of no importance, which only an outright search finds. */
  notes: (namespace: string): string => `notes:${namespace}`,
};

/** Texts further apart than this, as one less the cosine, have nothing to do with each other. */
const MAX_DISTANCE = 0.8;

/** A text with no structure, cut between words. */
export function piecesOf(text: string, line: number): Passage[] {
  const pieces = text.match(/\S.{0,399}(?!\S)|\S.{0,399}/gsu) ?? [];
  return pieces.map((piece) => ({ line, heading: "", text: piece.trimEnd() }));
}

/** Replaces an owner's passages. The title weighs more than the text, as do headings. */
export function putPassages(corpus: string, owner: string, passages: Passage[], title = ""): Statement[] {
  return [
    ["DELETE FROM passages WHERE corpus = ? AND owner = ?", corpus, owner],
    ...passages.flatMap(({ line, heading, text }): Statement[] => [
      [
        "INSERT INTO passages (corpus, owner, line, heading, text) VALUES (?, ?, ?, ?, ?)",
        corpus,
        owner,
        line,
        heading,
        text,
      ],
      [
        "INSERT INTO passage_words (rowid, title, words) VALUES (last_insert_rowid(), ?, ?)",
        indexable(`${title} ${heading}`),
        indexable(text),
      ],
    ]),
  ];
}

/** FTS5 otherwise only marks words as deleted. This is too slow for a whole folder of documents. */
export function erasing(deletions: Statement[]): Statement[] {
  const secure = (flag: number): Statement => [
    `INSERT INTO passage_words (passage_words, rank) VALUES ('secure-delete', ${flag})`,
  ];
  return [secure(1), ...deletions, secure(0)];
}

/** Vectors of another size than a model gives now were made by another model of that name. */
export function dropOutdated(model: string, vector: readonly number[]): Statement {
  const size = bytesOf(vector).length;
  return [
    "DELETE FROM vectors WHERE model = ? AND (SELECT length(vector) FROM vectors WHERE model = ? LIMIT 1) <> ?",
    model,
    model,
    size,
  ];
}

export function putVector(passage: number, model: string, vector: readonly number[]): Statement {
  const sql =
    "INSERT INTO vectors (passage, model, vector) SELECT id, ?, ? FROM passages WHERE id = ? ON CONFLICT DO NOTHING";
  return [sql, model, bytesOf(vector), passage];
}

export class Passages {
  constructor(
    private readonly db: Database,
    /** An index that ends with its process would pay for its vectors each time. */ readonly keepsVectors = true,
  ) {}

  async has(corpora: string[]): Promise<boolean> {
    return (
      (await this.db.read(`SELECT 1 FROM passages WHERE ${within(corpora)} LIMIT 1`, ...corpora)).length > 0
    );
  }

  /** The best first, by BM25, and of equals the newest. */
  async matching(corpora: string[], question: string, limit: number): Promise<(Hit & { score: number })[]> {
    const query = matchAny(question);
    if (!query) return [];
    return this.db.read(
      `SELECT passages.*, score FROM (
         SELECT id, -bm25(passage_words, 2, 1) AS score
         FROM passage_words CROSS JOIN passages INDEXED BY passages_by_corpus ON id = passage_words.rowid
         WHERE passage_words MATCH ? AND ${within(corpora)} ORDER BY score DESC, id DESC LIMIT ?
       ) AS best JOIN passages USING (id) ORDER BY score DESC, id DESC`,
      ...[query, ...corpora, limit],
    );
  }

  /** The nearest first, of those that this model has embedded. */
  async nearest(corpora: string[], model: string, vector: readonly number[], limit: number): Promise<Hit[]> {
    const bytes = bytesOf(vector);
    return this.db.read(
      `SELECT passages.* FROM (
         SELECT id, vec_distance_cosine(vector, ?) AS distance FROM passages JOIN vectors ON passage = id
         WHERE ${within(corpora)} AND model = ? AND length(vector) = ? ORDER BY distance NULLS LAST, id DESC LIMIT ?
       ) AS best JOIN passages USING (id) WHERE distance <= ? ORDER BY distance, id DESC`,
      ...[bytes, ...corpora, model, bytes.length, limit, MAX_DISTANCE],
    );
  }

  /** Those that this model has not embedded, the newest first. */
  unembedded(corpora: string[], model: string, limit: number): Promise<Hit[]> {
    return this.db.read(
      `SELECT * FROM passages WHERE id IN (
         SELECT id FROM passages WHERE ${within(corpora)}
         AND NOT EXISTS (SELECT 1 FROM vectors WHERE passage = id AND model = ?) ORDER BY id DESC LIMIT ?
       ) ORDER BY id DESC`,
      ...[...corpora, model, limit],
    );
  }

  /** For each owner, how many passages it has, and how many of them this model has embedded. */
  counts(corpus: string, model: string): Promise<{ owner: string; passages: number; embedded: number }[]> {
    return this.db.read(
      `SELECT owner, COUNT(*) AS passages, COUNT(passage) AS embedded
       FROM passages LEFT JOIN vectors ON passage = id AND model = ? WHERE corpus = ? GROUP BY owner`,
      ...[model, corpus],
    );
  }
}

function within(corpora: string[]): string {
  return `corpus IN (${corpora.map(() => "?").join(", ")})`;
}

function bytesOf(vector: readonly number[]): Uint8Array {
  return Buffer.from(Float32Array.from(vector).buffer);
}
