import type { Caps } from "../../spec/caps.js";
import { AwfError } from "../../spec/errors.js";
import type { Tokens, Usage } from "../../spec/run/result.js";
import { plural } from "../../spec/values.js";
import type { Database, Lease, Statement } from "../database.js";
import type { RateLimiter } from "../rate-limits.js";
import { usageOf } from "./usage.js";

/** An amount of each thing that a cap limits. */
export interface Spend {
  maxCalls: number;
  maxTokens: number;
  maxUsd: number;
}

/** An upper bound on the dollars that these tokens cost, or `null` if the model has no price. */
export type Price = (inputTokens: number, outputTokens: number) => number | null;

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
}

export interface Reservation {
  seq: number;
  outputLimit: number;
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

/** The run that makes the requests. Requests outside any run have a name as `run`, and no lease. */
interface Owner {
  run: string;
  lease?: Lease;
}

const RESERVE = `INSERT INTO ledger (run, seq, path, agent, provider, model, input_tokens, output_tokens, usd, at, day, state)
  SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'reserved'`;
const SETTLE = `UPDATE ledger SET state = ?, input_tokens = ?, output_tokens = ?, cache_read_tokens = ?, cache_write_tokens = ?,
  reasoning_tokens = ?, usd = ?, ms = ? - at WHERE run = ? AND seq = ?`;
const MARK_LOST = "UPDATE ledger SET state = 'lost', ms = ? - at WHERE run = ? AND seq = ?";

const NOTHING: Spend = { maxCalls: 0, maxTokens: 0, maxUsd: 0 };
const SPEND_CAPS = ["maxCalls", "maxTokens", "maxUsd"] as const;

/**
 * Enforces a run's caps. A request's worst-case cost is stored before it is sent, and its real cost afterwards.
 * A run has only one writer, so the totals in memory always match the stored ones.
 */
export class Ledger {
  #inFlight = 0;
  #waiting: (() => void)[] = [];
  /** The last refusal. A long map sends many similar requests, and pricing each one would take seconds. */
  #refused: { request: LedgerRequest; error: AwfError } | undefined;

  private constructor(
    private readonly db: Database,
    private readonly owner: Owner,
    readonly caps: Caps,
    /** The spending that replies have confirmed. */
    readonly usage: Usage,
    /** What counts against the caps: `usage`, plus the reservations of open and lost requests. */
    private readonly charged: Spend,
    private nextSeq: number,
  ) {}

  static async open(db: Database, owner: Owner, caps: Caps): Promise<Ledger> {
    const [row] = await db.read<Spend & { next: number }>(
      `SELECT COUNT(*) AS "maxCalls", COALESCE(SUM(input_tokens + output_tokens), 0) AS "maxTokens",
         COALESCE(SUM(usd), 0) AS "maxUsd", COALESCE(MAX(seq) + 1, 0) AS next FROM ledger WHERE run = ?`,
      owner.run,
    );
    const { next, ...charged } = row as Spend & { next: number };
    return new Ledger(db, owner, caps, await usageOf(db, owner.run), charged, next);
  }

