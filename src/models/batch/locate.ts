/** Asks the provider what has become of a stored batch. It changes nothing, so it needs no lease. */
import type { BatchStatus } from "../model.js";
import { asBatchApiError, type BatchApiError, type BatchEndpoint } from "./endpoint.js";
import type { BatchRecord, BatchRecords } from "./records.js";

/** A provider is given this many times `retryDelay` to list a batch whose submit got no answer, and more for a large one. */
const LISTING = { delays: 60, bytesPerMs: 100 };

export interface LocateDeps {
  records: BatchRecords;
  endpointOf: (target: string) => Promise<BatchEndpoint>;
  /** In seconds. It is also the shortest time between two polls. */
  retryDelay: number;
}

export type LocatedBatch = {
  batch: BatchRecord;
  endpoint: BatchEndpoint;
  /** Whether `batch` has something that its stored record lacks. */
  hasNews?: boolean;
} & (
  | { state: "open" | "ended"; status: BatchStatus }
  /** The provider never got it. */
  | { state: "absent" }
  /** A later look will tell more: it is `unlisted` so far, it may be one of some `candidates`, or the provider is `unreachable`. */
  | { state: "unlisted" | "candidates" | "unreachable"; why: string }
  /** Only a person can find out. */
  | { state: "unknown"; why: string }
);

export async function locateBatches(deps: LocateDeps): Promise<LocatedBatch[]> {
  const located: LocatedBatch[] = [];
  for (const batch of await deps.records.batches()) located.push(await locateBatch(deps, batch));
  return located;
}

export async function locateBatch(
  { endpointOf, retryDelay }: LocateDeps,
  stored: BatchRecord,
): Promise<LocatedBatch> {
  const endpoint = await endpointOf(stored.target);
  const known = { batch: stored, endpoint, hasNews: false };
  if (endpoint.api.upload && !stored.file) return { ...known, state: "absent" };
  try {
    const { id, candidates = [] } =
      stored.remoteId === undefined
        ? await endpoint.call((api, signal) => api.find(stored, signal))
        : { id: stored.remoteId };
    if (id === undefined && candidates.length === 0) return whileUnlisted(stored, endpoint, retryDelay);
    if (id === undefined) {
      const why = `A batch was submitted, but the provider's answer was lost. It may be ${candidates.join(" or ")}, which awf can confirm once that batch has ended.`;
      return { ...known, state: "candidates", why };
    }
    Object.assign(known, { batch: { ...stored, remoteId: id }, hasNews: id !== stored.remoteId });
    const status = await endpoint.call((api, signal) => api.status(id, signal));
    return { ...known, status, state: status.phase === "ended" ? "ended" : "open" };
  } catch (thrown) {
    return { ...known, ...afterFailure(asBatchApiError(thrown), "it") };
  }
}

/** A batch that is not listed counts as never created only where nothing else could explain that. */
function whileUnlisted(batch: BatchRecord, endpoint: BatchEndpoint, retryDelay: number): LocatedBatch {
  const { missingSince = Date.now(), bytes, keyHash, hasTimedOut, file } = batch;
  const known = { batch: { ...batch, missingSince }, endpoint, hasNews: batch.missingSince === undefined };
  if (keyHash !== endpoint.keyHash)
    return {
      ...known,
      state: "unknown",
      why: "It was submitted with another API key, and the provider does not list it for this one.",
    };
  if (Date.now() - missingSince < LISTING.delays * retryDelay * 1000 + bytes / LISTING.bytesPerMs)
    return {
      ...known,
      state: "unlisted",
      why: "A batch was submitted, but the provider's answer was lost, so awf is looking for it in the provider's list.",
    };
  // Deleting its file keeps a late batch from being created. Without a file, nothing does.
  if (hasTimedOut && !file)
    return {
      ...known,
      state: "unknown",
      why: "Submitting it timed out, and the provider does not list it yet.",
    };
  return { ...known, state: "absent" };
}

/** A wrong key stops the run. It can be resumed with the right one, and the batch goes on meanwhile. */
export function afterFailure(
  error: BatchApiError,
  what: string,
): { state: "unreachable" | "unknown"; why: string } {
  const { failure, status = 0 } = error;
  if (failure.isTransient) return { state: "unreachable", why: error.message };
  if (![400, 403, 404, 405, 410].includes(status)) throw failure.error;
  return { state: "unknown", why: `The provider answers ${status} when it is asked for ${what}.` };
}
