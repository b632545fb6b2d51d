/** Closes a batch that the provider is done with: stores its results, deletes what the provider holds, and drops its record. */
import { plural } from "../../spec/values.js";
import type { RoundState } from "../../store/runs/run.js";
import type { BatchStatus } from "../model.js";
import { redactKey } from "../redact-key.js";
import { type CollectDeps, Collector } from "./collect.js";
import { asBatchApiError } from "./endpoint.js";
import { afterFailure, type LocatedBatch } from "./locate.js";
import { isQueueFullCode } from "./queue-room.js";

/** What a batch's end means for the rest of its round. `queueFull` is the provider's message. */
export type BatchEnd = Pick<RoundState, "stop"> & { queueFull?: string };

/** Returns the batch if it is still open. `onEnd` is awaited before the batch's record goes, so a kill does not lose its news. */
export async function closeIfOver(
  deps: CollectDeps,
  located: LocatedBatch,
  onEnd: (end: BatchEnd) => Promise<void>,
): Promise<LocatedBatch | undefined> {
  const { records, commit } = deps;
  await commit([records.updateBatch(located.batch)]);
  // A process may have been killed after it had stored the results, and deleted some of what the provider held.
  const isCollected = located.state !== "unreachable" && (await records.count(located.batch.id)) === 0;
  if (located.state === "absent" || isCollected) return dropBatch(deps, located);
  return located.state === "ended" ? collect(deps, located, located.status, onEnd) : located;
}

async function collect(
  deps: CollectDeps,
  located: LocatedBatch,
  status: BatchStatus,
  onEnd: (end: BatchEnd) => Promise<void>,
): Promise<LocatedBatch | undefined> {
  const { batch, endpoint } = located;
  if (status.error && status.succeeded === 0) {
    const message = `The batch ${batch.remoteId} has failed: ${redactKey(status.error.message, endpoint.profile.apiKey).replace(/\.?$/, ".")}`;
    await onEnd(
      isQueueFullCode(status.error.code) ? { queueFull: message } : { stop: { code: "endpoint", message } },
    );
    return dropBatch(deps, located);
  }

  const collector = new Collector(deps, batch, endpoint);
  const succeeded = await collector.download(status).catch(asBatchApiError);
  if (typeof succeeded !== "number") {
    // Another process may have collected it meanwhile, and deleted the results.
    if ((await deps.records.count(batch.id)) === 0) return dropBatch(deps, located);
    return { batch, endpoint, ...afterFailure(succeeded, "its results") };
  }
  if (succeeded < status.succeeded) {
    const why = `It has answered ${plural(status.succeeded, "request")}, and its results hold only ${succeeded}.`;
    return { batch, endpoint, state: "unknown", why };
  }
  const cancelled = {
    code: "cancelled",
    message: `The batch ${batch.remoteId} was cancelled at the provider.`,
  } as const;
  const { fatal } = collector;
  await onEnd({
    stop:
      status.isCancelled && !batch.isCancelled
        ? cancelled
        : fatal && { code: fatal.code, message: fatal.message },
  });
  // What a cancel has kept from running counts as never sent.
  if (!status.isCancelled)
    await collector.endRest("unbilled", "Its batch ended before the provider got to it.");
  return dropBatch(deps, located);
}

/** Requests that are still in the batch become unsent. */
export async function dropBatch(
  { records, commit, warn }: CollectDeps,
  { batch, endpoint, status }: Pick<LocatedBatch, "batch" | "endpoint"> & { status?: BatchStatus },
): Promise<undefined> {
  await commit([records.unassign(batch)]);
  const known = { id: batch.remoteId, files: status?.files };
  const failed = await endpoint
    .call((api, signal) => api.cleanUp(batch, known, signal))
    .catch(asBatchApiError);
  const warning = `The provider may still hold the requests or results of the batch ${batch.remoteId ?? batch.id}.`;
  await commit([records.dropBatch(batch), ...warn(failed ? [`${warning} ${failed.message}`] : [])]);
  return undefined;
}
