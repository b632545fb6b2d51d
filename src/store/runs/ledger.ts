import type { Caps } from "../../spec/caps.js";
import { AwfError } from "../../spec/errors.js";
import type { Usage } from "../../spec/run/result.js";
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

/** The cached tokens are part of the input, and the reasoning is part of the output. */
export interface Tokens {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
}

/** The most dollars for so many tokens, or `null` where the model has no price. */
export type Price = (inputTokens: number, outputTokens: number) => number | null;

/** What must be left for later work, given the number of requests in flight. */
export type HoldBack = (inFlight: number) => Spend;

export interface Request {
  path: string;
  agent: string;
  provider: string;
  model: string;
  price: Price;
  /** An upper bound on the prompt. */
  inputTokens: number;
  /** The output limit that is wanted, and the lowest that is worth sending. */
  outputTokens: { most: number; least: number };
  holdBack?: HoldBack;
  pace?: RateLimiter;
}

export interface Reservation {
  seq: number;
  outputLimit: number;
  held: Spend;
}

/** A request must wait: for `landing`, if a cap has no room while others are in flight, or else for a rate limit. */
export interface HeldUp {
  isHeldUp: true;
  landing?: Promise<void>;
}

/**
 * How a request ended. An `unbilled` one was refused by the endpoint, or never reached it.
 * A `lost` one may have been billed, so its reservation stands, as does that of one in flight at a crash.
 */
export type Settlement =
  ({ state: "settled" | "estimated"; usd: number | null } & Tokens) | { state: "unbilled" | "lost" };

/** Whose requests they are. Those outside any run have a name in place of its id, and no lease. */
interface Owner {
  run: string;
  lease?: Lease;
}

const NOTHING: Spend = { maxCalls: 0, maxTokens: 0, maxUsd: 0 };
const LIMITED = ["maxCalls", "maxTokens", "maxUsd"] as const;

/**
 * Holds a run to its caps. The most that a request can cost is stored before it is sent, and its real cost after.
 * A run has one writer, so the totals in memory are the stored ones.
 */
export class Ledger {
  #inFlight = 0;
  #waiting: (() => void)[] = [];
  /** The last refusal. A long list asks the same many times over, and pricing each request would take seconds. */
  #refused: { request: Request; error: AwfError } | undefined;

