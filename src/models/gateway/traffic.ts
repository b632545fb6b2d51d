import { setTimeout as sleep } from "node:timers/promises";
import type { Database } from "../../store/database.js";
import { hashOf } from "../../store/hash.js";
import { forgetQuirks, loadQuirks, saveQuirk } from "../../store/quirks.js";
import { idOf, type Model } from "../model.js";
import type { Quirk } from "../quirks.js";
import { askServer, type Inquiry, type Served } from "../servers.js";

/** How long a server's answer is kept, and how long its failure to give one. It may be restarted with another window. */
const KEPT_MS = { answer: 60_000, failure: 2000 };

/** What the runs of one runtime share about their requests: the queue, and what they have learnt of each endpoint. */
export class Traffic {
  readonly queue = new Queue();
  /** They have no limit, but are drained with the requests. */
  readonly toolCalls = new Queue();
  readonly #health = new Map<string, Health>();
  readonly #quirks = new Map<string, Promise<Set<Quirk>>>();
  readonly #served = new Map<string, { answer: Promise<Served>; until: number; hasLoaded: boolean }>();
  readonly #closing = new AbortController();

  constructor(private readonly db: Database) {}

  healthOf({ url, provider }: Model, key = ""): Health {
    const id = hashOf(`${url ?? provider} ${key}`);
    if (!this.#health.has(id)) this.#health.set(id, new Health(url ?? provider));
    return this.#health.get(id) as Health;
  }

  get endpoints(): Health[] {
    return [...this.#health.values()];
  }

  /** What a model's server says of it. While the server gives no answer, its last one stands. */
  servedBy(inquiry: Inquiry): Promise<Served> {
    const id = JSON.stringify({ ...inquiry, mayLoad: undefined });
    const last = this.#served.get(id);
    if (last && performance.now() < last.until && (last.hasLoaded || !inquiry.mayLoad)) return last.answer;
    const keep = <T>(ms: number, value: T): T => {
      entry.until = performance.now() + ms;
      return value;
    };
    const answer: Promise<Served> = askServer(inquiry, this.#closing.signal).then(
      // A server that has yet to load the model will soon know its window.
      (served) => keep(served.server && !served.window ? KEPT_MS.failure : KEPT_MS.answer, served),
      () => keep(KEPT_MS.failure, last?.answer ?? { isUnreachable: true }),
    );
    const entry = { answer, until: Infinity, hasLoaded: inquiry.mayLoad };
    this.#served.set(id, entry);
    return answer;
  }

  /** Ends the questions that servers have yet to answer. */
  close(): void {
    this.#closing.abort();
  }

  /** Drops all that was learnt of models and their servers. */
  async forget(): Promise<void> {
    await forgetQuirks(this.db);
    this.#quirks.clear();
    this.#served.clear();
  }

  quirksOf(model: Pick<Model, "provider" | "url" | "name">): Promise<Set<Quirk>> {
    const id = idOf(model);
    if (!this.#quirks.has(id))
      this.#quirks.set(
        id,
        loadQuirks<Quirk>(this.db, id).then((known) => new Set(known)),
      );
    return this.#quirks.get(id) as Promise<Set<Quirk>>;
  }

  async learn(model: Model, quirk: Quirk): Promise<void> {
    const known = await this.quirksOf(model);
    if (known.has(quirk)) return;
    known.add(quirk);
    await saveQuirk(this.db, idOf(model), quirk);
  }
}

const FAILURES_TO_OPEN = 5;
const PROBE_AFTER_MS = 30_000;

/** One endpoint under one key: its circuit breaker, and the pause that all requests to it share. */
export class Health {
  /** No request is sent before this time. */
  pausedUntil = 0;
  /** Each is called whenever the endpoint answers a request. */
  readonly onAnswer = new Set<() => void>();
  #failures = 0;
  #probeAt = 0;

  constructor(readonly endpoint: string) {}

  get isOpen(): boolean {
    return this.#failures >= FAILURES_TO_OPEN;
  }

  /** An open breaker lets one request through now and then, as a probe. */
  admits(): boolean {
    if (!this.isOpen) return true;
    if (Date.now() < this.#probeAt) return false;
    this.#probeAt = Date.now() + PROBE_AFTER_MS;
    return true;
  }

  answered(): void {
    this.#failures = 0;
    for (const listener of this.onAnswer) listener();
  }

  /** A failure that will not pass, such as a bad key, opens the breaker at once. */
  failed(isPassing: boolean): void {
    this.#failures += isPassing ? 1 : FAILURES_TO_OPEN;
    this.#probeAt = Date.now() + PROBE_AFTER_MS;
  }

  pause(ms: number): void {
    this.pausedUntil = Math.max(this.pausedUntil, Date.now() + ms);
  }
}

/** The requests in flight. Each waits, in its turn, until there are fewer than its own run allows. */
export class Queue {
  #inFlight = 0;
  #isDraining = false;
  readonly #waiting = new Set<{ limit: number; enter: () => void }>();

  async through<T>(limit: number, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const turn = this.enter(limit, signal);
    if (turn) await turn;
    try {
      return await work();
    } finally {
      this.leave();
    }
  }

  /** Gives what to wait for, if there is no room at once. Whoever has entered must leave. */
  enter(limit: number, signal: AbortSignal): Promise<void> | undefined {
    signal.throwIfAborted();
    if (this.#inFlight >= limit || this.#isDraining) return this.#turn(limit, signal);
    this.#inFlight++;
    return undefined;
  }

  leave(): void {
    this.#inFlight--;
    for (const next of this.#waiting) if (this.#inFlight < next.limit && !this.#isDraining) next.enter();
  }

  /** Lets no more requests go, and gives those in flight some time to land, so that they need not be paid for again. */
  async drain(ms: number): Promise<void> {
    this.#isDraining = true;
    const deadline = performance.now() + ms;
    while (this.#inFlight > 0 && performance.now() < deadline) await sleep(20);
  }

  #turn(limit: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiting.delete(place);
        reject(signal.reason);
      };
      const enter = (): void => {
        this.#waiting.delete(place);
        signal.removeEventListener("abort", leave);
        this.#inFlight++;
        resolve();
      };
      const place = { limit, enter };
      this.#waiting.add(place);
      signal.addEventListener("abort", leave, { once: true });
    });
  }
}
