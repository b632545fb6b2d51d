import { hasFixedLimit, type Profile } from "../profile.js";
import type { ModelCall } from "./attempt.js";
import type { Outage } from "./breaker.js";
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

/** Tests whether an outage is over, with a request so small that it holds almost nothing of a cap if it is lost. */
export async function sendProbe(
  deps: PacingDeps,
  waiting: ModelCall,
  profile: Profile,
  outage: Outage,
): Promise<void> {
  const { breaker } = outage;
  const call: ModelCall = {
    request: PROBE_REQUEST,
    agent: "(probe)",
    path: `${waiting.path}/probe`,
    holdBack: waiting.holdBack,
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
    maySend: () => !outage.isOver && breaker.pauseMs <= 0,
    onFailure: ({ retryAfterMs }) => breaker.pause(retryAfterMs ?? 0),
  });
  if (!outcome) return;
  if ("failure" in outcome && outcome.failure.mayBeOutage) {
    breaker.recordFailure(true);
    outage.cause = outcome.failure;
    outage.failedProbes++;
  } else {
    // Even a refusal shows that the endpoint is up. The waiting requests will find out if it applies to them.
    breaker.recordSuccess();
    outage.isOver = true;
  }
}
