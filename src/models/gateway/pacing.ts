import { setTimeout as sleep } from "node:timers/promises";
import { AwfError } from "../../spec/errors.js";
import { extend } from "../../spec/objects.js";
import type { Emit } from "../../spec/run/events.js";
import type { Probe } from "../../spec/run/probe.js";
import type { RateLimiter } from "../../store/rate-limits.js";
import type { Blocked, Ledger } from "../../store/runs/ledger.js";
import { maxPromptTokens } from "../model.js";
import { type AttemptOptions, type AttemptResult, attempt, type ModelCall } from "./attempt.js";
import type { Endpoints } from "./endpoints.js";

const RATE_LIMIT_POLL_MS = 200;

/** How often failed requests are retried, and how many requests are sent at once. */
export interface RetryPolicy {
  retries: number;
  /** The seconds before the first retry. Each later retry waits twice as long. */
  retryDelay: number;
  /** The most seconds to wait for an endpoint that is down. With 0, a run does not wait. */
  outageTimeout: number;
  maxInFlight: number;
  whenLimited: "wait" | "refuse";
}

export interface PacingDeps {
  policy: RetryPolicy;
  endpoints: Endpoints;
  rateLimiter: RateLimiter;
  ledger: Ledger;
  signal: AbortSignal;
  emit: Emit;
  probe?: Probe;
}

/** What is left of a request's deadline. Time in the queue does not count against it. */
export interface Deadline {
  leftMs: number;
}

interface PacedAttempt extends Omit<AttemptOptions, "deadlineMs" | "rateLimiter"> {
  deadline: Deadline;
  /** Asked when the request has reached the front of the queue, since the endpoint may have failed meanwhile. */
  maySend: () => boolean;
}

/** Waits for the queue, the caps and the rate limits, and then makes one attempt, unless `maySend` says no. */
export async function attemptWhenReady(
  deps: PacingDeps,
  call: ModelCall,
  { deadline, maySend, ...options }: PacedAttempt,
): Promise<Exclude<AttemptResult, Blocked> | undefined> {
  const { policy, endpoints, signal } = deps;
  const isOffline = options.profile.model.provider === "offline";
  const rateLimiter = isOffline ? undefined : deps.rateLimiter;
  const send = async (): Promise<AttemptResult | undefined> => {
    if (!maySend()) return undefined;
    const startedAt = performance.now();
    const outcome = await attempt(deps, call, extend(options, { rateLimiter, deadlineMs: deadline.leftMs }));
    if ("failure" in outcome) deadline.leftMs -= performance.now() - startedAt;
    return outcome;
  };

  for (;;) {
    const outcome = await (isOffline ? send() : endpoints.queue.withSlot(policy.maxInFlight, signal, send));
    if (!outcome || !("isBlocked" in outcome)) return outcome;
    if (outcome.requestEnded) await outcome.requestEnded;
    else
      await waitForRateLimit(deps, call.path, maxPromptTokens(options.adapted) + options.profile.outputLimit);
  }
}

async function waitForRateLimit(deps: PacingDeps, path: string, tokens: number): Promise<void> {
  const { rateLimiter, policy, emit, signal } = deps;
  const limit = await rateLimiter.blockingLimit(tokens);
  if (!limit) return;
  if (policy.whenLimited === "refuse") throw new AwfError("rate_limit", `The limit ${limit} is reached.`);
  emit({
    type: "delay",
    kind: "rate_limit",
    path,
    message: `The limit ${limit} has been reached, so the request is waiting.`,
  });
  do await sleepUnlessStopped(RATE_LIMIT_POLL_MS, signal);
  while (await rateLimiter.blockingLimit(tokens));
}

/** Throws the signal's own reason, which says why the run stopped. */
export async function sleepUnlessStopped(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
}
