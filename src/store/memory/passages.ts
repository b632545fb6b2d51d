/** The single index of all searchable text. A search sees only the corpora that it names. */

import type { Database, Statement } from "../database.js";
import { normalizeForIndex, phrasesOf } from "./words.js";

export interface Passage {
  /** The passage's first line in its file, or the number of its turn, counted from 1. */
  line: number;
  /** The headings above the passage, outermost first. */
  heading: string;
  text: string;
}

export interface PassageHit extends Passage {
  id: number;
  corpus: string;
  owner: string;
}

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
  return [
    dropPassages(corpus, owner),
    ...passages.flatMap(({ line, heading, text }): Statement[] => [
      [
        "INSERT INTO passages (corpus, owner, line, heading, text) VALUES (?, ?, ?, ?, ?)",
        corpus,
        owner,
        line,
        heading,
        text,
      ],
      search.index(normalizeForIndex(`${title} ${heading}`), normalizeForIndex(text)),
    ]),
  ];
}

/** Deletes a model's vectors if their size differs from this one's: another model of that name made them. */
export function dropOutdatedVectors(model: string, { length }: readonly number[]): Statement {
  return [
    "DELETE FROM vectors WHERE model = ? AND (SELECT size FROM vectors WHERE model = ? LIMIT 1) <> ?",
    model,
    model,
    length,
  ];
}

export function putVector(passage: number, model: string, vector: readonly number[]): Statement {
  const sql =
    "INSERT INTO vectors (passage, model, size, vector) SELECT id, ?, ?, ? FROM passages WHERE id = ? ON CONFLICT DO NOTHING";
  return [sql, model, vector.length, Float32Array.from(vector), passage];
}

export class Passages {
  constructor(
    private readonly db: Database,
    /** False for an in-memory index, whose embeddings would be paid for again in every process. */
    readonly keepsVectors = true,
  ) {}

  async has(corpora: string[]): Promise<boolean> {
    return (
      (await this.db.read(`SELECT 1 FROM passages WHERE ${within(corpora)} LIMIT 1`, ...corpora)).length > 0
    );
  }

  /** Full-text search. Returns the best match first, and the newest among ties. Rare words weigh more. */
  async matching(
    corpora: string[],
    question: string,
    limit: number,
  ): Promise<(PassageHit & { score: number })[]> {
    const phrases = phrasesOf(question);
    if (phrases.length === 0) return [];
    const [scores, ...params] = this.db.search.scores(phrases, [within(corpora), ...corpora]);
    return this.db.read(
      `SELECT passages.*, score FROM (${scores} ORDER BY score DESC, id DESC LIMIT ?) AS best
       JOIN passages USING (id) ORDER BY score DESC, id DESC`,
      ...[...params, limit],
    );
  }

  /** Vector search among the passages that this model has embedded. Returns the nearest first. */
  async nearest(
    corpora: string[],
    model: string,
    vector: readonly number[],
    limit: number,
  ): Promise<PassageHit[]> {
    return this.db.read(
      `SELECT passages.* FROM (
         SELECT id, ${await this.db.search.distance()} AS distance FROM passages JOIN vectors ON passage = id
         WHERE ${within(corpora)} AND model = ? AND size = ? ORDER BY distance NULLS LAST, id DESC LIMIT ?
       ) AS best JOIN passages USING (id) WHERE distance <= ? ORDER BY distance, id DESC`,
      ...[Float32Array.from(vector), ...corpora, model, vector.length, limit, MAX_DISTANCE],
    );
  }

  /** The passages that this model has not embedded, newest first. */
  unembedded(corpora: string[], model: string, limit: number): Promise<PassageHit[]> {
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
