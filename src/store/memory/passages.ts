import type { Fragment } from "../database.js";
import { fragment } from "../sql.js";

/** The single index of all searchable text. A search sees only the corpora that it names. */

import { parse } from "node:path";
import type { Database, Statement } from "../database.js";
import { paramList, sql } from "../sql.js";
import { hasNewlySplitScript, normalizeForIndex, phrasesOf } from "./words.js";

export interface Passage {
  /** The passage's first line in its file, or the number of its turn, counted from 1. */
  line: number;
  /** Where a person finds it in a document that has no lines, such as `page 3`. */
  place?: string;
  /** The headings above the passage, outermost first. */
  heading: string;
  text: string;
}

export interface PassageHit extends Omit<Passage, "place"> {
  place?: string | null;
  id: number;
  corpus: string;
  owner: string;
}

export type ScoredHit = PassageHit & { score: number };

export const CORPUS = {
  documents: "documents",
  turns: (thread: string): string => `turns:${thread}`,
  facts: (namespace: string): string => `facts:${namespace}`,
  /** Facts with importance 0, which only an explicit search finds. */
  notes: (namespace: string): string => `notes:${namespace}`,
};

/** Texts whose cosine distance is greater than this are unrelated. */
const MAX_DISTANCE = 0.8;

/** Splits unstructured text into passages, at word boundaries where possible. */
export function splitIntoPassages(text: string, line: number): Passage[] {
  const pieces = text.match(/\S.{0,399}(?!\S)|\S.{0,399}/gsu) ?? [];
  return pieces.map((piece) => ({ line, heading: "", text: piece.trimEnd() }));
}

export function dropPassages(corpus: string, owner: string): Statement {
  return ["DELETE FROM passages WHERE corpus = ? AND owner = ?", corpus, owner];
}

/** Replaces an owner's passages. The title weighs more than the text, as do headings. */
export function putPassages(
  { search }: Database,
  corpus: string,
  owner: string,
  passages: Passage[],
  title = "",
): Statement[] {
  const inserts = passages.flatMap(({ line, place = null, heading, text }) => [
    sql`INSERT INTO passages (corpus, owner, line, place, heading, text)
      VALUES (${corpus}, ${owner}, ${line}, ${place}, ${heading}, ${text})`,
    search.index(normalizeForIndex(`${title} ${heading}`), normalizeForIndex(text)),
  ]);
  return [dropPassages(corpus, owner), ...inserts];
}

/** Deletes a model's vectors if their size differs from this one's: another model of that name made them. */
export function dropOutdatedVectors(model: string, { length }: readonly number[]): Statement {
  return sql`DELETE FROM vectors WHERE model = ${model}
    AND (SELECT size FROM vectors WHERE model = ${model} LIMIT 1) <> ${length}`;
}

export function putVector(passage: number, model: string, vector: ArrayLike<number>): Statement {
  return sql`INSERT INTO vectors (passage, model, size, vector)
    SELECT id, ${model}, ${vector.length}, ${Float32Array.from(vector)} FROM passages WHERE id = ${passage}
    ON CONFLICT DO NOTHING`;
}

export class Passages {
  constructor(
    private readonly db: Database,
    /** False for an in-memory index, whose embeddings would be paid for again in every process. */
    readonly keepsVectors = true,
  ) {}

  async has(corpora: string[]): Promise<boolean> {
    return (await this.db.read(...sql`SELECT 1 FROM passages WHERE ${within(corpora)} LIMIT 1`)).length > 0;
  }

  /** Full-text search. Returns the best match first, and the newest among ties. Rare words weigh more. */
  async matching(corpora: string[], question: string, limit: number): Promise<ScoredHit[]> {
    const phrases = phrasesOf(question);
    if (phrases.length === 0) return [];
    if (hasNewlySplitScript(question)) await this.#indexAgain();
    const scores = this.db.search.scores(phrases, within(corpora));
    const query = sql`SELECT passages.*, score FROM (${scores} ORDER BY score DESC, id DESC LIMIT ${limit}) AS best
      JOIN passages USING (id) ORDER BY score DESC, id DESC`;
    return this.db.read(...query);
  }

  /** Indexes the passages that the first release stored as long words, which a migration has listed. */
  async #indexAgain(): Promise<void> {
    const stale = await this.db.read<PassageHit>(
      "SELECT passages.* FROM stale_passages JOIN passages ON id = passage",
    );
    const statements = stale.flatMap(({ id, corpus, owner, heading, text }) => {
      const title = corpus === CORPUS.documents ? parse(owner).name : "";
      return [
        ...this.db.search.indexAgain(id, normalizeForIndex(`${title} ${heading}`), normalizeForIndex(text)),
        sql`DELETE FROM stale_passages WHERE passage = ${id}`,
      ];
    });
    if (statements.length > 0) await this.db.write(statements, { exclusive: true });
  }

  /** Vector search among the passages that this model has embedded. Returns the nearest first. */
  async nearest(
    corpora: string[],
    model: string,
    vector: ArrayLike<number>,
    limit: number,
  ): Promise<ScoredHit[]> {
    const distance = fragment([await this.db.search.distance(), Float32Array.from(vector)]);
    const best = sql`SELECT id, ${distance} AS distance FROM passages JOIN vectors ON passage = id
      WHERE ${within(corpora)} AND model = ${model} AND size = ${vector.length}
      ORDER BY distance NULLS LAST, id DESC LIMIT ${limit}`;
    const query = sql`SELECT passages.*, 1 - distance AS score FROM (${best}) AS best JOIN passages USING (id)
      WHERE distance <= ${MAX_DISTANCE} ORDER BY distance, id DESC`;
    return this.db.read(...query);
  }

  /** The passages that this model has not embedded, newest first. */
  unembedded(corpora: string[], model: string, limit: number): Promise<PassageHit[]> {
    const ids = sql`SELECT id FROM passages WHERE ${within(corpora)}
      AND NOT EXISTS (SELECT 1 FROM vectors WHERE passage = id AND model = ${model}) ORDER BY id DESC LIMIT ${limit}`;
    return this.db.read(...sql`SELECT * FROM passages WHERE id IN (${ids}) ORDER BY id DESC`);
  }

  async putVectors(model: string, vectors: [passage: number, vector: Float32Array][]): Promise<void> {
    await this.db.write(vectors.map(([passage, vector]) => putVector(passage, model, vector)));
  }

  /** For each owner, how many passages it has, and how many of them this model has embedded. */
  counts(corpus: string, model: string): Promise<{ owner: string; passages: number; embedded: number }[]> {
    const query = `SELECT owner, COUNT(*) AS passages, COUNT(passage) AS embedded
      FROM passages LEFT JOIN vectors ON passage = id AND model = ? WHERE corpus = ? GROUP BY owner`;
    return this.db.read(query, model, corpus);
  }
}

function within(corpora: string[]): Fragment {
  return sql`corpus IN (${paramList(corpora)})`;
}
