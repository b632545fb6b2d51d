import type { Database, SearchSql, Statement } from "../database.js";
import { sql } from "../sql.js";

/** Keeps only letters and digits, as SQLite does. Postgres would index a path, URL or decimal as one word. */
function wordsOnly(text: string): string {
  return text.replace(/[^\p{L}\p{N}\p{M}]+/gu, " ").trim();
}

export function insertPassageWords(passage: number | null, title: string, words: string): Statement {
  return sql`INSERT INTO passage_words (passage, words) VALUES (
    COALESCE(CAST(${passage} AS BIGINT), currval('passages_id_seq')),
    setweight(to_tsvector('stemmed', ${wordsOnly(title)}), 'B') || setweight(to_tsvector('stemmed', ${wordsOnly(words)}), 'C'))`;
}

const COSINE = `(SELECT 1 - SUM(a * b) / NULLIF(SQRT(SUM(a * a) * SUM(b * b)), 0)
  FROM unnest(CAST(vector AS FLOAT8[]), CAST(? AS FLOAT8[])) AS pairs (a, b))`;

/** Full-text search for words. Vector search uses pgvector if it is installed, and plain SQL otherwise. */
export function postgresSearch(db: Pick<Database, "read">): SearchSql {
  let distance: string | undefined;
  return {
    index: (title, words) => insertPassageWords(null, title, words),
    indexAgain: (passage, title, words) => [
      sql`DELETE FROM passage_words WHERE passage = ${passage}`,
      insertPassageWords(passage, title, words),
    ],
    secureDelete: (deletions) => deletions,
    // ts_rank ignores how rare a word is, so each phrase is weighted by its IDF, as in BM25.
    scores: (phrases, within) => sql`
      SELECT id, SUM(rank * LN(1 + (total - found + 0.5) / (found + 0.5))) AS score FROM (
        SELECT id, ts_rank(words, query, 1) AS rank, COUNT(*) OVER (PARTITION BY phrase) AS found
        FROM string_to_table(${[...new Set(phrases.map(wordsOnly))].join("|")}, '|') AS phrase,
          phraseto_tsquery('stemmed', phrase) AS query, passage_words, passages
        WHERE words @@ query AND id = passage AND ${within}
      ) AS matches, (SELECT COUNT(*) AS total FROM passages WHERE ${within}) AS sizes GROUP BY id`,
    async distance() {
      distance ??= (await pgvectorDistance(db)) ?? COSINE;
      return distance;
    },
  };
}

async function pgvectorDistance(db: Pick<Database, "read">): Promise<string | undefined> {
  const [found] = await db.read<{ schema: string }>(
    "SELECT CAST(CAST(extnamespace AS REGNAMESPACE) AS TEXT) AS schema FROM pg_extension WHERE extname = 'vector'",
  );
  if (!found) return undefined;
  const type = `${found.schema}.vector`;
  return `${found.schema}.cosine_distance(CAST(vector AS ${type}), CAST(CAST(? AS REAL[]) AS ${type}))`;
}
