import { AwfError } from "../../spec/errors.js";
import type { RunEvent } from "../../spec/run/events.js";
import type { Statement } from "../../store/database.js";
import { modelIdOf } from "../model.js";
import type { Profile } from "../profile.js";
import type { Quirk } from "../quirks.js";
import { predictTruncation } from "../truncation.js";
import { adaptRequest } from "./adapt-request.js";
import type { ModelCall } from "./attempt.js";
import type { CircuitBreaker, OutageCause } from "./breaker.js";
import type { RequestFailure } from "./failures.js";
import { type EndpointHistory, type JoinedOutage, OUTAGE_POLL_MS, OutageWaiter } from "./outage-waiter.js";
import {
  attemptWhenReady,
  type Deadline,
  type PacingDeps,
  type RetryPolicy,
  sleepUnlessStopped,
} from "./pacing.js";
import type { StoredReply } from "./stored-reply.js";
import { ranOutWhileReasoning, replyWarnings, warningRecorder } from "./warnings.js";

const MAX_BACK_OFF_MS = 60_000;
/** A longer pause is waited out as an outage, which can be seen from outside and does not use up the deadline. */
const LONG_PAUSE_MS = 10_000;
/** How often a request that gets a 429 is repeated although probes get through. By default this takes about ten minutes. */
const MAX_ROUNDS_OVER_QUOTA = 12;

export interface DispatcherDeps extends PacingDeps {
  history: EndpointHistory;
  /** Returns the statements that store a warning with the run. */
  putWarning: (message: string) => Statement[];
}

/** One pass of a call through a model and its fallbacks. */
interface Round {
  retries: number;
  /** Collects the outages for which models were given up. It is absent if the call does not wait for any. */
  outages?: JoinedOutage[];
  /** The call has used up a whole deadline, so it is repeated only if the endpoint proves to be down. */
  hasTimedOut?: boolean;
}

/** One model's turn in a round. `notes` are the warnings to store if this model answers. */
interface Turn {
  round: Round;
  profile: Profile;
  breaker: CircuitBreaker;
  hasNext: boolean;
  notes: string[];
  deadline: Deadline;
}

/** Decides what follows a failed request: first retries, then fallbacks, and then a wait for the outage to end. */
export class Dispatcher {
  readonly warn: ReturnType<typeof warningRecorder>;
  readonly #waiter: OutageWaiter;

  constructor(readonly deps: DispatcherDeps) {
    this.#waiter = new OutageWaiter(deps);
    this.warn = warningRecorder(deps.emit, deps.putWarning);
  }

  async send(call: ModelCall, first: Profile): Promise<StoredReply> {
    const { retries, outageTimeout } = this.deps.policy;
    if (outageTimeout === 0 || call.isOptional) return this.#sendWithFallbacks(call, first, { retries });
    let waitingSince: number | undefined;
    // The rounds in a row after which the first probe got through. Either a short outage has ended, or this request is at fault.
    for (let doubtfulRounds = 0; ; ) {
      const outages: JoinedOutage[] = [];
      const round: Round = { retries: doubtfulRounds > 0 ? 0 : retries, outages };
      try {
        return await this.#sendWithFallbacks(call, first, round);
      } catch (error) {
        const waits = outages.some(({ outage }) => this.#waiter.waitsFor(outage.breaker, outage.cause));
        if (!waits || !isEndpointFailure(error)) throw error;
        waitingSince ??= performance.now();
        const over = await this.#waiter.untilOneIsOver(call, outages, waitingSince);
        doubtfulRounds = over.some(({ failedProbes }) => failedProbes > 0) ? 0 : doubtfulRounds + 1;
        const overQuota = over.find(({ cause }) => cause.isOverQuota);
        const mostRounds = overQuota ? MAX_ROUNDS_OVER_QUOTA : round.hasTimedOut ? 0 : 1;
        if (doubtfulRounds > mostRounds) throw error;
        if (overQuota && doubtfulRounds > 1) await this.#backOffFrom(call, overQuota.cause, doubtfulRounds);
      }
    }
  }

  #backOffFrom({ path }: ModelCall, cause: OutageCause, rounds: number): Promise<void> {
    const waitMs = backOff(this.deps.policy, rounds, cause);
    this.#emitDelay("retry", path, `${cause.error.message} Trying again in ${formatSeconds(waitMs)}.`);
    return sleepUnlessStopped(waitMs, this.deps.signal);
  }

