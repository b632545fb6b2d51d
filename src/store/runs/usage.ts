import { hashOf } from "../../files/hash.js";
import type { Held } from "../../spec/run/remedy.js";
import type { Usage } from "../../spec/run/result.js";
import type { Database, Statement } from "../database.js";
import { allOf, sql } from "../sql.js";

const ANSWERED = "state IN ('settled', 'estimated')";
const HELD = "state IN ('reserved', 'lost')";
const RELEASED = "state = 'released'";
const sum = (column: string, where = ANSWERED): string =>
  `COALESCE(SUM(${column}) FILTER (WHERE ${where}), 0)`;
const USAGE = `COUNT(*) FILTER (WHERE ${ANSWERED}) AS calls, COUNT(*) AS attempts,
  ${sum("input_tokens")} AS "inputTokens", ${sum("output_tokens")} AS "outputTokens",
  CASE WHEN COUNT(usd) = COUNT(*) THEN ${sum("usd")} END AS usd`;

export const GROUPINGS = ["run", "thread", "agent", "model", "day", "account", "namespace"] as const;

/** Usage in the same terms for every provider. The uncached and the two cache counts sum to `inputTokens`. */
export interface UsageRow extends Usage {
  /** The run, thread, agent, model, day, account or namespace. */
  name: string;
  uncachedTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  /** The part of `outputTokens` that was spent on reasoning. */
  reasoningTokens: number;
  /** The tokens of the longest prompt. */
  peakContext: number;
  /** Replies that came without a token count, for which awf recorded its own upper bound. */
  estimated: number;
  /** The dollars of those replies, which are a part of `usd`. */
  estimatedUsd: number;
  /** Replies of a model with no price, and the dollars of all the others. */
  unpriced: number;
  pricedUsd: number;
  /** What is charged against the caps for requests that got no reply but may have been billed. */
  heldTokens: number;
  heldUsd: number;
  /** What was held until a person released it. */
  releasedTokens: number;
  releasedUsd: number;
}

export async function usageOf(db: Database, run: string): Promise<Usage> {
  const [usage] = await db.read<Usage>(`SELECT ${USAGE} FROM ledger WHERE run = ?`, run);
  return usage as Usage;
}

export function usageBy(
  db: Database,
  by: (typeof GROUPINGS)[number],
  { run, thread, account, since }: { run?: string; thread?: string; account?: string; since?: string },
): Promise<UsageRow[]> {
  const [where, ...params] = allOf(
    ["run = ?", run],
    ["thread = ?", thread],
    ["account = ?", account],
    ["day >= ?", since],
  );
  return db.read(
    `SELECT COALESCE(${by}, '(none)') AS name, ${USAGE},
       ${sum("input_tokens - cache_read_tokens - cache_write_tokens")} AS "uncachedTokens",
       ${sum("cache_read_tokens")} AS "cacheReadTokens", ${sum("cache_write_tokens")} AS "cacheWriteTokens",
       ${sum("reasoning_tokens")} AS "reasoningTokens",
       COALESCE(MAX(input_tokens) FILTER (WHERE ${ANSWERED}), 0) AS "peakContext",
       COUNT(*) FILTER (WHERE state = 'estimated') AS estimated, ${sum("usd", "state = 'estimated'")} AS "estimatedUsd",
       COUNT(*) FILTER (WHERE ${ANSWERED} AND usd IS NULL) AS unpriced, ${sum("usd")} AS "pricedUsd",
       ${sum("input_tokens + output_tokens", HELD)} AS "heldTokens", ${sum("usd", HELD)} AS "heldUsd",
       ${sum("input_tokens + output_tokens", RELEASED)} AS "releasedTokens", ${sum("usd", RELEASED)} AS "releasedUsd"
     FROM ledger LEFT JOIN (SELECT id, thread, namespace FROM runs LEFT JOIN threads USING (thread)) AS owners
       ON owners.id = ledger.run
     WHERE ${where} GROUP BY ${by} ORDER BY MIN(at), MIN(seq)`,
    ...params,
  );
}

/** How many direct requests a run has paid for, and how long one took on average. */
export async function timingOf(db: Database, run: string): Promise<{ calls: number; meanMs: number }> {
  const query = `SELECT COUNT(*) AS calls, ${sum("ms")} AS ms FROM ledger WHERE run = ? AND ${ANSWERED} AND batched = 0`;
  const [{ calls, ms } = { calls: 0, ms: 0 }] = await db.read<{ calls: number; ms: number }>(query, run);
  return { calls, meanMs: ms / (calls || 1) };
}

/** What a run's caps count for requests that got no reply. */
export async function heldBy(db: Database, run: string): Promise<Held> {
  const query = `SELECT ${sum("input_tokens + output_tokens", HELD)} AS tokens, ${sum("usd", HELD)} AS usd
    FROM ledger WHERE run = ? AND (batched = 0 OR state = 'lost')`;
  return (await db.read<Held>(query, run))[0] as Held;
}

/** The providers that have answered a run's agents. */
export async function providersOf(db: Database, run: string): Promise<string[]> {
  const query = `SELECT DISTINCT provider FROM ledger WHERE run = ? AND ${ANSWERED}
    AND provider NOT IN ('embeddings', 'rerank')`;
  return (await db.read<{ provider: string }>(query, run)).map(({ provider }) => provider);
}

export async function countOpenRequests(db: Database, run: string): Promise<number> {
  const query = "SELECT COUNT(*) AS open FROM ledger WHERE run = ? AND state = 'reserved' AND batched = 0";
  return (await db.read<{ open: number }>(query, run))[0]?.open ?? 0;
}

export function putWarning(run: string, message: string): Statement {
  return sql`INSERT INTO warnings (run, hash, message, at)
    VALUES (${run}, ${hashOf(message)}, ${message}, ${Date.now()}) ON CONFLICT DO NOTHING`;
}

export async function warningsOf(db: Database, run: string): Promise<string[]> {
  const query = "SELECT message FROM warnings WHERE run = ? ORDER BY at, message";
  return (await db.read<{ message: string }>(query, run)).map(({ message }) => message);
}