  /**
   * A request that does not fit the caps waits for those in flight, which usually cost less than they reserved.
   * If none is in flight, its output limit is lowered to fit, or else it fails with `cap`.
   * The rate limits are checked in the commit that stores the reservation.
   */
  async reserve(request: LedgerRequest, signal: AbortSignal): Promise<Reservation | Blocked> {
    const { most, least } = request.outputTokens;
    signal.throwIfAborted();
    if (this.#inFlight > 0 && this.#exceeded(request, most))
      return { isBlocked: true, requestEnded: new Promise((wake) => this.#waiting.push(wake)) };
    this.#refuseIfOver(request);
    const outputLimit = largestFitting(least, most, (limit) => !this.#exceeded(request, limit));

    const { path, agent, provider, model, price, inputTokens, rateLimiter } = request;
    const usd = price(inputTokens, outputLimit);
    const held = { maxCalls: 1, maxTokens: inputTokens + outputLimit, maxUsd: usd ?? 0 };
    const seq = this.nextSeq++;
    this.#charge(held, 1);
    this.#inFlight++;
    const [hasRoom, ...limits] = rateLimiter?.capacityCondition(held.maxTokens) ?? ["TRUE"];
    const isRateLimited = limits.length > 0;
    const row = [
      this.owner.run,
      seq,
      path,
      agent,
      provider,
      model,
      inputTokens,
      outputLimit,
      usd,
      Date.now(),
      today(),
    ];
    const insert: Statement = [isRateLimited ? `${RESERVE} WHERE ${hasRoom}` : RESERVE, ...row, ...limits];

    let isAdmitted = false;
    try {
      isAdmitted = (await this.db.write([insert], { ...this.owner, exclusive: isRateLimited })) > 0;
    } finally {
      if (isAdmitted) this.usage.attempts++;
      else this.#charge(held, -1);
      if (!isAdmitted) this.#endRequest();
    }
    return isAdmitted ? { seq, outputLimit, held } : { isBlocked: true };
  }

  /** Records how a request ended, in one commit with `more`. Later price changes do not alter its cost. */
  async settle({ seq, held }: Reservation, settlement: Settlement, more: Statement[]): Promise<void> {
    const end = [Date.now(), this.owner.run, seq];
    let update: Statement = [MARK_LOST, ...end];
    if (settlement.state !== "lost") {
      const isAnswered = "inputTokens" in settlement;
      const { inputTokens = 0, outputTokens = 0, usd = 0, ...parts } = isAnswered ? settlement : {};
      const { cacheReadTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 }: Partial<Tokens> = parts;
      this.#charge(held, -1);
      this.#charge({ maxCalls: 1, maxTokens: inputTokens + outputTokens, maxUsd: usd ?? 0 }, 1);
      this.usage.calls += Number(isAnswered);
      this.usage.inputTokens += inputTokens;
      this.usage.outputTokens += outputTokens;
      this.usage.usd = usd === null || this.usage.usd === null ? null : this.usage.usd + usd;
      const tokens = [inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens];
      update = [SETTLE, settlement.state, ...tokens, usd, ...end];
    }
    try {
      await this.db.write([update, ...more], this.owner);
    } finally {
      this.#endRequest();
    }
  }

  #refuseIfOver(request: LedgerRequest): void {
    const { price, holdBack, inputTokens, outputTokens } = request;
    const { request: last, error } = this.#refused ?? {};
    const isAlike = last?.price === price && last.holdBack === holdBack;
    if (isAlike && last.inputTokens <= inputTokens && last.outputTokens.least <= outputTokens.least)
      throw error;
    const cap = this.#exceeded(request, outputTokens.least);
    if (!cap) return;
    this.#refused = { request, error: this.#capError(cap, request) };
    throw this.#refused.error;
  }

  #endRequest(): void {
    this.#inFlight--;
    for (const wake of this.#waiting.splice(0)) wake();
  }

  #charge(spend: Spend, sign: 1 | -1): void {
    for (const cap of SPEND_CAPS) this.charged[cap] += sign * spend[cap];
  }

  #exceeded({ price, inputTokens, holdBack }: LedgerRequest, outputTokens: number): keyof Spend | undefined {
    const capped = SPEND_CAPS.filter((cap) => this.caps[cap] !== undefined);
    if (capped.length === 0) return undefined;
    const cost = costOf(price, inputTokens, outputTokens);
    const later = holdBack?.(this.#inFlight) ?? NOTHING;
    return capped.find((cap) => this.charged[cap] + cost[cap] + later[cap] > (this.caps[cap] ?? Infinity));
  }

  #capError(cap: keyof Spend, { price, inputTokens, outputTokens, holdBack }: LedgerRequest): AwfError {
    const next = costOf(price, inputTokens, outputTokens.least);
    const later = holdBack?.(0)[cap];
    const show = (amount: number): string =>
      cap === "maxUsd" ? `$${Number(amount.toPrecision(3))}` : Math.ceil(amount).toLocaleString("en");
    const { usage } = this;
    const tokens = usage.inputTokens + usage.outputTokens;
    const confirmed = { maxCalls: usage.attempts, maxTokens: tokens, maxUsd: usage.usd ?? 0 };
    const unsure = this.charged[cap] - (confirmed[cap] + 1e-9);
    const facts = [
      `${show(this.charged[cap])} spent${unsure > 0 ? `, ${show(unsure)} of it on requests whose reply was lost` : ""}`,
      ...(later ? [`${show(later)} held back for the steps that follow`] : []),
      ...(cap === "maxCalls" ? [] : [`the next request could take ${show(next[cap])}`]),
    ];
    const limit = this.caps[cap] ?? 0;
    const size = cap === "maxUsd" ? `$${limit}` : plural(limit, cap === "maxCalls" ? "call" : "token");
    const message = `The cap of ${size} (${cap}) leaves no room for more: ${facts.join("; ")}.`;
    return new AwfError("cap", message, { cap });
  }
}

/** The local date, as YYYY-MM-DD. */
function today(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

function costOf(price: Price, inputTokens: number, outputTokens: number): Spend {
  const maxUsd = price(inputTokens, outputTokens) ?? 0;
  return { maxCalls: 1, maxTokens: inputTokens + outputTokens, maxUsd };
}

/** The largest whole number in the range that fits, given that `low` does. */
function largestFitting(low: number, high: number, fits: (value: number) => boolean): number {
  if (low >= high || fits(high)) return high;
  const middle = Math.ceil((low + high) / 2);
  return fits(middle) ? largestFitting(middle, high - 1, fits) : largestFitting(low, middle - 1, fits);
}
