import { setTimeout as sleep } from "node:timers/promises";
import { hashOf } from "../../files/hash.js";
import type { Database } from "../../store/database.js";
import { forgetQuirks, loadQuirks, saveQuirk } from "../../store/quirks.js";
import { InProcessModels } from "../in-process/models.js";
import { type Model, modelIdOf } from "../model.js";
import type { Quirk } from "../quirks.js";
import { fetchServerInfo, type ServerInfo, type ServerInfoRequest } from "../server-info.js";
import { CircuitBreaker } from "./breaker.js";
import { ControllerPool } from "./controller-pool.js";

/** Server info expires because a server may be restarted with a different context window. */
const TTL_MS = { answer: 60_000, failure: 2000 };

type CachedServerInfo = { answer: Promise<ServerInfo>; until: number; hasLoaded: boolean };

/** State shared by a runtime's runs: the request queue, and what is known about each endpoint. */
export class Endpoints {
  readonly queue = new RequestQueue();
  /** Tool calls have no concurrency limit. They are tracked so that they can be drained like requests. */
  readonly toolCalls = new RequestQueue();
  readonly controllers = new ControllerPool();
  readonly inProcess = new InProcessModels();
  readonly #breakers = new Map<string, CircuitBreaker>();
  readonly #quirks = new Map<string, Promise<Set<Quirk>>>();
  readonly #serverInfo = new Map<string, CachedServerInfo>();
  readonly #closing = new AbortController();

  constructor(private readonly db: Database) {}

  breakerFor({ url, provider }: Model, key = ""): CircuitBreaker {
    const id = hashOf(`${url ?? provider} ${key}`);
    if (!this.#breakers.has(id)) this.#breakers.set(id, new CircuitBreaker(url ?? provider));
    return this.#breakers.get(id) as CircuitBreaker;
  }

  get breakers(): CircuitBreaker[] {
    return [...this.#breakers.values()];
  }

  /** Returns what the server reports about a model, or its previous answer while it is unreachable. */
  serverInfo(inquiry: ServerInfoRequest): Promise<ServerInfo> {
    const id = JSON.stringify({ ...inquiry, mayLoad: undefined });
    const last = this.#serverInfo.get(id);
    if (last && performance.now() < last.until && (last.hasLoaded || !inquiry.mayLoad)) return last.answer;
    const cache = <T>(ms: number, value: T): T => {
      entry.until = performance.now() + ms;
      return value;
    };
    const answer: Promise<ServerInfo> = fetchServerInfo(inquiry, this.#closing.signal).then(
      // A server that has not loaded the model yet will soon know its window, so ask again early.
      (serverInfo) =>
        cache(serverInfo.server && !serverInfo.window ? TTL_MS.failure : TTL_MS.answer, serverInfo),
      () => cache(TTL_MS.failure, last?.answer ?? { isUnreachable: true }),
    );
    const entry = { answer, until: Infinity, hasLoaded: inquiry.mayLoad };
    this.#serverInfo.set(id, entry);
    return answer;
  }

  /** Aborts pending server queries. */
  close(): void {
    this.#closing.abort();
  }

  async clearCache(): Promise<void> {
    await forgetQuirks(this.db);
    this.#quirks.clear();
    this.#serverInfo.clear();
  }

  quirksOf(model: Pick<Model, "provider" | "url" | "name">): Promise<Set<Quirk>> {
    const id = modelIdOf(model);
    const quirks = this.#quirks.get(id) ?? loadQuirks<Quirk>(this.db, id).then((known) => new Set(known));
    this.#quirks.set(id, quirks);
    return quirks;
  }

  async recordQuirk(model: Model, quirk: Quirk): Promise<void> {
    const known = await this.quirksOf(model);
    if (known.has(quirk)) return;
    known.add(quirk);
    await saveQuirk(this.db, modelIdOf(model), quirk);
  }
}

/** A semaphore for requests. Each waits until fewer are in flight than its own run's limit. */
export class RequestQueue {
  #inFlight = 0;
  #isDraining = false;
  readonly #waiting = new Set<{ limit: number; acquire: () => void }>();

  async withSlot<T>(limit: number, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const slot = this.acquire(limit, signal);
    if (slot) await slot;
    try {
      return await work();
    } finally {
      this.release();
    }
  }

  /** Returns a promise to await if no slot is free. The caller must release the slot afterwards. */
  acquire(limit: number, signal: AbortSignal): Promise<void> | undefined {
    signal.throwIfAborted();
    if (this.#inFlight >= limit || this.#isDraining) return this.#waitForSlot(limit, signal);
    this.#inFlight++;
    return undefined;
  }

  release(): void {
    this.#inFlight--;
    for (const next of this.#waiting) if (this.#inFlight < next.limit && !this.#isDraining) next.acquire();
  }

  /** Blocks new requests and waits up to `ms` for those in flight, so that they are not paid for twice. */
  async drain(ms: number): Promise<void> {
    this.#isDraining = true;
    const deadline = performance.now() + ms;
    while (this.#inFlight > 0 && performance.now() < deadline) await sleep(20);
  }

  #waitForSlot(limit: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiting.delete(waiter);
        reject(signal.reason);
      };
      const acquire = (): void => {
        this.#waiting.delete(waiter);
        signal.removeEventListener("abort", leave);
        this.#inFlight++;
        resolve();
      };
      const waiter = { limit, acquire };
      this.#waiting.add(waiter);
      signal.addEventListener("abort", leave, { once: true });
    });
  }
}
