import type { SearchSql, Statement } from "../database.js";

export const TOKENIZER = "tokenize = 'porter unicode61 remove_diacritics 2'";

/** A query for any of these. Each is quoted, so that none is FTS5 syntax. */
export function matchAny(phrases: string[]): string {
  return phrases.map((phrase) => `"${phrase}"`).join(" OR ");
}

/** FTS5 for words, and sqlite-vec for vectors. */
export function sqliteSearch(loadVectors: () => Promise<void>): SearchSql {
  let loaded: Promise<void> | undefined;
  const secure = (flag: number): Statement => [
    `INSERT INTO passage_words (passage_words, rank) VALUES ('secure-delete', ${flag})`,
  ];
  return {
    index: (title, words) => [
      "INSERT INTO passage_words (rowid, title, words) VALUES (last_insert_rowid(), ?, ?)",
      title,
      words,
    ],
    // FTS5 otherwise only marks words as deleted. This is too slow for a whole folder of documents.
    erasing: (deletions) => [secure(1), ...deletions, secure(0)],
    scores: (phrases, [within, ...params]) => [
      `SELECT id, -bm25(passage_words, 2, 1) AS score FROM passage_words
       CROSS JOIN passages INDEXED BY passages_by_corpus ON id = passage_words.rowid
       WHERE passage_words MATCH ? AND ${within}`,
      matchAny(phrases),
      ...params,
    ],
    async distance() {
      await (loaded ??= loadVectors());
      return "vec_distance_cosine(vector, ?)";
    },
  };
}
