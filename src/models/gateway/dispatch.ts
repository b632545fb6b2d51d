import { setTimeout as sleep } from "node:timers/promises";
import { AwfError } from "../../spec/errors.js";
import type { Emit } from "../../spec/run/events.js";
import type { Probe } from "../../spec/run/probe.js";
import type { Statement } from "../../store/database.js";
import type { RateLimiter } from "../../store/rate-limits.js";
import type { HeldUp, Ledger } from "../../store/runs/ledger.js";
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
const PACE_POLL_MS = 200;

/** How hard, and how fast, requests are tried. */
export interface RetryPolicy {
  retries: number;
  /** The seconds before the first retry. Each later one waits twice as long. */
  retryDelay: number;
  maxInFlight: number;
  whenLimited: "wait" | "refuse";
}

export interface DispatcherDeps {
  policy: RetryPolicy;
  endpoints: Endpoints;
  pace: RateLimiter;
  ledger: Ledger;
  signal: AbortSignal;
  emit: Emit;
  probe?: Probe;
  /** What stores a warning with the run. */
  putWarning: (message: string) => Statement[];
}

/** Gets a reply from the first of an agent's models that gives one. It is the one owner of retries. */
export class Dispatcher {
  readonly #warned = new Set<string>();

  constructor(private readonly parts: DispatcherDeps) {}

  async send(call: ModelCall, first: Profile): Promise<StoredReply> {
    const chain = [first, ...first.fallbacks];
    let cause: AwfError | undefined;
    for (const [index, profile] of chain.entries()) {
      const breaker = this.parts.endpoints.breakerFor(profile.model, profile.apiKey);
      const hasNext = index < chain.length - 1;
      // The last model is tried whatever its breaker says, since there is nothing else to do.
      if (hasNext && !breaker.allowsRequest()) continue;
      const notes =
        index > 0
          ? [`The model ${first.model.name} failed, so ${profile.model.name} answered in its place.`]
          : [];
      try {
        return await this.#sendWithRetries(call, profile, { breaker, hasNext, notes });
      } catch (error) {
        if (!(error instanceof AwfError)) throw error;
        // What a fallback rejects, the first model may still take once it is back.
        const code = index > 0 && error.code === "rejected" ? "unavailable" : error.code;
        if (code !== "endpoint" && code !== "unavailable") throw error;
        if (hasNext) this.#tell(call.path, `${error.message} Trying ${chain[index + 1]?.model.name}.`);
        cause = new AwfError(
          code,
          cause ? `${cause.message} Its fallback failed too: ${error.message}` : error.message,
        );
      }
    }
    throw cause;
  }

