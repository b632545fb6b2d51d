import type { Database, Fragment } from "./database.js";
import { allOf, fragment, sql } from "./sql.js";

const LIMITS = {
  requestsPerMinute: { aggregate: "COUNT(*)", isPerThread: false },
  tokensPerMinute: { aggregate: "COALESCE(SUM(input_tokens + output_tokens), 0)", isPerThread: false },
  threadRequestsPerMinute: { aggregate: "COUNT(*)", isPerThread: true },
  threadTokensPerMinute: { aggregate: "COALESCE(SUM(input_tokens + output_tokens), 0)", isPerThread: true },
};

export type RateName = keyof typeof LIMITS;
export type RateLimits = Partial<Record<RateName, number>>;

export const RATE_LIMIT_NAMES = Object.keys(LIMITS) as RateName[];

/** How far ahead a request's time may be, as from another machine's clock, before it is assumed to be wrong. */
const MAX_AHEAD_MS = 2000;

const RECENT = "at > ? AND provider <> 'offline' AND batched = 0";

/** Per-minute rate limits. Requests are counted in the ledger, so the limits hold across processes. */
export class RateLimiter {
  constructor(
    private readonly db: Database,
    private readonly rates: RateLimits,
    private readonly thread: string,
  ) {}

  /** An SQL condition that the limits allow this request. One larger than a limit needs an idle minute. */
  capacityCondition(tokens: number, names = RATE_LIMIT_NAMES): Fragment {
    const conditions = names.flatMap((name) => {
      const limit = this.rates[name];
      if (limit === undefined) return [];
      return [sql`(${this.#count(name)}) <= ${Math.max(0, limit - (/tokens/i.test(name) ? tokens : 1))}`];
    });
    return allOf(...conditions);
  }

  /** Describes a limit that blocks a request of this size now, or returns undefined. */
  async blockingLimit(tokens: number): Promise<string | undefined> {
    await followClockBack(this.db);
    for (const name of RATE_LIMIT_NAMES.filter((known) => this.rates[known] !== undefined)) {
      const rows = await this.db.read(...sql`SELECT 1 WHERE ${this.capacityCondition(tokens, [name])}`);
      if (rows.length === 0) return `${name} (${this.rates[name]})`;
    }
    return undefined;
  }

  async used(name: RateName): Promise<number> {
    await followClockBack(this.db);
    const [row] = await this.db.read<{ used: number }>(...sql`SELECT (${this.#count(name)}) AS used`);
    return row?.used ?? 0;
  }

  #count(name: RateName): Fragment {
    const { aggregate, isPerThread } = LIMITS[name];
    const all = fragment([`SELECT ${aggregate} FROM ledger WHERE ${RECENT}`, Date.now() - 60_000]);
    return isPerThread ? sql`${all} AND run IN (SELECT id FROM runs WHERE thread = ${this.thread})` : all;
  }
}

/**
 * After the clock has stepped back, moves the requests that are now in the future back too, so that the latest
 * is in the present. If they were only ignored, they would count again when the clock reached them.
 */
async function followClockBack(db: Database): Promise<void> {
  const [row] = await db.read<{ latest: number | null }>("SELECT MAX(at) AS latest FROM ledger");
  const [latest, now] = [row?.latest ?? 0, Date.now()];
  if (latest <= now + MAX_AHEAD_MS) return;
  // The last condition fails if another process has moved them already.
  const update = sql`UPDATE ledger SET at = at - ${latest - now}
    WHERE at > ${now} AND (SELECT MAX(at) FROM ledger) = ${latest}`;
  await db.write([update]);
}

export async function recentThreads(db: Database): Promise<string[]> {
  const query = `SELECT DISTINCT thread FROM runs WHERE id IN (SELECT run FROM ledger WHERE ${RECENT}) ORDER BY thread`;
  return (await db.read<{ thread: string }>(query, Date.now() - 60_000)).map(({ thread }) => thread);
}
