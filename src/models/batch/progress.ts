/** What can be told of a round from one look at its batches. */
import type { BatchProgress } from "../../spec/run/batch.js";
import type { RoundState } from "../../store/runs/run.js";
import type { LocatedBatch } from "./locate.js";

const MAX_POLL_MS = 60_000;

export interface RoundView {
  state: RoundState;
  /** The batches that are not collected. */
  open: LocatedBatch[];
  unsent: number;
}

/** One batch is submitted at a time, since only the fate of the last one tells whether the queue has room. */
export function maySubmit({ state, open, unsent }: RoundView): boolean {
  if (!state.isSending || unsent === 0 || Date.now() < (state.refusal?.retryAt ?? 0)) return false;
  const isUndecided = (located: LocatedBatch): boolean =>
    located.state === "open" ? located.status.phase === "validating" : located.state !== "candidates";
  return !open.some(isUndecided);
}

export function isRoundOver({ state, open, unsent }: RoundView): boolean {
  return open.length === 0 && (unsent === 0 || !state.isSending);
}

/** Whether a process that took the run now would have anything to do. */
export function needsWork(view: RoundView): boolean {
  const isDue = ({ state, hasNews }: LocatedBatch): boolean =>
    hasNews || ["ended", "absent", "unknown"].includes(state);
  return isRoundOver(view) || view.open.some(isDue) || maySubmit(view);
}

/** How many of the run's requests the provider has taken into its queue. */
export function queuedIn(open: LocatedBatch[]): number {
  const queued = open.filter((located) => located.state === "open" && located.status.phase !== "validating");
  return queued.reduce((sum, { batch }) => sum + batch.size, 0);
}

export function progressOfRound({
  state: { round, requests, since, refusal },
  open,
  unsent,
}: RoundView): BatchProgress {
  const unfinished = open.map((located) =>
    "status" in located
      ? located.batch.size - located.status.succeeded - located.status.failed
      : located.batch.size,
  );
  const finished = unfinished.reduce((rest, count) => rest - count, requests - unsent);
  const [why] = open.flatMap((located) => ("why" in located ? located.why : []));
  const reason =
    why ??
    (unsent > 0 && refusal
      ? `The provider is not accepting more batches for now. ${refusal.message}`
      : undefined);
  const ids = open.flatMap(({ batch }) => batch.remoteId ?? []);
  return { round, requests, finished, unsent, ids, startedAt: since, checkedAt: Date.now(), reason };
}

/** The longer a wait has lasted, the less often the provider is asked. */
export function pollDelayMs(since: number, retryDelay: number): number {
  return Math.round(Math.min(MAX_POLL_MS, Math.max(retryDelay * 1000, (Date.now() - since) / 5)));
}
