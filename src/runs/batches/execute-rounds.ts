/** Executes a run whose requests go in batches: a pass through its graph gathers them, and a round gets their replies. */
import { Gatherer } from "../../models/batch/gatherer.js";
import { batchRecordsOf } from "../../models/batch/records.js";
import { asAwfError, isWait } from "../../spec/errors.js";
import { dropOpenRequests } from "../../store/runs/inbox.js";
import { type BatchWait, dropPartialResults } from "../../store/runs/runs.js";
import type { RunDeps } from "../dependencies.js";
import { loadProgress } from "../result.js";
import type { Execution } from "../setup/node-services.js";
import type { RunProgress } from "../verdict.js";
import { openRound, type RoundAccess, waitOf } from "./open-round.js";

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
  const { run, lease, texts } = execution;
  const { batch, minBatch = 1 } = run.options;
  const records = batchRecordsOf(store.db, run.id);
  const askPerson: RoundAccess["askPerson"] = (request) => store.inbox.ask(lease, BATCH_PATH, request, {});
  const direct = new Set<string>();
  let progress: RunProgress | undefined;
  try {
    const round = await openRound(deps, { ...execution, askPerson });
    // A batch that could not be found before may be found now.
    await store.db.write([dropOpenRequests(run.id, BATCH_PATH)], { lease });
    while (await round.advance()) {
      await store.db.write([dropPartialResults(run.id)], { lease });
      const gatherer = batch ? new Gatherer(records, await records.failures(), direct) : undefined;
      progress = await runGraph({ ...execution, gatherer });
      const keys = gatherer?.keys ?? [];
      if (keys.length === 0) return progress;
      // A step that waits for a person, or has met a limit, may still have gathered requests beside that.
      const { error } = progress;
      if (!error || !(isWait(error) || error.code === "cap" || error.code === "account")) {
        await store.db.write(records.withdrawUnsent(), { lease, exclusive: true });
        return progress;
      }
      if (keys.length >= minBatch) await round.begin(keys.length);
      else for (const key of keys) direct.add(key);
    }
    progress ??= await loadProgress(store, run.id, texts);
    const node = progress.state.$route.at(-1)?.to ?? progress.spec.start;
    return { ...progress, wait: await waitOf(round, run, node) };
  } catch (error) {
    return { ...(progress ?? (await loadProgress(store, run.id, texts))), error: asAwfError(error) };
  }
}