  /** Tries one model until it answers, its retries are spent, or its deadline would pass. */
  async #sendWithRetries(
    call: ModelCall,
    profile: Profile,
    place: { breaker: CircuitBreaker; hasNext: boolean; notes: string[] },
  ): Promise<StoredReply> {
    const { policy, endpoints } = this.parts;
    const { breaker, hasNext, notes } = place;
    const { model } = profile;
    const learnt = await endpoints.quirksOf(model);
    const refused = new Map<Quirk, { isLasting: boolean }>();
    const clock = { leftMs: profile.requestTimeout * 1000 };

    for (let retries = 0; ; ) {
      const lacks = new Set([...profile.lacks, ...learnt, ...refused.keys()]);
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
      const outcome = await this.#inTurn(
        { ...call, record },
        { profile, adapted, lacks, breaker, mayRetry: retries < policy.retries, onFailure },
        clock,
      );
      if ("reply" in outcome) {
        breaker.recordSuccess();
        // Only a reply shows that the refused parts were what stood in the way.
        for (const [quirk, { isLasting }] of refused)
          if (isLasting) await endpoints.recordQuirk(model, quirk);
        if (ranOutWhileReasoning(profile, outcome.reply)) await endpoints.recordQuirk(model, "short_limit");
        return outcome.reply;
      }

      const { error, quirk, isQuirkLasting, isTransient } = outcome.failure;
      if (quirk && !lacks.has(quirk)) {
        refused.set(quirk, { isLasting: isQuirkLasting });
        continue;
      }
      if (error.code === "rejected") breaker.recordSuccess();
      else breaker.recordFailure(isTransient || error.code === "unavailable");
      if (!isTransient) throw error;

      if (retries++ >= policy.retries || (hasNext && breaker.isOpen)) throw error;
      if (waitMs >= clock.leftMs)
        throw new AwfError(error.code, `${error.message} ${pastDeadline(waitMs, profile)}`);
      this.#tell(call.path, `${error.message} Trying again in ${seconds(waitMs)}.`);
      await this.#sleep(waitMs, clock);
    }
  }

  /** Waits for the endpoint's pause, the caps, the rate limits and the queue. Only the pause and the request use up the deadline. */
  async #inTurn(
    call: ModelCall,
    given: Omit<AttemptOptions, "deadlineMs">,
    clock: { leftMs: number },
  ): Promise<Exclude<AttemptResult, HeldUp>> {
    const { breaker } = given;
    const { policy, endpoints, signal } = this.parts;
    const isOffline = given.profile.model.provider === "offline";
    const pace = isOffline ? undefined : this.parts.pace;
    const send = async (): Promise<AttemptResult> => {
      if (breaker.pausedUntil > Date.now()) return { isHeldUp: true };
      const startedAt = performance.now();
      const outcome = await attempt(this.parts, call, { ...given, pace, deadlineMs: clock.leftMs });
      if ("failure" in outcome) clock.leftMs -= performance.now() - startedAt;
      return outcome;
    };

    for (;;) {
      const outcome = await (isOffline ? send() : endpoints.queue.withSlot(policy.maxInFlight, signal, send));
      if (!("isHeldUp" in outcome)) return outcome;
      const pauseMs = breaker.pausedUntil - Date.now();
      if (pauseMs >= clock.leftMs)
        throw new AwfError(
          "unavailable",
          `The endpoint ${breaker.endpoint} is over its rate limit. ${pastDeadline(pauseMs, given.profile)}`,
        );
      if (pauseMs > 0) await this.#sleep(pauseMs, clock);
      else if (outcome.landing) await outcome.landing;
      else await this.#keepPace(call.path, maxPromptTokens(given.adapted) + given.profile.outputLimit);
    }
  }

  async #keepPace(path: string, tokens: number): Promise<void> {
    const { pace, policy } = this.parts;
    const limit = await pace.blockingLimit(tokens);
    if (!limit) return;
    if (policy.whenLimited === "refuse") throw new AwfError("rate_limit", `The limit ${limit} is reached.`);
    this.#tell(path, `The limit ${limit} is reached. Waiting for room.`);
    do await this.#sleep(PACE_POLL_MS);
    while (await pace.blockingLimit(tokens));
  }

  async #sleep(ms: number, clock = { leftMs: 0 }): Promise<void> {
    const { signal } = this.parts;
    clock.leftMs -= ms;
    await sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
  }

  #tell(path: string, message: string): void {
    this.parts.emit({ type: "delay", path, message });
  }

  /** Tells each once, and gives the statements that store them. */
  warn(messages: string[]): Statement[] {
    return messages
      .filter((message) => !this.#warned.has(message))
      .flatMap((message) => {
        this.#warned.add(message);
        this.parts.emit({ type: "warning", message });
        return this.parts.putWarning(message);
      });
  }
}

function backOff({ retryDelay }: RetryPolicy, retries: number, { isRateLimited }: RequestFailure): number {
  return (
    Math.min(MAX_BACK_OFF_MS, retryDelay * 1000 * 2 ** retries * (isRateLimited ? 4 : 1)) *
    (0.5 + Math.random())
  );
}

function seconds(ms: number): string {
  return `${ms < 10_000 ? Number((ms / 1000).toPrecision(2)) : Math.ceil(ms / 1000)} s`;
}

function pastDeadline(waitMs: number, { settingName }: Profile): string {
  return `A wait of ${seconds(waitMs)} would pass the request's deadline, ${settingName("requestTimeout")}.`;
}
