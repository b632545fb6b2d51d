import { asAwfError } from "../../spec/errors.js";
import type { Result } from "../../spec/run/result.js";
import { forgetBatchFailures, hasBatchWork } from "../../store/runs/batches.js";
import type { Run } from "../../store/runs/run.js";
import { putValues } from "../../store/runs/runs.js";
import { RunTexts } from "../../store/runs/texts.js";
import type { RunDeps } from "../dependencies.js";
import { progressFromJournal } from "../history/replay.js";
import { resultOf } from "../result.js";
import { openRound, withoutPerson } from "./open-round.js";

/**
 * Cancels the batches of a run that has stopped, and waits to collect what they have finished. The run is not claimed
 * for this, since another may have its thread by now. The writes hold only for as long as nobody resumes it.
 */
export async function withBatchesStopped(deps: RunDeps, run: Run, signal: AbortSignal): Promise<Result> {
  const { store } = deps;
  if (!(await hasBatchWork(store.db, run.id))) return resultOf(store, run);
  const lease = { run: run.id, fence: run.fence };
  try {
    const round = await openRound(deps, { run, lease, signal, askPerson: withoutPerson });
    const { collected, obstacles } = await round.cancel();
    if (collected > 0) {
      const texts = new RunTexts(store.db, run.id);
      const { unfinished } = await progressFromJournal(deps, run, signal, texts);
      await store.db.write([...putValues(texts, { unfinished }), forgetBatchFailures(run.id)], { lease });
    }
    return withObstacles(await resultOf(store, run), obstacles);
  } catch (thrown) {
    const { code, message } = asAwfError(thrown);
    return withObstacles(
      await resultOf(store, await store.runs.get(run.id)),
      code === "lease_lost" ? [] : [message],
    );
  }
}

/** Does the same for a run that has just been cancelled in this process. */
export async function stopBatchesOf(deps: RunDeps, result: Result): Promise<Result> {
  const { store, lifetime } = deps;
  if (lifetime.isClosed || !(await hasBatchWork(store.db, result.run))) return result;
  const run = await store.runs.get(result.run);
  return run.status === "cancelled"
    ? lifetime.track(({ signal }) => withBatchesStopped(deps, run, signal))
    : result;
}

function withObstacles(result: Result, obstacles: string[]): Result {
  if (obstacles.length === 0) return result;
  const warning = `A batch could not be stopped, and may still be billed. ${obstacles.join(" ")} Cancel the run again, or resume it to collect that batch.`;
  return { ...result, reason: [result.reason, warning].filter(Boolean).join(" ") };
}
