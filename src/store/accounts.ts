import { type Account, type Period, periodAt } from "../spec/account.js";
import { NO_SPEND, SPEND_CAPS, type Spend, UNIT_OF } from "../spec/caps.js";
import { AwfError, nearest } from "../spec/errors.js";
import type { Database, Fragment, Statement } from "./database.js";
import { fragment, sql } from "./sql.js";

/** An account as the ledger uses it, with each amount under the name of the limit that it counts against. */
export interface AccountState extends Omit<Account, "spent" | "held" | "left"> {
  spent: Spend;
  left: Partial<Spend>;
  /** What requests in flight have reserved. Most of that comes back when they end. */
  inFlight: Spend;
}

type Row = Record<keyof Spend, number | null> & {
  name: string;
  per: Period;
  calls: number;
  tokens: number;
  usd: number;
  openTokens: number;
  openUsd: number;
};

/** The accounts. A run's ledger charges them, in the same commits as the run's caps. */
export class Accounts {
  constructor(private readonly db: Database) {}

  /** Creates an account or replaces its limits. What it has spent stays. */
  async set(name: string, per: Period, { maxCalls, maxTokens, maxUsd }: Partial<Spend>): Promise<void> {
    await this.db.write([
      sql`INSERT INTO accounts (name, per, max_calls, max_tokens, max_usd)
        VALUES (${name}, ${per}, ${maxCalls ?? null}, ${maxTokens ?? null}, ${maxUsd ?? null})
        ON CONFLICT (name) DO UPDATE SET per = excluded.per, max_calls = excluded.max_calls,
          max_tokens = excluded.max_tokens, max_usd = excluded.max_usd`,
    ]);
  }

  /** Removes an account's limits. Its days stay, so that setting it again does not give it a fresh allowance. */
  async delete(name: string): Promise<void> {
    await this.db.write([sql`DELETE FROM accounts WHERE name = ${name}`]);
  }

  async names(): Promise<string[]> {
    return (await this.db.read<{ name: string }>("SELECT name FROM accounts")).map(({ name }) => name);
  }

