import { setTimeout as sleep } from "node:timers/promises";
import { AwfError } from "../../spec/errors.js";
import type { Emit, RunEvent } from "../../spec/run/events.js";
import type { Probe } from "../../spec/run/probe.js";
import type { Statement } from "../../store/database.js";
import type { RateLimiter } from "../../store/rate-limits.js";
import type { Blocked, Ledger } from "../../store/runs/ledger.js";
import { maxPromptTokens, modelIdOf } from "../model.js";
import type { Profile } from "../profile.js";
import type { Quirk } from "../quirks.js";
import { predictTruncation } from "../truncation.js";
import { adaptRequest } from "./adapt-request.js";
import { type AttemptOptions, type AttemptResult, attempt, type ModelCall } from "./attempt.js";
import type { CircuitBreaker, Endpoints } from "./endpoints.js";
import type { RequestFailure } from "./failures.js";
import type { StoredReply } from "./stored-reply.js";
import { ranOutWhileReasoning, replyWarnings } from "./warnings.js";

const MAX_BACK_OFF_MS = 60_000;
const RATE_LIMIT_POLL_MS = 200;

/** How often failed requests are retried, and how many requests are sent at once. */
export interface RetryPolicy {
  retries: number;
  /** The seconds before the first retry. Each later retry waits twice as long. */
  retryDelay: number;
  maxInFlight: number;
  whenLimited: "wait" | "refuse";
}

export interface DispatcherDeps {
  policy: RetryPolicy;
  endpoints: Endpoints;
  rateLimiter: RateLimiter;
  ledger: Ledger;
  signal: AbortSignal;
  emit: Emit;
  probe?: Probe;
  /** Returns the statements that store a warning with the run. */
  putWarning: (message: string) => Statement[];
}

/** A model's place in a chain of fallbacks. `notes` are the warnings to store if this model answers. */
type ChainPosition = { breaker: CircuitBreaker; hasNext: boolean; notes: string[] };

/** Sends a request to a model, and to its fallbacks if that fails. All retries happen here. */
export class Dispatcher {
  readonly #warned = new Set<string>();

  constructor(private readonly deps: DispatcherDeps) {}

  async send(call: ModelCall, first: Profile): Promise<StoredReply> {
    const chain = [first, ...first.fallbacks];
    let cause: AwfError | undefined;
    for (const [index, profile] of chain.entries()) {
      const breaker = this.deps.endpoints.breakerFor(profile.model, profile.apiKey);
      const hasNext = index < chain.length - 1;
      // The last model is tried even if its circuit breaker is open, since there is no alternative.
      if (hasNext && !breaker.allowsRequest()) continue;
      const notice = `The model ${first.model.name} failed, so ${profile.model.name} answered in its place.`;
      const notes = index > 0 ? [notice] : [];
      try {
        return await this.#sendWithRetries(call, profile, { breaker, hasNext, notes });
      } catch (error) {
        if (!(error instanceof AwfError)) throw error;
        // The first model may still accept a request that a fallback rejects, so the error is not final.
        const code = index > 0 && error.code === "rejected" ? "unavailable" : error.code;
        if (code !== "endpoint" && code !== "unavailable") throw error;
        if (hasNext)
          this.#emitDelay("fallback", call.path, `${error.message} Trying ${chain[index + 1]?.model.name}.`);
        const earlier = cause ? `${cause.message} Its fallback failed too: ` : "";
        cause = new AwfError(code, `${earlier}${error.message}`);
      }
    }
    throw cause;
  }

  /** Tries one model until it answers, its retries run out, or its deadline would pass. */
  async #sendWithRetries(call: ModelCall, profile: Profile, position: ChainPosition): Promise<StoredReply> {
    const { policy, endpoints } = this.deps;
    const { breaker, hasNext, notes } = position;
    const { model } = profile;
    const knownQuirks = await endpoints.quirksOf(model);
    const rejected = new Map<Quirk, { isLasting: boolean }>();
    const clock = { leftMs: profile.requestTimeout * 1000 };

