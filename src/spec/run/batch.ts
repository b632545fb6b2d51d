import { formatDuration, plural } from "../values.js";

/** What a run waits for while its requests are in a provider's batches. Times are in ms since 1970. */
export interface BatchProgress {
  /** A round is all of the requests that the run could make at one time. The first is 1. */
  round: number;
  /** The estimate from the run's start. It is unset if the run began without batches. */
  expectedRounds?: number;
  requests: number;
  /** The requests that have an outcome. Anthropic counts them only when a batch has ended. */
  finished: number;
  /** The requests that wait for room in the provider's queue. */
  unsent: number;
  /** The provider's ids of the batches that are open. */
  ids: string[];
  /** When the round began. */
  startedAt: number;
  /** When the provider was last asked. */
  checkedAt: number;
  /** What is delaying the round, such as a full queue. */
  reason?: string;
}

export function describeRound({
  round,
  expectedRounds = 0,
  requests,
  finished,
  unsent,
}: BatchProgress): string {
  const of = expectedRounds >= round ? ` of about ${expectedRounds}` : "";
  const waiting = unsent > 0 ? `, ${unsent.toLocaleString("en")} not sent yet` : "";
  return `batch round ${round}${of}: ${finished.toLocaleString("en")} of ${plural(requests, "request")} finished${waiting}`;
}

export function describeBatchWait(progress: BatchProgress): string {
  const { startedAt, checkedAt, reason } = progress;
  const age =
    checkedAt - startedAt >= 1000
      ? ` The round began ${formatDuration(checkedAt - startedAt)} before the last check.`
      : "";
  return `It waits for ${describeRound(progress)}.${age}${reason ? ` ${reason}` : ""}`;
}
