import { setTimeout as sleep } from "node:timers/promises";
import { dayOf } from "../../spec/account.js";
import { type Caps, NO_SPEND, SPEND_CAPS, type Spend } from "../../spec/caps.js";
import { AwfError } from "../../spec/errors.js";
import type { Tokens, Usage } from "../../spec/run/result.js";
import { type AccountState, Accounts, accountHasRoom, changeAccounts } from "../accounts.js";
import { type Database, type Fragment, type Lease, pollMs, type Statement } from "../database.js";
import type { RateLimiter } from "../rate-limits.js";
import { allOf, paramList, sql } from "../sql.js";
import {
  accountError,
  capError,
  costOf,
  largestFitting,
  limitPassed,
  type Price,
  sumOf,
} from "./spending.js";
import { usageOf } from "./usage.js";

/** How much of each cap must be kept for later steps, given the number of requests in flight. */
export type HoldBack = (inFlight: number) => Spend;

export interface LedgerRequest {
  path: string;
  agent: string;
  provider: string;
  model: string;
  price: Price;
  /** An upper bound on the prompt. */
  inputTokens: number;
  /** The preferred output limit, and the lowest limit with which the request is still worth sending. */
  outputTokens: { most: number; least: number };
  holdBack?: HoldBack;
  rateLimiter?: RateLimiter;
  /** Set for a request that goes in a batch. It returns the statement that stores the request with its reservation. */
  storeForBatch?: (reservation: Reservation) => Statement;
}

export interface Reservation {
  seq: number;
  outputLimit: number;
  /** What made the output limit lower than the preferred one, if anything did. */
  loweredBy?: "cap" | "account";
  held: Spend;
}

/** A request must wait: for a request in flight to end if `requestEnded` is set, and otherwise for a rate limit. */
export interface Blocked {
  isBlocked: true;
  requestEnded?: Promise<void>;
}

/**
 * How a request ended. An `unbilled` one was refused by the endpoint, or never reached it.
 * A `lost` one may have been billed, so it stays charged in full, like a request in flight during a crash.
 */
export type Settlement =
  ({ state: "settled" | "estimated"; usd: number | null } & Tokens) | { state: "unbilled" | "lost" };

/** Stops a step until its request has been through a batch. A large map throws it for every item, so it is made once. */
export const WAITS_FOR_BATCH = new AwfError("batch", "It waits for a batch.");

/** The run that makes the requests. Requests outside any run have a name as `run`, and no lease. */
interface Owner {
  run: string;
  lease?: Lease;
  /** The account that is charged besides the run's caps. */
  account?: string;
}

const RESERVE = `INSERT INTO ledger
  (run, seq, path, agent, provider, model, input_tokens, output_tokens, usd, at, day, account, account_day, batched, state)
  SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'reserved'`;
const SETTLE = `UPDATE ledger SET state = ?, input_tokens = ?, output_tokens = ?, cache_read_tokens = ?, cache_write_tokens = ?,
  reasoning_tokens = ?, usd = ?, ms = ? - at WHERE run = ? AND seq = ?`;
const MARK_LOST = "UPDATE ledger SET state = 'lost', ms = ? - at WHERE run = ? AND seq = ?";
const CHARGED = `SELECT COUNT(*) AS "maxCalls", COALESCE(MAX(seq) + 1, 0) AS next,
  COALESCE(SUM(input_tokens + output_tokens) FILTER (WHERE state <> 'released'), 0) AS "maxTokens",
  COALESCE(SUM(usd) FILTER (WHERE state <> 'released'), 0) AS "maxUsd" FROM ledger WHERE run = ?`;

/**
 * Enforces a run's caps and its account. A request's worst-case cost is stored before it is sent, and its real cost
 * afterwards. A run has only one writer, so its totals in memory always match the stored ones. An account has many,
 * so the database checks its limits in the commit that stores the reservation.
 */
export class Ledger {
  #inFlight = 0;
  /** The requests that this process has reserved for the next batch. */
  #batched = 0;
  #waiting: (() => void)[] = [];
  #account: AccountState | undefined;
  /** The last refusal. A long map sends many similar requests, and pricing each one would take seconds. */
  #refused: { request: LedgerRequest; error: AwfError } | undefined;

  private constructor(
    private readonly db: Database,
    private readonly owner: Owner,
    readonly caps: Caps,
    /** The spending that replies have confirmed. */
    readonly usage: Usage,
    /** What counts against the caps: `usage`, plus the reservations of open and lost requests. */
    private charged: Spend,
    private nextSeq: number,
  ) {}

  static async open(db: Database, owner: Owner, caps: Caps): Promise<Ledger> {
    const [row] = await db.read<Spend & { next: number }>(CHARGED, owner.run);
    const { next, ...charged } = row as Spend & { next: number };
    return new Ledger(db, owner, caps, await usageOf(db, owner.run), charged, next);
  }

