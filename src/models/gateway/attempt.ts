import { untilAborted } from "../../spec/async.js";
import { AwfError, asAwfError } from "../../spec/errors.js";
import type { Emit } from "../../spec/run/events.js";
import type { Probe } from "../../spec/run/probe.js";
import { plural } from "../../spec/values.js";
import type { Statement } from "../../store/database.js";
import type { RateLimiter } from "../../store/rate-limits.js";
import type { Blocked, HoldBack, Ledger, LedgerRequest } from "../../store/runs/ledger.js";
import { MODEL_DEFAULTS } from "../limits.js";
import { withoutStreamedThinking } from "../markup/streaming.js";
import { type ModelReply, type ModelRequest, maxPromptTokens } from "../model.js";
import { hasFixedLimit, type Profile } from "../profile.js";
import type { Quirks } from "../quirks.js";
import { keyToRedact, redactKeyInStream } from "../redact-key.js";
import type { CircuitBreaker } from "./breaker.js";
import type { Endpoints } from "./endpoints.js";
import { classifyFailure, type RequestFailure } from "./failures.js";
import { beginTrace } from "./langchain-callbacks.js";
import { watchForLoop } from "./repetition.js";
import { actResultOf, checkReply, type StoredReply, settlementOf, toStoredReply } from "./stored-reply.js";

/** A lower output limit would only pay for a truncated reply. */
const MIN_OUTPUT_TOKENS = 64;

/** One model call, which may take several attempts. */
export interface ModelCall {
  request: ModelRequest;
  agent: string;
  path: string;
  holdBack?: HoldBack;
  /** Whether to stream the reply to the run's observer. */
  streamsToObserver: boolean;
  /** Called as each attempt starts. It returns a function that gets that attempt's text as it arrives. */
  listen?: () => (text: string) => void;
  /** The run can do without the reply, so the call waits for no outage. */
  isOptional?: boolean;
  /** The call only tests the endpoint, so LangChain's callbacks are not told of it. */
  isProbe?: boolean;
  /** The lowest output limit at which the call is worth making. */
  minOutputLimit: number;
  /** Returns the statements to commit together with the reply's cost. */
  record: (reply: StoredReply) => Statement[];
}

export interface AttemptOptions {
  profile: Profile;
  /** The request, adapted to this model. */
  adapted: ModelRequest;
  lacks: Quirks;
  breaker: CircuitBreaker;
  deadlineMs: number;
  mayRetry: boolean;
  rateLimiter?: RateLimiter;
  /** Called before the ledger releases the next request, so that a rate limit can pause that request. */
  onFailure: (failure: RequestFailure) => void;
}

export type AttemptResult = { reply: StoredReply } | { failure: RequestFailure } | Blocked;

/** What the ledger must reserve for one attempt at a call. */
export function ledgerRequestFor(
  {
    agent,
    path,
    holdBack,
    minOutputLimit,
  }: Pick<ModelCall, "agent" | "path" | "holdBack" | "minOutputLimit">,
  {
    profile,
    adapted,
    lacks,
    rateLimiter,
  }: Pick<AttemptOptions, "profile" | "adapted" | "lacks" | "rateLimiter">,
): LedgerRequest {
  const { model, price } = profile;
  const most =
    profile.isLimitRaised && lacks.has("long_limit") ? MODEL_DEFAULTS.maxOutputTokens : profile.outputLimit;
  const least = hasFixedLimit(profile) ? most : Math.min(most, Math.max(minOutputLimit, MIN_OUTPUT_TOKENS));
  const inputTokens = maxPromptTokens(adapted);
  const outputTokens = { most, least };
  return {
    path,
    agent,
    provider: model.provider,
    model: model.name,
    price,
    inputTokens,
    outputTokens,
    holdBack,
    rateLimiter,
  };
}

