/** Connects the code that handles batches to a run's store, settings and models. */
import type { CollectDeps } from "../../models/batch/collect.js";
import { BatchEndpoint } from "../../models/batch/endpoint.js";
import type { LocateDeps } from "../../models/batch/locate.js";
import { pollDelayMs, progressOfRound, type RoundView } from "../../models/batch/progress.js";
import { batchRecordsOf } from "../../models/batch/records.js";
import { warningRecorder } from "../../models/gateway/warnings.js";
import type { Emit } from "../../spec/run/events.js";
import type { Lease } from "../../store/database.js";
import type { RoundState, Run } from "../../store/runs/run.js";
import type { BatchWait } from "../../store/runs/sleeping.js";
import { putWarning } from "../../store/runs/usage.js";
import type { Store } from "../../store/store.js";
import type { RunDeps } from "../dependencies.js";

type Deps = Pick<RunDeps, "store" | "models" | "settings">;

/** In seconds. With no delay at all, a provider that refuses a batch would be asked again without a pause. */
const MIN_DELAY = 0.01;

/** What is needed to look at a run's batches. */
export function batchReader({ store, models, settings }: Deps, run: string, signal: AbortSignal): LocateDeps {
  return {
    records: batchRecordsOf(store.db, run),
    retryDelay: Math.max(MIN_DELAY, settings.policy.retryDelay),
    endpointOf: (target) => BatchEndpoint.find(models.ownProfiles, target, signal),
  };
}

/** What is needed to change them too. */
export function batchWriter(
  deps: Deps,
  lease: Lease,
  signal: AbortSignal,
  emit: Emit,
): LocateDeps & CollectDeps {
  const { run } = lease;
  return {
    ...batchReader(deps, run, signal),
    run,
    endpoints: deps.models.endpoints,
    commit: (statements) => deps.store.db.write(statements, { lease, sync: true, exclusive: true }),
    warn: warningRecorder(emit, (message) => [putWarning(run, message)]),
  };
}

/** A run that is resumed without batch collects what it has submitted, and submits no more. */
export async function roundStateOf({ runs }: Store, { id, options }: Run): Promise<RoundState> {
  const state = await runs.value(id, "roundState");
  return options.batch ? state : { ...state, isSending: false };
}

/** What to store of a run that sleeps at this node. */
export function waitOf(
  view: RoundView,
  { options, activity }: Run,
  node: string,
  retryDelay: number,
): BatchWait {
  const progress = progressOfRound(view);
  // While the provider cannot be asked, the last count stands.
  const before = activity?.batch?.round === progress.round ? activity.batch.finished : 0;
  const batch = {
    ...progress,
    finished: Math.max(before, progress.finished),
    expectedRounds: options.expectedRounds,
  };
  return { wakeAt: Date.now() + pollDelayMs(progress.startedAt, retryDelay), activity: { node, batch } };
}
