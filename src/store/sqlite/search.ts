import type { SearchSql, Statement } from "../database.js";
import { sql } from "../sql.js";

export const TOKENIZER = "tokenize = 'porter unicode61 remove_diacritics 2'";

/** An FTS5 query that matches any of the phrases. Each is quoted, so that none is read as FTS5 syntax. */
export function matchAny(phrases: string[]): string {
  return phrases.map((phrase) => `"${phrase}"`).join(" OR ");
}

export function sqliteSearch(loadVectors: () => Promise<void>): SearchSql {
  let loaded: Promise<void> | undefined;
  const secure = (flag: number): Statement => [
    `INSERT INTO passage_words (passage_words, rank) VALUES ('secure-delete', ${flag})`,
  ];
  return {
    index: (title, words) =>
      sql`INSERT INTO passage_words (rowid, title, words) VALUES (last_insert_rowid(), ${title}, ${words})`,
    indexAgain: (passage, title, words) => [
      sql`UPDATE passage_words SET title = ${title}, words = ${words} WHERE rowid = ${passage}`,
    ],
    // By default FTS5 only marks words as deleted. Secure deletion is too slow for a folder of documents.
    secureDelete: (deletions) => [secure(1), ...deletions, secure(0)],
    scores: (phrases, within) => sql`SELECT id, -bm25(passage_words, 2, 1) AS score FROM passage_words
      CROSS JOIN passages INDEXED BY passages_by_corpus ON id = passage_words.rowid
      WHERE passage_words MATCH ${matchAny(phrases)} AND ${within}`,
    async distance() {
      await (loaded ??= loadVectors());
      return "vec_distance_cosine(vector, ?)";
    },
  };
}
