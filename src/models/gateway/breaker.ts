import type { Model } from "../model.js";
import type { RequestFailure } from "./failures.js";

/** The part of a failure that the runs which wait for its end need. */
export type OutageCause = Pick<RequestFailure, "error" | "isRateLimited" | "isOverQuota" | "isUnknownHost">;

/** A model that may be down. The runs of a process share this, so that one probe at a time serves them all. */
export interface Outage {
  readonly breaker: CircuitBreaker;
  /** The latest failure. */
  cause: OutageCause;
  isOver: boolean;
  isProbing: boolean;
  /** Until a probe has failed too, one request may be at fault. */
  failedProbes: number;
  /** When it began or its last probe ended, by the monotonic clock. */
  triedAt: number;
}

const FAILURES_TO_OPEN = 5;
const PROBE_AFTER_MS = 30_000;

/** The circuit breaker and the shared rate limit pause for one endpoint and API key. */
export class CircuitBreaker {
  pausedUntil = 0;
  readonly onAnswer = new Set<() => void>();
  #failures = 0;
  #probeAt = 0;
  /** An endpoint can serve one model while another is down, so each model has its own. */
  readonly #outages = new Map<string, Outage>();

  constructor(readonly endpoint: string) {}

  get isOpen(): boolean {
    return this.#failures >= FAILURES_TO_OPEN;
  }

  /** What is left of the pause. It is not above zero if there is none. */
  get pauseMs(): number {
    return this.pausedUntil - Date.now();
  }

  outageOf({ name }: Model): Outage | undefined {
    const outage = this.#outages.get(name);
    return outage?.isOver ? undefined : outage;
  }

  /** Begins an outage of the model, or adds this failure to the one that it has. */
  recordOutage(model: Model, cause: OutageCause): Outage {
    const outage = this.outageOf(model) ?? {
      breaker: this,
      cause,
      isOver: false,
      isProbing: false,
      failedProbes: 0,
      triedAt: performance.now(),
    };
    outage.cause = cause;
    this.#outages.set(model.name, outage);
    return outage;
  }

  /** An open breaker periodically lets one request through as a probe. */
  allowsRequest(): boolean {
    if (!this.isOpen) return true;
    if (Date.now() < this.#probeAt) return false;
    this.#probeAt = Date.now() + PROBE_AFTER_MS;
    return true;
  }

  recordSuccess(): void {
    this.#failures = 0;
    for (const listener of this.onAnswer) listener();
  }

  /** A permanent failure, such as an invalid key, opens the breaker at once. */
  recordFailure(isTransient: boolean): void {
    this.#failures += isTransient ? 1 : FAILURES_TO_OPEN;
    this.#probeAt = Date.now() + PROBE_AFTER_MS;
  }

  pause(ms: number): void {
    this.pausedUntil = Math.max(this.pausedUntil, Date.now() + ms);
  }
}
