import { AwfError } from "../../spec/errors.js";
import { outageOver } from "../../spec/run/events.js";
import { formatDuration } from "../../spec/values.js";
import type { Statement } from "../../store/database.js";
import { hasFixedLimit, type Profile } from "../profile.js";
import type { ModelCall } from "./attempt.js";
import type { CircuitBreaker, Outage, OutageCause } from "./breaker.js";
import { sendProbe } from "./outage-probe.js";
import { type PacingDeps, sleepUnlessStopped } from "./pacing.js";

export const OUTAGE_POLL_MS = 100;
const MAX_PROBE_INTERVAL_MS = 30_000;
/** With fewer calls left than this, probes keep getting rarer, so that half an hour of them is under twenty. */
const PLENTY_OF_CALLS = 500;
/** The fewest probes in a whole wait, so that a run does not give up on an endpoint that has long been back. */
const MIN_PROBES = 10;

/** What tells an outage from a wrong address. */
export interface EndpointHistory {
  /** Nobody watches the run, so it waits even for an endpoint that has never answered it. */
  isUnattended: boolean;
  answeredBy: string[];
  putAnsweredBy: (endpoints: string[]) => Statement[];
}

/** An outage that this run has met. */
export interface JoinedOutage {
  outage: Outage;
  profile: Profile;
  /** How many probes had failed before this run met it. */
  failedBefore: number;
  /** How many probes this run has paid for. */
  ownProbes: number;
}

/** Holds back a run's requests to a model that is down, and tells the run's observers what it waits for. */
export class OutageWaiter {
  readonly #joined = new Map<Outage, JoinedOutage>();
  readonly #answeredBy: Set<string>;
  #waitingCalls = 0;
  #waitingSince = 0;
  /** The model that observers were told the run waits for. */
  #announced: string | undefined;

  constructor(private readonly deps: PacingDeps & { history: EndpointHistory }) {
    this.#answeredBy = new Set(deps.history.answeredBy);
  }

  /** Notes a reply. If it is the endpoint's first to this run, returns the statements that store that. */
  recordReply({ endpoint }: CircuitBreaker): Statement[] {
    if (this.#waitingCalls === 0) this.#announceOver();
    if (this.#answeredBy.has(endpoint)) return [];
    return this.deps.history.putAnsweredBy([...this.#answeredBy.add(endpoint)]);
  }

  /** Whether this run waits for the endpoint after its retries, instead of failing. */
  waitsFor({ endpoint }: CircuitBreaker, cause?: OutageCause): boolean {
    return this.#answeredBy.has(endpoint) || (this.deps.history.isUnattended && !cause?.isUnknownHost);
  }

  /** Joins the model's outage, or begins one. From then on, the run's requests to that model wait for a probe. */
  join(profile: Profile, breaker: CircuitBreaker, cause: OutageCause): JoinedOutage {
    const outage = breaker.recordOutage(profile.model, cause);
    const joined = this.#joined.get(outage) ?? {
      outage,
      profile,
      failedBefore: outage.failedProbes,
      ownProbes: 0,
    };
    for (const earlier of this.#joined.keys()) if (earlier.isOver) this.#joined.delete(earlier);
    this.#joined.set(outage, joined);
    return joined;
  }

  /** The model's present outage, if this run has joined it. */
  current({ model }: Profile, breaker: CircuitBreaker): JoinedOutage | undefined {
    const outage = breaker.outageOf(model);
    return outage && this.#joined.get(outage);
  }

  /** Sends a probe at this run's cost, unless one is in flight or the last one was too recent. */
  async probeIfDue(call: ModelCall, joined: JoinedOutage): Promise<void> {
    const { outage, profile, ownProbes } = joined;
    const { policy, ledger } = this.deps;
    const intervalMs = Math.max(1, policy.retryDelay * 1000) * 2 ** ownProbes;
    const areProbesCheap = ledger.callsLeft >= PLENTY_OF_CALLS && !hasFixedLimit(profile);
    const longestMs = Math.min(
      areProbesCheap ? MAX_PROBE_INTERVAL_MS : Infinity,
      (policy.outageTimeout * 1000) / MIN_PROBES,
    );
    const isDue = performance.now() - outage.triedAt >= Math.min(intervalMs, longestMs);
    if (!isDue || outage.isProbing || outage.isOver || outage.breaker.pauseMs > 0) return;
    outage.isProbing = true;
    joined.ownProbes++;
    try {
      await sendProbe(this.deps, call, profile, outage);
    } finally {
      outage.isProbing = false;
      outage.triedAt = performance.now();
    }
  }

  /**
   * Waits until one of the outages is over, and returns those that are. `since` is when the call first had to wait.
   * The limit is measured with the monotonic clock, so that the time in which a laptop sleeps does not count.
   */
  async untilOneIsOver(call: ModelCall, outages: JoinedOutage[], since: number): Promise<Outage[]> {
    const { policy, signal } = this.deps;
    if (this.#waitingCalls++ === 0) this.#waitingSince = performance.now();
    const endsAt = Math.min(since, this.#waitingSince) + policy.outageTimeout * 1000;
    try {
      for (;;) {
        const leftMs = endsAt - performance.now();
        if (outages.every(({ outage }) => Math.max(0, outage.breaker.pauseMs) >= leftMs))
          throw this.#timeoutError(outages[0] as JoinedOutage, leftMs);
        for (const joined of outages) await this.probeIfDue(call, joined);
        const over = outages.filter(({ outage }) => outage.isOver);
        if (over[0] && this.#waitingCalls === 1) this.#announceOver();
        if (over[0]) return over.map(({ outage }) => outage);
        const confirmed = outages.find(({ outage }) => outage.failedProbes > 0 || outage.cause.isRateLimited);
        if (confirmed && this.#announced === undefined) this.#announce(confirmed, endsAt - performance.now());
        await sleepUnlessStopped(OUTAGE_POLL_MS, signal);
      }
    } finally {
      this.#waitingCalls--;
    }
  }

  #announce({ outage, profile }: JoinedOutage, leftMs: number): void {
    const { endpoint } = outage.breaker;
    const model = profile.model.name;
    this.#announced = model;
    const message = `Waiting up to ${formatDuration(leftMs)} for ${model} to answer again. ${outage.cause.error.message}`;
    this.deps.emit({
      type: "outage",
      state: "waiting",
      message,
      endpoint,
      model,
      expiresAt: Math.round(Date.now() + leftMs),
    });
  }

  #announceOver(): void {
    if (this.#announced !== undefined) this.deps.emit(outageOver({ model: this.#announced }));
    this.#announced = undefined;
  }

  #timeoutError({ outage }: JoinedOutage, leftMs: number): AwfError {
    const limit = `outageTimeout (${formatDuration(this.deps.policy.outageTimeout * 1000)})`;
    const why =
      leftMs > 0
        ? `It asks for a wait of ${formatDuration(outage.breaker.pauseMs)}, which would pass ${limit}.`
        : `The run has waited for it as long as ${limit} allows.`;
    return new AwfError("endpoint", `${outage.cause.error.message} ${why}`);
  }
}
