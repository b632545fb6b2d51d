/** Executes a run whose requests go in batches: a pass through its graph gathers them, and a round gets their replies. */
import { Gatherer } from "../../models/batch/gatherer.js";
import { Round, type RoundDeps } from "../../models/batch/round.js";
import { asAwfError, isWait } from "../../spec/errors.js";
import { dropOpenRequests } from "../../store/runs/inbox.js";
import { dropPartialResults, putValues } from "../../store/runs/runs.js";
import type { BatchWait } from "../../store/runs/sleeping.js";
import type { RunDeps } from "../dependencies.js";
import { loadProgress } from "../result.js";
import type { Execution } from "../setup/node-services.js";
import type { RunProgress } from "../verdict.js";
import { batchWriter, roundStateOf, waitOf } from "./access.js";

/** The path of a request to a person about a batch. No step can have it. */
const BATCH_PATH = "$batch";

/** How far a run has got. `wait` is set if it must now sleep until its batches have ended. */
export type RoundsOutcome = RunProgress & { wait?: BatchWait };

export async function executeRounds(
  deps: RunDeps,
  execution: Execution,
  runGraph: (execution: Execution) => Promise<RunProgress>,
): Promise<RoundsOutcome> {
  const { store } = deps;
  const { run, lease, texts, signal, emit, probe } = execution;
  const { batch, minBatch = 1 } = run.options;
  const access: RoundDeps = {
    ...batchWriter(deps, lease, signal, emit),
    probe,
    putState: (roundState) => putValues(texts, { roundState }),
    askPerson: (request, options) => store.inbox.ask(lease, BATCH_PATH, request, options),
  };
  const { records, commit, warn, retryDelay } = access;
  const directSteps = new Set<string>();
  let progress: RunProgress | undefined;
  try {
    const round = new Round(access, await roundStateOf(store, run));
    // A batch that could not be found before may be found now.
    await commit([dropOpenRequests(run.id, BATCH_PATH)]);
    for (;;) {
      const left = await round.advance();
      if (left) {
        progress ??= await loadProgress(store, run.id, texts);
        const node = progress.state.$route.at(-1)?.to ?? progress.spec.start;
        return { ...progress, wait: waitOf(left, run, node, retryDelay) };
      }
      await commit([dropPartialResults(run.id)]);
      const gatherer = batch ? new Gatherer(records, await records.failures(), directSteps) : undefined;
      progress = await runGraph({ ...execution, gatherer });
      const steps = gatherer?.steps ?? [];
      if (steps.length === 0) return progress;
      // A step that waits for a person, or has met a limit, may still have gathered requests beside that.
      const { error } = progress;
      if (!error || !(isWait(error) || error.code === "cap" || error.code === "account")) {
        await commit(records.withdrawUnsent());
        return progress;
      }
      if (steps.length >= minBatch) await round.begin(steps.length);
      else {
        for (const step of steps) directSteps.add(step);
        await commit([
          ...records.withdrawUnsent(),
          ...warn([`Rounds of fewer than ${minBatch} requests were sent directly, at the standard price.`]),
        ]);
      }
    }
  } catch (error) {
    return { ...(progress ?? (await loadProgress(store, run.id, texts))), error: asAwfError(error) };
  }
}
