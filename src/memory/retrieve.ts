import type { PassageHit, Passages, ScoredHit } from "../store/memory/passages.js";
import type { Ranker } from "./ranker.js";

/** The minimum number of candidates to request from each ranking. */
export const MIN_CANDIDATES = 20;
/** The same, where two rankings are fused. A passage that only one of them lists gets no points from the other. */
const MIN_FUSED_CANDIDATES = 50;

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
      const depth = vector ? Math.max(count, MIN_FUSED_CANDIDATES) : count;
      const needsCandidates = dropsWeakMatches || vector || ranker?.reranks;
      const matches = await passages.matching(corpora, query, needsCandidates ? depth : limit);
      const floor = dropsWeakMatches ? MIN_SCORE_RATIO * (matches[count - 1]?.score ?? 0) : 0;
      const byKeyword = matches.filter(({ score }, rank) => score >= floor || rank < 2);
      if (!vector) return byKeyword;
      const byMeaning = await passages.nearest(corpora, model, vector, depth);
      return fuse([byKeyword, byMeaning], depth).slice(0, count);
    }),
  );
  const candidates = found.flatMap((hits) => hits.slice(0, MIN_CANDIDATES));
  const scores = await ranker?.rerank(path, query, candidates);
  const scoreOf = ({ id }: PassageHit): number => scores?.[id] ?? -Number.MAX_VALUE;
  return found.map((hits) => hits.sort((a, b) => scoreOf(b) - scoreOf(a)).slice(0, limit));
}

/**
 * Orders passages by the sum of their scores. Each ranking is first scaled so that its best passage has 1, and a
 * passage that just missed its `depth` has 0. Unlike a fusion of ranks, this keeps the lead of a clear winner.
 */
function fuse(rankings: ScoredHit[][], depth: number): ScoredHit[] {
  const fused = new Map<number, ScoredHit>();
  for (const ranking of rankings) {
    const lowest = ranking[depth - 1]?.score ?? 0;
    const range = (ranking[0]?.score ?? 0) - lowest || 1;
    for (const hit of ranking)
      fused.set(hit.id, { ...hit, score: (fused.get(hit.id)?.score ?? 0) + (hit.score - lowest) / range });
  }
  return [...fused.values()].sort((a, b) => b.score - a.score);
}