    for (let retries = 0; ; ) {
      const lacks = new Set([...profile.lacks, ...knownQuirks, ...rejected.keys()]);
      const adapted = adaptRequest(call.request, modelIdOf(model), lacks);
      const overflow = predictTruncation(profile, adapted);
      if (overflow) throw new AwfError("rejected", overflow);
      const record = (reply: StoredReply): Statement[] => [
        ...call.record(reply),
        ...this.warn([...notes, ...replyWarnings(profile, { request: call.request, adapted, lacks, reply })]),
      ];
      let waitMs = 0;
      const onFailure = (failure: RequestFailure): void => {
        waitMs = failure.retryAfterMs ?? backOff(policy, retries, failure);
        if (failure.isRateLimited) breaker.pause(waitMs);
      };
      const options = { profile, adapted, lacks, breaker, mayRetry: retries < policy.retries, onFailure };
      const outcome = await this.#attemptWhenReady({ ...call, record }, options, clock);
      if ("reply" in outcome) {
        breaker.recordSuccess();
        // Only a successful reply proves that the dropped features caused the rejections.
        for (const [quirk, { isLasting }] of rejected)
          if (isLasting) await endpoints.recordQuirk(model, quirk);
        if (ranOutWhileReasoning(profile, outcome.reply)) await endpoints.recordQuirk(model, "short_limit");
        return outcome.reply;
      }

      const { error, quirk, isQuirkLasting, isTransient } = outcome.failure;
      if (quirk && !lacks.has(quirk)) {
        rejected.set(quirk, { isLasting: isQuirkLasting });
        continue;
      }
      if (error.code === "rejected") breaker.recordSuccess();
      else breaker.recordFailure(isTransient || error.code === "unavailable");
      if (!isTransient) throw error;

      if (retries++ >= policy.retries || (hasNext && breaker.isOpen)) throw error;
      if (waitMs >= clock.leftMs)
        throw new AwfError(error.code, `${error.message} ${deadlineMessage(waitMs, profile)}`);
      this.#emitDelay("retry", call.path, `${error.message} Trying again in ${formatSeconds(waitMs)}.`);
      await this.#sleep(waitMs, clock);
    }
  }

  /**
   * Waits for the endpoint's pause, the caps, the rate limits and the queue, and then makes one attempt. Only
   * the pause and the request itself count against the deadline.
   */
  async #attemptWhenReady(
    call: ModelCall,
    given: Omit<AttemptOptions, "deadlineMs">,
    clock: { leftMs: number },
  ): Promise<Exclude<AttemptResult, Blocked>> {
    const { breaker } = given;
    const { policy, endpoints, signal } = this.deps;
    const isOffline = given.profile.model.provider === "offline";
    const rateLimiter = isOffline ? undefined : this.deps.rateLimiter;
    const send = async (): Promise<AttemptResult> => {
      if (breaker.pausedUntil > Date.now()) return { isBlocked: true };
      const startedAt = performance.now();
      const outcome = await attempt(this.deps, call, { ...given, rateLimiter, deadlineMs: clock.leftMs });
      if ("failure" in outcome) clock.leftMs -= performance.now() - startedAt;
      return outcome;
    };

    for (;;) {
      const outcome = await (isOffline ? send() : endpoints.queue.withSlot(policy.maxInFlight, signal, send));
      if (!("isBlocked" in outcome)) return outcome;
      const pauseMs = breaker.pausedUntil - Date.now();
      if (pauseMs >= clock.leftMs) {
        const limited = `The endpoint ${breaker.endpoint} is over its rate limit.`;
        throw new AwfError("unavailable", `${limited} ${deadlineMessage(pauseMs, given.profile)}`);
      }
      if (pauseMs > 0) await this.#sleep(pauseMs, clock);
      else if (outcome.requestEnded) await outcome.requestEnded;
      else
        await this.#waitForRateLimit(call.path, maxPromptTokens(given.adapted) + given.profile.outputLimit);
    }
  }

  async #waitForRateLimit(path: string, tokens: number): Promise<void> {
    const { rateLimiter, policy } = this.deps;
    const limit = await rateLimiter.blockingLimit(tokens);
    if (!limit) return;
    if (policy.whenLimited === "refuse") throw new AwfError("rate_limit", `The limit ${limit} is reached.`);
    this.#emitDelay("rate_limit", path, `The limit ${limit} is reached. Waiting for room.`);
    do await this.#sleep(RATE_LIMIT_POLL_MS);
    while (await rateLimiter.blockingLimit(tokens));
  }

  async #sleep(ms: number, clock = { leftMs: 0 }): Promise<void> {
    const { signal } = this.deps;
    clock.leftMs -= ms;
    await sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
  }

  #emitDelay(kind: Extract<RunEvent, { type: "delay" }>["kind"], path: string, message: string): void {
    this.deps.emit({ type: "delay", kind, path, message });
  }

  /** Emits each warning only once, and returns the statements that store the new ones. */
  warn(messages: string[]): Statement[] {
    return messages.flatMap((message) => {
      if (this.#warned.has(message)) return [];
      this.#warned.add(message);
      this.deps.emit({ type: "warning", message });
      return this.deps.putWarning(message);
    });
  }
}

function backOff({ retryDelay }: RetryPolicy, retries: number, { isRateLimited }: RequestFailure): number {
  const ms = retryDelay * 1000 * 2 ** retries * (isRateLimited ? 4 : 1);
  return Math.min(MAX_BACK_OFF_MS, ms) * (0.5 + Math.random());
}

function formatSeconds(ms: number): string {
  return `${ms < 10_000 ? Number((ms / 1000).toPrecision(2)) : Math.ceil(ms / 1000)} s`;
}

function deadlineMessage(waitMs: number, { settingName }: Profile): string {
  return `A wait of ${formatSeconds(waitMs)} would pass the request's deadline, ${settingName("requestTimeout")}.`;
}
