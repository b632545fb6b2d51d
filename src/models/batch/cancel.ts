/** Stops a run's batches, and collects what they have finished. */
import { AwfError } from "../../spec/errors.js";
import { sleepUnlessStopped } from "../gateway/pacing.js";
import { closeIfOver } from "./close.js";
import type { CollectDeps } from "./collect.js";
import { BatchApiError } from "./endpoint.js";
import { type LocateDeps, locateBatch } from "./locate.js";
import { pollDelayMs } from "./progress.js";
import type { BatchRecord } from "./records.js";

type CancelDeps = LocateDeps & CollectDeps & { signal: AbortSignal };

/** Returns why any batch is left open. Those that it cannot stop do not hold up the others. */
export async function cancelBatches(deps: CancelDeps): Promise<string[]> {
  const { records, commit, retryDelay, signal } = deps;
  const obstacles = new Map<string, string>();
  const refusals = new Map<string, string>();
  const startedAt = Date.now();
  for (;;) {
    await commit(records.withdrawUnsent());
    const open = (await records.batches()).filter(({ id }) => !obstacles.has(id));
    if (open.length === 0) return [...new Set(obstacles.values())];
    for (const batch of open) {
      const obstacle = await takeStep(deps, { ...batch, isCancelled: true }, refusals).catch(providerMessage);
      if (obstacle !== undefined) obstacles.set(batch.id, obstacle);
    }
    if ((await records.batches()).length > obstacles.size)
      await sleepUnlessStopped(pollDelayMs(startedAt, retryDelay), signal);
  }
}

/** Returns why the batch cannot be stopped, if that is so. `refusals` has the errors of earlier requests to cancel. */
async function takeStep(
  deps: CancelDeps,
  batch: BatchRecord,
  refusals: Map<string, string>,
): Promise<string | undefined> {
  const left = await closeIfOver(deps, await locateBatch(deps, batch), async () => {});
  if (!left || left.state === "unlisted") return undefined;
  if ("why" in left) return left.why;
  if (left.state !== "open" || left.status.phase === "ending") return undefined;
  // A batch that has just ended refuses too, so a refusal counts only if the batch is still running afterwards.
  if (refusals.has(batch.id)) return refusals.get(batch.id);
  await left.endpoint
    .call((api, signal) => api.cancel(left.batch.remoteId as string, signal))
    .catch((thrown: unknown) => refusals.set(batch.id, providerMessage(thrown)));
  return undefined;
}

/** Throws the error on, unless it is the provider's or says that this process cannot reach the provider. */
function providerMessage(thrown: unknown): string {
  const isOwn = thrown instanceof AwfError && ["endpoint", "missing", "bad_setting"].includes(thrown.code);
  if (isOwn || thrown instanceof BatchApiError) return thrown.message;
  throw thrown;
}