  async #sendWithFallbacks(call: ModelCall, first: Profile, round: Round): Promise<StoredReply> {
    const chain = [first, ...first.fallbacks];
    let cause: AwfError | undefined;
    for (const [index, profile] of chain.entries()) {
      const breaker = this.deps.endpoints.breakerFor(profile.model, profile.apiKey);
      const hasNext = index < chain.length - 1;
      const notice = `The model ${first.model.name} failed, so ${profile.model.name} answered in its place.`;
      const deadline = { leftMs: profile.requestTimeout * 1000 };
      const turn = { round, profile, breaker, hasNext, notes: index > 0 ? [notice] : [], deadline };
      // The last model is tried even if its circuit breaker is open, since there is no alternative.
      if (hasNext && !breaker.allowsRequest()) {
        this.#giveUpForOutage(turn, breaker.outageOf(profile.model)?.cause);
        continue;
      }
      try {
        return await this.#sendWithRetries(call, turn);
      } catch (error) {
        // The first model may still accept a request that a fallback rejects, so the error is not final.
        const isRejected = index > 0 && error instanceof AwfError && error.code === "rejected";
        if (!isRejected && !isEndpointFailure(error)) throw error;
        const { code, message } = error as AwfError;
        if (hasNext)
          this.#emitDelay("fallback", call.path, `${message} Trying ${chain[index + 1]?.model.name}.`);
        const earlier = cause ? `${cause.message} Its fallback failed too: ` : "";
        cause = new AwfError(isRejected ? "unavailable" : code, `${earlier}${message}`);
      }
    }
    throw cause;
  }

  /** Tries one model until it answers, its retries run out, or its deadline would pass. */
  async #sendWithRetries(call: ModelCall, turn: Turn): Promise<StoredReply> {
    const { policy, endpoints } = this.deps;
    const { round, profile, breaker, hasNext, notes, deadline } = turn;
    const { model } = profile;
    const knownQuirks = await endpoints.quirksOf(model);
    const rejected = new Map<Quirk, { isLasting: boolean }>();
    const maySend = (): boolean => breaker.pauseMs <= 0 && !this.#currentOutage(turn);

    for (let retries = 0; ; ) {
      const lacks = new Set([...profile.lacks, ...knownQuirks, ...rejected.keys()]);
      const adapted = adaptRequest(call.request, modelIdOf(model), lacks);
      const overflow = predictTruncation(profile, adapted);
      if (overflow) throw new AwfError("rejected", overflow);
      while (!maySend()) await this.#waitForEndpoint(call, turn);

      const record = (reply: StoredReply): Statement[] => [
        ...call.record(reply),
        ...(model.provider === "offline" ? [] : this.#waiter.recordReply(breaker)),
        ...this.warn([...notes, ...replyWarnings(profile, { request: call.request, adapted, lacks, reply })]),
      ];
      let waitMs = 0;
      const onFailure = (failure: RequestFailure): void => {
        waitMs = failure.retryAfterMs ?? backOff(policy, retries, failure);
        if (failure.isRateLimited) breaker.pause(waitMs);
        // Each such failure keeps its reservation, so no more requests are sent until a probe has got through.
        const isCostly = failure.mayBeBilled && model.url !== undefined;
        if (round.outages && failure.mayBeOutage && (isCostly || breaker.isOpen))
          this.#waiter.join(profile, breaker, failure);
      };
      const earlierOutage = breaker.outageOf(model);
      const mayRetry = retries < round.retries;
      const options = { profile, adapted, lacks, breaker, mayRetry, onFailure, deadline, maySend };
      const outcome = await attemptWhenReady(this.deps, { ...call, record }, options);
      if (!outcome) continue;
      if ("reply" in outcome) {
        breaker.recordSuccess();
        if (earlierOutage) earlierOutage.isOver = true;
        // Only a successful reply proves that the dropped features caused the rejections.
        for (const [quirk, { isLasting }] of rejected)
          if (isLasting) await endpoints.recordQuirk(model, quirk);
        if (ranOutWhileReasoning(profile, outcome.reply)) await endpoints.recordQuirk(model, "short_limit");
        return outcome.reply;
      }

      const { error, quirk, isQuirkLasting, isTransient, mayBeOutage } = outcome.failure;
      if (quirk && !lacks.has(quirk)) {
        rejected.set(quirk, { isLasting: isQuirkLasting });
        continue;
      }
      if (error.code === "rejected") breaker.recordSuccess();
      else breaker.recordFailure(isTransient || error.code === "unavailable");

      const isLast = !isTransient || retries++ >= round.retries || (hasNext && breaker.isOpen);
      if (isLast || waitMs >= (mayBeOutage ? this.#longestWaitMs(turn) : deadline.leftMs)) {
        if (mayBeOutage) this.#giveUpForOutage(turn, outcome.failure);
        round.hasTimedOut ||= mayBeOutage && !isTransient;
        throw isLast
          ? error
          : new AwfError(error.code, `${error.message} ${deadlineMessage(waitMs, profile)}`);
      }
      this.#emitDelay("retry", call.path, `${error.message} Trying again in ${formatSeconds(waitMs)}.`);
      await this.#sleep(waitMs, deadline);
    }
  }

  /** Waits for the pause that the endpoint asked for, or for a probe. Probes take the place of retries. */
  async #waitForEndpoint(call: ModelCall, turn: Turn): Promise<void> {
    const { profile, breaker, hasNext, deadline } = turn;
    const { pauseMs } = breaker;
    if (pauseMs > 0 && pauseMs >= this.#longestWaitMs(turn)) {
      const limited = `The endpoint ${breaker.endpoint} is over its rate limit.`;
      const error = new AwfError("unavailable", limited);
      this.#giveUpForOutage(turn, { error, isRateLimited: true, isOverQuota: true });
      throw new AwfError("unavailable", `${limited} ${deadlineMessage(pauseMs, profile)}`);
    }
    if (pauseMs > 0) return this.#sleep(pauseMs, deadline);

    const joined = this.#currentOutage(turn);
    if (!joined) return;
    const { outage, failedBefore } = joined;
    await this.#waiter.probeIfDue(call, joined);
    if (outage.isOver) return;
    const hasRetriesLeft = outage.failedProbes - failedBefore < Math.max(1, this.deps.policy.retries);
    if (hasRetriesLeft && !(hasNext && breaker.isOpen))
      return sleepUnlessStopped(OUTAGE_POLL_MS, this.deps.signal);
    this.#giveUpForOutage(turn, outage.cause);
    throw outage.cause.error;
  }

  #currentOutage({ round, profile, breaker }: Turn): JoinedOutage | undefined {
    return round.outages && this.#waiter.current(profile, breaker);
  }

  #giveUpForOutage({ round, profile, breaker }: Turn, cause: OutageCause | undefined): void {
    if (cause) round.outages?.push(this.#waiter.join(profile, breaker, cause));
  }

  #longestWaitMs({ round, breaker, hasNext, deadline }: Turn): number {
    const waitsOut = round.outages && !hasNext && this.#waiter.waitsFor(breaker);
    return waitsOut ? Math.min(LONG_PAUSE_MS, deadline.leftMs) : deadline.leftMs;
  }

  #sleep(ms: number, deadline: Deadline): Promise<void> {
    deadline.leftMs -= ms;
    return sleepUnlessStopped(ms, this.deps.signal);
  }

  #emitDelay(kind: Extract<RunEvent, { type: "delay" }>["kind"], path: string, message: string): void {
    this.deps.emit({ type: "delay", kind, path, message });
  }
}

function isEndpointFailure(error: unknown): boolean {
  return error instanceof AwfError && (error.code === "endpoint" || error.code === "unavailable");
}

function backOff({ retryDelay }: RetryPolicy, retries: number, { isRateLimited }: OutageCause): number {
  const ms = retryDelay * 1000 * 2 ** retries * (isRateLimited ? 4 : 1);
  return Math.min(MAX_BACK_OFF_MS, ms) * (0.5 + Math.random());
}

function formatSeconds(ms: number): string {
  return `${ms < 10_000 ? Number((ms / 1000).toPrecision(2)) : Math.ceil(ms / 1000)} s`;
}

function deadlineMessage(waitMs: number, { settingName }: Profile): string {
  return `A wait of ${formatSeconds(waitMs)} would pass the request's deadline, ${settingName("requestTimeout")}.`;
}
