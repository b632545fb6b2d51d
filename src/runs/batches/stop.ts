import { cancelBatches } from "../../models/batch/cancel.js";
import { asAwfError } from "../../spec/errors.js";
import type { Emit } from "../../spec/run/events.js";
import type { Result } from "../../spec/run/result.js";
import { forgetBatchFailures, hasBatchWork } from "../../store/runs/batches.js";
import type { Run } from "../../store/runs/run.js";
import { putValues } from "../../store/runs/runs.js";
import { RunTexts } from "../../store/runs/texts.js";
import type { RunDeps } from "../dependencies.js";
import { progressFromJournal } from "../history/replay.js";
import { resultOf } from "../result.js";
import { batchWriter, roundStateOf } from "./access.js";

const STOPPING = "Waiting for the provider to stop the run's batches, which can take ten minutes.";

/**
 * Cancels the batches of a run that has stopped, and waits to collect what they have finished. The run is not claimed
 * for this, since another may have its thread by now. The writes hold only for as long as nobody resumes it.
 */
export async function withBatchesStopped(
  deps: RunDeps,
  result: Result,
  emit: Emit = () => {},
): Promise<Result> {
  const { store, lifetime } = deps;
  if (lifetime.isClosed || !(await hasBatchWork(store.db, result.run))) return result;
  const run = await store.runs.get(result.run);
  if (run.status === "running") return result;
  if (result.openBatches) emit({ type: "progress", message: STOPPING });
  const obstacles = await lifetime
    .track(({ signal }) => stopBatches(deps, run, signal, emit))
    .catch((thrown: unknown) => {
      const { code, message } = asAwfError(thrown);
      return code === "lease_lost" ? [] : [message];
    });
  const stopped = await resultOf(store, await store.runs.get(run.id));
  if (obstacles.length === 0) return stopped;
  return {
    ...stopped,
    reason: [stopped.reason, "A batch could not be stopped or collected.", ...obstacles].join(" ").trim(),
  };
}

async function stopBatches(deps: RunDeps, run: Run, signal: AbortSignal, emit: Emit): Promise<string[]> {
  const access = batchWriter(deps, { run: run.id, fence: run.fence }, signal, emit);
  const texts = new RunTexts(deps.store.db, run.id);
  await access.commit(
    putValues(texts, {
      roundState: { ...(await roundStateOf(deps.store, run)), isSending: false, stop: undefined },
    }),
  );
  const obstacles = await cancelBatches({ ...access, signal });
  const { unfinished } = await progressFromJournal(deps, run, signal, texts);
  await access.commit([...putValues(texts, { unfinished }), forgetBatchFailures(run.id)]);
  return obstacles;
}
