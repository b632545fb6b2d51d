import { BatchEndpoint } from "../../models/batch/endpoint.js";
import { batchRecordsOf } from "../../models/batch/records.js";
import { Round, type RoundDeps } from "../../models/batch/round.js";
import { warningRecorder } from "../../models/gateway/warnings.js";
import { AwfError } from "../../spec/errors.js";
import type { Emit } from "../../spec/run/events.js";
import type { Probe } from "../../spec/run/probe.js";
import { describeWait } from "../../spec/run/waiting.js";
import type { Lease } from "../../store/database.js";
import type { Run } from "../../store/runs/run.js";
import { type BatchWait, putValues } from "../../store/runs/runs.js";
import { RunTexts } from "../../store/runs/texts.js";
import { putWarning } from "../../store/runs/usage.js";
import type { RunDeps } from "../dependencies.js";

/** In seconds. With no delay at all, a provider that refuses a batch would be asked again without a pause. */
const MIN_DELAY = 0.01;

export interface RoundAccess extends Pick<RoundDeps, "askPerson" | "signal"> {
  run: Run;
  lease: Lease;
  emit?: Emit;
  probe?: Probe;
}

/** Loads a run's current round of batches. */
export async function openRound(
  { store: { db, runs }, models, settings }: Pick<RunDeps, "store" | "models" | "settings">,
  { run, lease, signal, askPerson, emit = () => {}, probe }: RoundAccess,
): Promise<Round> {
  const texts = new RunTexts(db, run.id);
  const state = await runs.value(run.id, "roundState", texts);
  const deps: RoundDeps = {
    run: run.id,
    records: batchRecordsOf(db, run.id),
    endpoints: models.endpoints,
    retryDelay: Math.max(MIN_DELAY, settings.policy.retryDelay),
    signal,
    askPerson,
    probe,
    endpointOf: (target) => BatchEndpoint.find(models.ownProfiles, target, signal),
    commit: (statements) => db.write(statements, { lease, sync: true, exclusive: true }),
    putState: (roundState) => putValues(texts, { roundState }),
    warn: warningRecorder(emit, (message) => [putWarning(run.id, message)]),
  };
  // A run that is resumed without batch collects what it has submitted, and submits no more.
  return new Round(deps, run.options.batch ? state : { ...state, requests: 0 });
}

/** What to store of a run that sleeps at this node. */
export async function waitOf(round: Round, { options }: Run, node: string): Promise<BatchWait> {
  const { batch, wakeAt } = await round.progress();
  return { wakeAt, activity: { node, batch: { ...batch, expectedRounds: options.expectedRounds } } };
}

/** Takes the place of `askPerson` where the run is not executing, and so cannot wait for an answer. */
export const withoutPerson: RoundAccess["askPerson"] = (request) =>
  Promise.reject(new AwfError(request.kind, describeWait({ ...request, id: "", path: "" })));
