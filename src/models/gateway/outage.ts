import { hasFixedLimit, type Profile } from "../profile.js";
import type { ModelCall } from "./attempt.js";
import type { CircuitBreaker } from "./endpoints.js";
import type { RequestFailure } from "./failures.js";
import { attemptWhenReady, type PacingDeps } from "./pacing.js";

/** The lowest output limit that every API accepts. */
const PROBE_TOKENS = 16;
const PROBE_TIMEOUT_SECONDS = 60;
const PROBE_REQUEST: ModelCall["request"] = {
  messages: [{ role: "user", content: "Say OK." }],
  tools: [],
  mayCall: false,
  material: { goal: "", values: [] },
};

/** The part of a failure that the runs which wait for it need. */
export type OutageCause = Pick<RequestFailure, "error" | "isRateLimited" | "isUnknownHost">;

/**
 * A model that may be down. The runs of a process share this, so that one probe at a time serves them all.
 * A probe is a tiny request, which holds almost nothing of a cap if it is lost.
 */
export class Outage {
  isOver = false;
  /** A probe has failed too, or the endpoint has asked for a pause. Until then, one request may be at fault. */
  isConfirmed = false;
  failedProbes = 0;
  #isProbing = false;
  #triedAt = performance.now();

  constructor(
    readonly breaker: CircuitBreaker,
    /** The latest failure. */
    public cause: OutageCause,
  ) {}

  recordFailure(cause: OutageCause): void {
    this.cause = cause;
    this.isConfirmed ||= cause.isRateLimited;
  }

  /** Sends a probe at the cost of this run, unless one is in flight or the last was less than `intervalMs` ago. */
  async probeIfDue(
    deps: PacingDeps,
    waiting: ModelCall,
    profile: Profile,
    intervalMs: number,
  ): Promise<void> {
    const isDue = performance.now() - this.#triedAt >= intervalMs && this.breaker.pauseMs <= 0;
    if (!isDue || this.#isProbing || this.isOver) return;
    this.#isProbing = true;
    try {
      await this.#probe(deps, waiting, profile);
    } finally {
      this.#isProbing = false;
      this.#triedAt = performance.now();
    }
  }

  async #probe(deps: PacingDeps, { path, holdBack }: ModelCall, profile: Profile): Promise<void> {
    const { breaker } = this;
    const call: ModelCall = {
      request: PROBE_REQUEST,
      agent: "(probe)",
      path: `${path}/probe`,
      holdBack,
      isProbe: true,
      streamsToObserver: false,
      minOutputLimit: 0,
      record: () => [],
    };
    const requestTimeout = Math.min(profile.requestTimeout, PROBE_TIMEOUT_SECONDS);
    const outputLimit = hasFixedLimit(profile) ? profile.outputLimit : PROBE_TOKENS;
    const outcome = await attemptWhenReady(deps, call, {
      profile: { ...profile, outputLimit, isLimitRaised: false, requestTimeout },
      adapted: PROBE_REQUEST,
      lacks: new Set([...profile.lacks, ...(await deps.endpoints.quirksOf(profile.model)), "effort"]),
      breaker,
      mayRetry: false,
      deadline: { leftMs: requestTimeout * 1000 },
      maySend: () => !this.isOver && breaker.pauseMs <= 0,
      onFailure: ({ retryAfterMs }) => breaker.pause(retryAfterMs ?? 0),
    });
    if (!outcome) return;
    if ("failure" in outcome && outcome.failure.mayBeOutage) {
      breaker.recordFailure(true);
      this.recordFailure(outcome.failure);
      this.isConfirmed = true;
      this.failedProbes++;
      return;
    }
    // Even a refusal shows that the endpoint is up. The waiting requests will find out if it applies to them.
    breaker.recordSuccess();
    this.isOver = true;
  }
}