  private constructor(
    private readonly db: Database,
    private readonly owner: Owner,
    readonly caps: Caps,
    /** What is known to be spent. */
    readonly usage: Usage,
    /** The same, with every reservation that still stands. */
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
   * A request that does not fit is held up for those in flight, which mostly cost less than they reserved.
   * With none left, it lowers its output limit to fit, or else fails with `cap`.
   * Whether a rate limit has room is decided in the same commit.
   */
  async reserve(request: Request, signal: AbortSignal): Promise<Reservation | HeldUp> {
    const { most, least } = request.outputTokens;
    signal.throwIfAborted();
    if (this.#inFlight > 0 && this.#exceeded(request, most))
      return { isHeldUp: true, landing: new Promise((wake) => this.#waiting.push(wake)) };
    this.#refuseIfOver(request);
    const outputLimit = largest(least, most, (limit) => !this.#exceeded(request, limit));

    const { path, agent, provider, model, price, inputTokens, pace } = request;
    const usd = price(inputTokens, outputLimit);
    const held = { maxCalls: 1, maxTokens: inputTokens + outputLimit, maxUsd: usd ?? 0 };
    const seq = this.nextSeq++;
    this.#charge(held, 1);
    this.#inFlight++;
    const [room, ...params] = pace?.capacityCondition(held.maxTokens) ?? ["TRUE"];
    const insert: Statement = [
      `INSERT INTO ledger (run, seq, path, agent, provider, model, state, input_tokens, output_tokens, usd, at, day)
       SELECT ?, ?, ?, ?, ?, ?, 'reserved', ?, ?, ?, ?, ? WHERE ${room}`,
      ...[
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
      ],
      ...params,
    ];
    let isAdmitted = false;
    try {
      isAdmitted = (await this.db.write([insert], { ...this.owner, exclusive: params.length > 0 })) > 0;
    } finally {
      if (isAdmitted) this.usage.attempts++;
      else this.#charge(held, -1);
      if (!isAdmitted) this.#land();
    }
    return isAdmitted ? { seq, outputLimit, held } : { isHeldUp: true };
  }

  /** Ends a request, in one commit with the other statements. Its cost is stored as it is now, whatever prices do later. */
  async settle({ seq, held }: Reservation, settlement: Settlement, more: Statement[]): Promise<void> {
    const { run } = this.owner;
    let update: Statement = [
      "UPDATE ledger SET state = 'lost', ms = ? - at WHERE run = ? AND seq = ?",
      Date.now(),
      run,
      seq,
    ];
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
      update = [
        `UPDATE ledger SET state = ?, input_tokens = ?, output_tokens = ?, cache_read_tokens = ?, cache_write_tokens = ?,
           reasoning_tokens = ?, usd = ?, ms = ? - at WHERE run = ? AND seq = ?`,
        ...[
          settlement.state,
          inputTokens,
          outputTokens,
          cacheReadTokens,
          cacheWriteTokens,
          reasoningTokens,
          usd,
          Date.now(),
          run,
          seq,
        ],
      ];
    }
    try {
      await this.db.write([update, ...more], this.owner);
    } finally {
      this.#land();
    }
  }

  #refuseIfOver(request: Request): void {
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

  #land(): void {
    this.#inFlight--;
    for (const wake of this.#waiting.splice(0)) wake();
  }

  #charge(spend: Spend, sign: 1 | -1): void {
    for (const cap of LIMITED) this.charged[cap] += sign * spend[cap];
  }

  #exceeded({ price, inputTokens, holdBack }: Request, outputTokens: number): keyof Spend | undefined {
    const capped = LIMITED.filter((cap) => this.caps[cap] !== undefined);
    if (capped.length === 0) return undefined;
    const cost = costOf(price, inputTokens, outputTokens);
    const later = holdBack?.(this.#inFlight) ?? NOTHING;
    return capped.find((cap) => this.charged[cap] + cost[cap] + later[cap] > (this.caps[cap] ?? Infinity));
  }

  #capError(cap: keyof Spend, { price, inputTokens, outputTokens, holdBack }: Request): AwfError {
    const next = costOf(price, inputTokens, outputTokens.least);
    const later = holdBack?.(0)[cap];
    const show = (amount: number): string =>
      cap === "maxUsd" ? `$${Number(amount.toPrecision(3))}` : Math.ceil(amount).toLocaleString("en");
    const known = {
      maxCalls: this.usage.attempts,
      maxTokens: this.usage.inputTokens + this.usage.outputTokens,
    };
    const unsure = this.charged[cap] - ({ ...known, maxUsd: this.usage.usd ?? 0 }[cap] + 1e-9);
    const facts = [
      `${show(this.charged[cap])} spent${unsure > 0 ? `, ${show(unsure)} of it on requests whose reply was lost` : ""}`,
      ...(later ? [`${show(later)} held back for the steps that follow`] : []),
      ...(cap === "maxCalls" ? [] : [`the next request could take ${show(next[cap])}`]),
    ];
    const limit = this.caps[cap] ?? 0;
    const size = cap === "maxUsd" ? `$${limit}` : plural(limit, cap === "maxCalls" ? "call" : "token");
    return new AwfError("cap", `The cap of ${size} (${cap}) leaves no room for more: ${facts.join("; ")}.`, {
      cap,
    });
  }
}

/** The date where this process is, as YYYY-MM-DD. */
function today(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

function costOf(price: Price, inputTokens: number, outputTokens: number): Spend {
  return {
    maxCalls: 1,
    maxTokens: inputTokens + outputTokens,
    maxUsd: price(inputTokens, outputTokens) ?? 0,
  };
}

/** The largest whole number in the range that fits, given that `low` does. */
function largest(low: number, high: number, fits: (value: number) => boolean): number {
  if (low >= high || fits(high)) return high;
  const middle = Math.ceil((low + high) / 2);
  return fits(middle) ? largest(middle, high - 1, fits) : largest(low, middle - 1, fits);
}