  async list(): Promise<Account[]> {
    return Promise.all((await this.#select(sql`TRUE`)).map((account) => this.#withHeld(account)));
  }

  async find(name: string): Promise<AccountState | undefined> {
    return (await this.#select(sql`name = ${name}`))[0];
  }

  async show(name: string): Promise<Account> {
    return this.#withHeld(await this.get(name));
  }

  async get(name: string): Promise<AccountState> {
    const account = await this.find(name);
    if (account) return account;
    const meant = nearest(name, await this.names());
    const message = `There is no account "${name}".${meant ? ` Did you mean "${meant}"?` : ""}`;
    throw new AwfError("not_found", message, { remedy: { action: "accounts" } });
  }

  /** This reads the whole ledger, so it is not done for each request. */
  async #withHeld({ inFlight: _, ...account }: AccountState): Promise<Account> {
    const [held] = await this.db.read<Account["held"]>(
      ...sql`SELECT COALESCE(SUM(input_tokens + output_tokens), 0) AS tokens, COALESCE(SUM(usd), 0) AS usd
        FROM ledger WHERE account = ${account.name} AND state IN ('reserved', 'lost')
          AND account_day >= ${periodAt(account.per, Date.now()).firstDay}`,
    );
    const { spent, left } = account;
    return {
      ...account,
      spent: byUnit(spent) as Account["spent"],
      held: held as Account["held"],
      left: byUnit(left),
    };
  }

  /** One statement reads all of it, so that a request that ends meanwhile is counted either as spent or as in flight. */
  async #select(where: Fragment): Promise<AccountState[]> {
    const now = Date.now();
    const open = sql`FROM ledger WHERE account = totals.name AND state = 'reserved' AND batched = 0
      AND EXISTS (SELECT 1 FROM runs WHERE id = ledger.run AND status = 'running' AND lease_until > ${now})`;
    const rows = await this.db.read<Row>(
      ...sql`SELECT name, per, max_calls AS "maxCalls", max_tokens AS "maxTokens", max_usd AS "maxUsd", calls, tokens, usd,
          (SELECT COALESCE(SUM(input_tokens + output_tokens), 0) ${open}) AS "openTokens",
          (SELECT COALESCE(SUM(ledger.usd), 0) ${open}) AS "openUsd"
        FROM ${totals(where, now)} ORDER BY name`,
    );
    return rows.map((row) => toState(row, now));
  }
}

function byUnit(amounts: Partial<Spend>): Account["left"] {
  return Object.fromEntries(
    SPEND_CAPS.filter((cap) => cap in amounts).map((cap) => [UNIT_OF[cap], amounts[cap]]),
  );
}

/** A table of the accounts, with what each has spent in its current period. */
function totals(where: Fragment, now: number): Fragment {
  const [today, firstOfMonth] = [periodAt("day", now).firstDay, periodAt("month", now).firstDay];
  return sql`(SELECT name, per, max_calls, max_tokens, max_usd,
      COALESCE(SUM(calls), 0) AS calls, COALESCE(SUM(tokens), 0) AS tokens, COALESCE(SUM(usd), 0) AS usd
    FROM accounts LEFT JOIN account_days ON account = name
      AND day >= CASE per WHEN 'day' THEN ${today} WHEN 'month' THEN ${firstOfMonth} ELSE 0 END
    WHERE ${where} GROUP BY name) AS totals`;
}

/** An SQL condition that an account has room for a request. */
export function accountHasRoom(name: string, { maxTokens, maxUsd }: Spend, now: number): Fragment {
  return sql`EXISTS (SELECT 1 FROM ${totals(sql`name = ${name}`, now)} WHERE COALESCE(calls + 1 <= max_calls, TRUE)
    AND COALESCE(tokens + ${maxTokens} <= max_tokens, TRUE) AND COALESCE(usd + ${maxUsd} <= max_usd, TRUE))`;
}

/**
 * How rows of the ledger change their accounts. A request counts as a call from when it is reserved. Its tokens
 * and dollars are refunded before its row is changed, and charged again afterwards. One that was never sent is withdrawn.
 */
const CHANGES = {
  reserve: fragment(["COUNT(*), SUM(input_tokens + output_tokens), COALESCE(SUM(usd), 0)"]),
  charge: fragment(["0, SUM(input_tokens + output_tokens), COALESCE(SUM(usd), 0)"]),
  refund: fragment(["0, -SUM(input_tokens + output_tokens), -COALESCE(SUM(usd), 0)"]),
  withdraw: fragment(["-COUNT(*), -SUM(input_tokens + output_tokens), -COALESCE(SUM(usd), 0)"]),
};

/** The statement that applies these rows of the ledger to their accounts. Its write must be exclusive. */
export function changeAccounts(change: keyof typeof CHANGES, rows: Fragment): Statement {
  return sql`INSERT INTO account_days (account, day, calls, tokens, usd)
    SELECT account, account_day, ${CHANGES[change]} FROM ledger WHERE ${rows} AND account IS NOT NULL
    GROUP BY account, account_day
    ON CONFLICT (account, day) DO UPDATE SET calls = account_days.calls + excluded.calls,
      tokens = account_days.tokens + excluded.tokens, usd = account_days.usd + excluded.usd`;
}

function toState(row: Row, now: number): AccountState {
  const { name, per } = row;
  // Refunds leave rounding errors, which could take the dollars just below zero.
  const spent = { maxCalls: row.calls, maxTokens: row.tokens, maxUsd: Math.max(0, row.usd) };
  const [limits, left]: [Partial<Spend>, Partial<Spend>] = [{}, {}];
  for (const cap of SPEND_CAPS) {
    const limit = row[cap];
    if (limit !== null) [limits[cap], left[cap]] = [limit, Math.max(0, limit - spent[cap])];
  }
  const inFlight = { ...NO_SPEND, maxTokens: row.openTokens, maxUsd: row.openUsd };
  return { name, per, limits, spent, left, resetsAt: periodAt(per, now).resetsAt, inFlight };
}
