import type { PassageHit, Passages } from "../store/memory/passages.js";
import type { Ranker } from "./ranker.js";

/** The minimum number of candidates to request from each ranking. */
export const MIN_CANDIDATES = 20;
/** The usual constant of reciprocal rank fusion. It stops one top rank from outweighing agreement. */
const FUSION_OFFSET = 60;

/** A match must score this many times the last candidate's score to count as more than a common word. */
const MIN_SCORE_RATIO = 1.5;

export interface CorpusGroup {
  corpora: string[];
  /** If many passages match about equally well, keep only the best two keyword matches. */
  dropsWeakMatches?: boolean;
}

/** Passed to a search that may use the embedding and reranking models. */
export interface SearchContext {
  ranker: Ranker;
  /** The search's path in the run's journal. */
  path: string;
}

/**
 * Returns the most relevant passages for each group of corpora, best first. Makes at most one reranking
 * request and one embedding request, which also embeds a batch of passages that have no vector yet.
 */
export async function retrieve(
  passages: Passages,
  groups: CorpusGroup[],
  query: string,
  limit: number,
  searchContext?: SearchContext,
): Promise<PassageHit[][]> {
  const all = groups.flatMap(({ corpora }) => corpora);
  const count = Math.max(limit, MIN_CANDIDATES);
  const { ranker, path = "" } =
    query.trim() && searchContext && (await passages.has(all)) ? searchContext : {};
  await ranker?.warnOfUnusableModels();
  const vector = await ranker?.embedQuery(path, query, passages, all);
  const model = ranker?.model ?? "";

  const found = await Promise.all(
    groups.map(async ({ corpora, dropsWeakMatches }) => {
      const needsCandidates = dropsWeakMatches || vector || ranker?.reranks;
      const matches = await passages.matching(corpora, query, needsCandidates ? count : limit);
      const floor = dropsWeakMatches ? MIN_SCORE_RATIO * (matches[count - 1]?.score ?? 0) : 0;
      const byKeyword: PassageHit[] = matches.filter(({ score }, rank) => score >= floor || rank < 2);
      return vector
        ? fuse([byKeyword, await passages.nearest(corpora, model, vector, count)]).slice(0, count)
        : byKeyword;
    }),
  );
  const candidates = found.flatMap((hits) => hits.slice(0, MIN_CANDIDATES));
  const scores = await ranker?.rerank(path, query, candidates);
  const scoreOf = ({ id }: PassageHit): number => scores?.[id] ?? -Number.MAX_VALUE;
  return found.map((hits) => hits.sort((a, b) => scoreOf(b) - scoreOf(a)).slice(0, limit));
}

function fuse(rankings: PassageHit[][]): PassageHit[] {
  const fused = new Map<number, { hit: PassageHit; score: number }>();
  for (const ranking of rankings) {
    for (const [rank, hit] of ranking.entries())
      fused.set(hit.id, { hit, score: (fused.get(hit.id)?.score ?? 0) + 1 / (FUSION_OFFSET + rank) });
  }
  return [...fused.values()].sort((a, b) => b.score - a.score).map(({ hit }) => hit);
}
