/** Checks a run's request for batches, before anything is spent. */
import { BatchEndpoint } from "../../models/batch/endpoint.js";
import type { Profile } from "../../models/profile.js";
import { AwfError } from "../../spec/errors.js";
import type { RunOptions } from "../../store/runs/run.js";
import type { Resources } from "../setup/resources.js";

type BatchChoice = Pick<RunOptions, "batch" | "minBatch">;

/** Lays a caller's choice over that of a stored run, if there is one. */
export function batchOptionsOf(given: BatchChoice, stored: BatchChoice = {}): BatchChoice {
  const batch = given.batch ?? stored.batch;
  if (given.minBatch !== undefined && !batch)
    throw new AwfError("bad_input", "minBatch has no effect without batch. Set both, or neither.");
  return {
    batch: batch || (stored.batch === undefined ? undefined : false),
    minBatch: given.minBatch ?? stored.minBatch,
  };
}

/** The models that must have a batch API. The offline model is free, so it may answer directly beside others. */
export function batchedModels({ profiles, used }: Resources): Profile[] {
  const paid = used.filter(({ model }) => model.provider !== "offline");
  return profiles.size === 0 ? [] : paid.length > 0 ? paid : used;
}

export async function checkBatchApis(resources: Resources, signal?: AbortSignal): Promise<void> {
  for (const profile of batchedModels(resources)) await BatchEndpoint.check(profile, signal);
}

/** Names the models whose batches are counted at the standard price. */
export function batchPriceWarnings(resources: Resources): string[] {
  const sample = { inputTokens: 1000, outputTokens: 1000 };
  const isStandard = ({ cost, inBatch }: Profile): boolean =>
    Boolean(cost(sample)) && cost(sample) === inBatch.cost(sample);
  const names = new Set(
    batchedModels(resources)
      .filter(isStandard)
      .map(({ model }) => model.name),
  );
  return Array.from(
    names,
    (name) =>
      `No batch price is known for ${name}, so its standard price is counted. A price of your own can have a batchFactor.`,
  );
}