/** Sends one request. Reserves its maximum cost in the ledger first, and settles the actual cost after. */
export async function attempt(
  run: { ledger: Ledger; endpoints: Endpoints; signal: AbortSignal; emit: Emit; probe?: Probe },
  call: ModelCall,
  options: AttemptOptions,
): Promise<AttemptResult> {
  const { ledger, endpoints, signal, emit } = run;
  const { agent, path } = call;
  const { profile, adapted, lacks, breaker, deadlineMs, onFailure } = options;
  const { model } = profile;
  const key = keyToRedact(profile.apiKey);
  const reservation = await ledger.reserve(ledgerRequestFor(call, options), signal);
  if ("isBlocked" in reservation) return reservation;
  const { outputLimit, loweredBy: lowered = false } = reservation;
  if (signal.aborted) await ledger.settle(reservation, { state: "unbilled" }, []);
  signal.throwIfAborted();

  const { messages } = adapted;
  const probed = run.probe?.({
    kind: "model",
    path,
    agent,
    provider: model.provider,
    model: model.name,
    url: model.url,
    outputLimit,
    messages,
  });
  const trace = call.isProbe ? undefined : await beginTrace(model, adapted, { agent, path });
  const listener = call.listen?.();
  const redactor = redactKeyInStream(key, (text) => {
    listener?.(text);
    trace?.onText?.(text);
    if (call.streamsToObserver) emit({ type: "token", path, agent, text });
  });
  const controller = endpoints.controllers.take();
  // Retrying a local model is free. The last attempt is not stopped, in case the repetition is intended.
  const stopLoop = (): void => controller.abort(new Error("its model began to repeat itself"));
  const watch = profile.serverInfo.isLocal && options.mayRetry ? watchForLoop(stopLoop) : undefined;
  const streams =
    profile.stream ?? (call.streamsToObserver || (listener ?? trace?.onText ?? watch) !== undefined);
  const emitText = withoutStreamedThinking(redactor.write);
  const onChunk = (text: string): void => {
    watch?.(text);
    emitText(text);
  };
  const onText = streams ? onChunk : undefined;
  const timer = setTimeout(() => controller.abort(timeoutError(profile)), deadlineMs);
  // A local server queues requests, so restart the timeout whenever it answers another one.
  const restartTimeout = (): unknown => timer.refresh();
  if (profile.serverInfo.isLocal) breaker.onAnswer.add(restartTimeout);
  const sentAt = performance.now();
  let answer: ModelReply | undefined;
  try {
    const { server } = profile.serverInfo;
    const sending = { outputLimit, signal: controller.signal, lacks, server, tap: probed?.tap, onText };
    const send = (): Promise<ModelReply> => model.reply(adapted, sending);
    answer = await untilAborted(untilAborted(probed?.within?.(send) ?? send(), controller.signal), signal);
    checkReply(profile, adapted, answer);
    redactor.end();
  } catch (thrown) {
    const failure = classifyFailure(thrown, profile);
    const hasTimedOut = controller.signal.reason?.code === "timeout";
    // All attempts share one deadline, so a timeout leaves no time for a retry.
    if (hasTimedOut) failure.isTransient = false;
    // A server that has answered is up, and a local one that is slow is busy.
    const isUp = hasTimedOut ? profile.serverInfo.isLocal : answer !== undefined || controller.signal.aborted;
    if (isUp || signal.aborted) failure.mayBeOutage = false;
    controller.abort();
    onFailure(failure);
    probed?.end({ error: signal.aborted ? asAwfError(signal.reason) : failure.error });
    const state = failure.mayBeBilled || signal.aborted ? "lost" : "unbilled";
    await ledger.settle(reservation, { state }, []);
    await trace?.fail(failure.error);
    signal.throwIfAborted();
    return { failure };
  } finally {
    clearTimeout(timer);
    breaker.onAnswer.delete(restartTimeout);
  }

  const reply = toStoredReply(answer, profile, {
    request: call.request,
    adapted,
    limit: outputLimit,
    lowered,
    ms: Math.round(performance.now() - sentAt),
  });
  const settlement = settlementOf(reply, profile, adapted);
  probed?.end(actResultOf(reply, settlement));
  await ledger.settle(reservation, settlement, call.record(reply));
  endpoints.controllers.giveBack(controller);
  await trace?.end(reply);
  emit({ type: "model", path, agent, usage: { ...ledger.usage } });
  return { reply };
}

function timeoutError({ requestTimeout, settingName }: Profile): AwfError {
  const time = plural(requestTimeout, "second");
  return new AwfError("timeout", `it did not finish within ${time}. Raise ${settingName("requestTimeout")}`);
}