  /** How many more requests the cap and the account allow, as of the last one. */
  get callsLeft(): number {
    const underCap = (this.caps.maxCalls ?? Infinity) - this.charged.maxCalls;
    return Math.min(underCap, this.#account?.left.maxCalls ?? Infinity);
  }

  /**
   * A request that does not fit waits for those in flight, which usually cost less than they reserved. If none is
   * in flight, its output limit is lowered to fit, or else it fails with `cap` or `account`. If requests are reserved
   * for a batch, it waits for the round after theirs.
   */
  async reserve(request: LedgerRequest, signal: AbortSignal): Promise<Reservation | Blocked> {
    const { most, least } = request.outputTokens;
    signal.throwIfAborted();
    if (this.#inFlight === 0) this.#repeatRefusal(request);
    const account = this.owner.account === undefined ? undefined : await this.#readAccount(request);

    if (this.#inFlight > 0 && this.#capPassed(request, most))
      return { isBlocked: true, requestEnded: new Promise((wake) => this.#waiting.push(wake)) };
    if (this.#batched > 0 && !this.#hasRoomFor(request, account)) throw WAITS_FOR_BATCH;
    const cap = this.#capPassed(request, least);
    if (cap) this.#refuse(request, this.#capError(cap, request));
    const underCap = largestFitting(least, most, (limit) => !this.#capPassed(request, limit));
    const outputLimit = account ? this.#fitAccount(account, request, underCap) : underCap;
    if (outputLimit === undefined) return { isBlocked: true, requestEnded: sleep(pollMs(this.db)) };

    const loweredBy = outputLimit < underCap ? "account" : underCap < most ? "cap" : undefined;
    const reservation = {
      seq: this.nextSeq++,
      outputLimit,
      loweredBy,
      held: costOf(request, outputLimit),
    } as const;
    this.charged = sumOf(this.charged, reservation.held);
    this.#inFlight++;
    let isAdmitted = false;
    try {
      isAdmitted = await this.#insert(request, reservation);
    } finally {
      if (isAdmitted) this.usage.attempts++;
      else this.charged = sumOf(this.charged, reservation.held, -1);
      if (isAdmitted && request.storeForBatch) this.#batched++;
      if (!isAdmitted || request.storeForBatch) this.#endRequest();
    }
    return isAdmitted ? reservation : { isBlocked: true };
  }

  /** Records how a request ended, in one commit with `more`. Later price changes do not alter its cost. */
  async settle({ seq, held }: Reservation, settlement: Settlement, more: Statement[]): Promise<void> {
    const { run, lease, account } = this.owner;
    let updates = [settleStatement(run, seq, settlement)];
    if (settlement.state !== "lost") {
      const isAnswered = "inputTokens" in settlement;
      const { inputTokens = 0, outputTokens = 0, usd = 0 } = isAnswered ? settlement : {};
      const cost = { maxCalls: 1, maxTokens: inputTokens + outputTokens, maxUsd: usd ?? 0 };
      this.charged = sumOf(sumOf(this.charged, held, -1), cost);
      this.usage.calls += Number(isAnswered);
      this.usage.inputTokens += inputTokens;
      this.usage.outputTokens += outputTokens;
      this.usage.usd = usd === null || this.usage.usd === null ? null : this.usage.usd + usd;
    }
    if (account !== undefined) {
      const row = rowOf(run, seq);
      updates = [changeAccounts("refund", row), ...updates, changeAccounts("charge", row)];
    }
    try {
      await this.db.write([...updates, ...more], { lease, exclusive: account !== undefined });
    } finally {
      this.#endRequest();
    }
  }

  /** Stores a reservation, unless a rate limit or the account has no room for it by then. */
  async #insert(request: LedgerRequest, reservation: Reservation): Promise<boolean> {
    const { path, agent, provider, model, price, inputTokens, rateLimiter, storeForBatch } = request;
    const { seq, outputLimit, held } = reservation;
    const { run, lease, account } = this.owner;
    const now = Date.now();
    const row = [
      run,
      seq,
      path,
      agent,
      provider,
      model,
      inputTokens,
      outputLimit,
      price(inputTokens, outputLimit),
    ];
    const values = [
      ...row,
      now,
      localDate(now),
      account ?? null,
      account === undefined ? null : dayOf(now),
      storeForBatch ? 1 : 0,
    ];
    const [hasRoom, ...params] = allOf(
      rateLimiter?.capacityCondition(held.maxTokens) ?? ["TRUE"],
      account === undefined ? ["TRUE"] : accountHasRoom(account, held, now),
    );
    // Only a rate limit or an account gives the condition parameters. Other runs share those, so they take turns.
    const exclusive = params.length > 0;
    const statements: Statement[] = [
      [exclusive ? `${RESERVE} WHERE ${hasRoom}` : RESERVE, ...values, ...params],
    ];
    if (account !== undefined) statements.push(changeAccounts("reserve", rowOf(run, seq)));
    if (storeForBatch) statements.push(storeForBatch(reservation));
    return (await this.db.write(statements, { lease, exclusive })) > 0;
  }

  /** It is read for every request, so a change to its limits holds for runs that have begun. */
  async #readAccount({ price, model }: LedgerRequest): Promise<AccountState> {
    const { account: name = "" } = this.owner;
    const account = await new Accounts(this.db).find(name);
    if (!account) throw new AwfError("account", `The account "${name}" has been deleted.`);
    if (account.limits.maxUsd !== undefined && price(1, 1) === null)
      throw new AwfError(
        "account",
        `The account "${name}" limits dollars, and the model "${model}" has no price.`,
      );
    this.#account = account;
    return account;
  }

  /** The output limit that the account has room for, or `undefined` if requests in flight may yet make room. */
  #fitAccount(account: AccountState, request: LedgerRequest, most: number): number | undefined {
    const { limits, spent, inFlight } = account;
    const fits = (limit: number): boolean => !limitPassed(limits, spent, costOf(request, limit));
    if (fits(most)) return most;
    const { least } = request.outputTokens;
    const lowestCost = costOf(request, least);
    const passed = limitPassed(limits, sumOf(spent, inFlight, -1), lowestCost);
    if (passed) this.#refuse(request, accountError(account, passed, lowestCost));
    return inFlight.maxTokens > 0 ? undefined : largestFitting(least, most, fits);
  }

  #hasRoomFor(request: LedgerRequest, account: AccountState | undefined): boolean {
    const { most } = request.outputTokens;
    if (this.#capPassed(request, most)) return false;
    return !account || !limitPassed(account.limits, account.spent, costOf(request, most));
  }

  #refuse(request: LedgerRequest, error: AwfError): never {
    this.#refused = { request, error };
    throw error;
  }

  #repeatRefusal({ price, holdBack, inputTokens, outputTokens }: LedgerRequest): void {
    const { request: last, error } = this.#refused ?? {};
    const isAlike = last?.price === price && last.holdBack === holdBack;
    if (isAlike && last.inputTokens <= inputTokens && last.outputTokens.least <= outputTokens.least)
      throw error;
  }

  #endRequest(): void {
    this.#inFlight--;
    for (const wake of this.#waiting.splice(0)) wake();
  }

  #capPassed(request: LedgerRequest, outputTokens: number): keyof Spend | undefined {
    if (SPEND_CAPS.every((cap) => this.caps[cap] === undefined)) return undefined;
    return limitPassed(
      this.caps,
      this.charged,
      costOf(request, outputTokens),
      request.holdBack?.(this.#inFlight + this.#batched),
    );
  }

  #capError(cap: keyof Spend, request: LedgerRequest): AwfError {
    const { attempts, inputTokens, outputTokens, usd } = this.usage;
    const confirmed = { maxCalls: attempts, maxTokens: inputTokens + outputTokens, maxUsd: usd ?? 0 };
    return capError(cap, {
      limit: this.caps[cap] ?? 0,
      spent: this.charged[cap],
      lost: this.charged[cap] - confirmed[cap],
      later: (request.holdBack?.(0) ?? NO_SPEND)[cap],
      next: costOf(request, request.outputTokens.least)[cap],
    });
  }
}

/**
 * Stops charging a run and its accounts for the requests that got no reply. Their rows keep the amounts and say when
 * that was done, and they still count as calls. The write must hold the run's lease, and be exclusive. It ends that
 * lease, since an owner that was only frozen would otherwise refund the same requests again.
 */
export function releaseHeld(run: string): Statement[] {
  const held = sql`run = ${run} AND (state = 'lost' OR (state = 'reserved' AND batched = 0))`;
  return [
    changeAccounts("refund", held),
    sql`UPDATE ledger SET state = 'released', released_at = ${Date.now()} WHERE ${held}`,
    sql`UPDATE runs SET fence = fence + 1 WHERE id = ${run}`,
  ];
}

function settleStatement(run: string, seq: number, settlement: Settlement): Statement {
  const end = [Date.now(), run, seq];
  if (settlement.state === "lost") return [MARK_LOST, ...end];
  const { usd = 0, ...counts }: Partial<Tokens> & { usd?: number | null } =
    "usd" in settlement ? settlement : {};
  const {
    inputTokens = 0,
    outputTokens = 0,
    cacheReadTokens = 0,
    cacheWriteTokens = 0,
    reasoningTokens = 0,
  } = counts;
  return [
    SETTLE,
    settlement.state,
    inputTokens,
    outputTokens,
    cacheReadTokens,
    cacheWriteTokens,
    reasoningTokens,
    usd,
    ...end,
  ];
}

/** Settles requests of a batch, which an earlier process may have reserved. The write must be exclusive. */
export function settleBatched(run: string, settlements: Map<number, Settlement>): Statement[] {
  const rows = sql`run = ${run} AND seq IN (${paramList([...settlements.keys()])})`;
  const updates = Array.from(settlements, ([seq, settlement]) => settleStatement(run, seq, settlement));
  return [changeAccounts("refund", rows), ...updates, changeAccounts("charge", rows)];
}

function rowOf(run: string, seq: number): Fragment {
  return sql`run = ${run} AND seq = ${seq}`;
}

/** As YYYY-MM-DD. */
function localDate(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
