/** Asks the provider what has become of a stored batch. It changes nothing, so it needs no lease. */
import type { BatchStatus } from "../model.js";
import { asBatchApiError, type BatchApiError, type BatchEndpoint } from "./endpoint.js";
import type { BatchRecord } from "./records.js";

/** `batch` is the record with whatever has been learnt. */
export type LocatedBatch = { batch: BatchRecord; endpoint: BatchEndpoint } & (
  | { state: "open" | "ended"; status: BatchStatus }
  /** The provider never got it. */
  | { state: "absent" }
  /** A later look will tell more: it is `unlisted` so far, it may be one of some `candidates`, or the provider is `unreachable`. */
  | { state: "unlisted" | "candidates" | "unreachable"; why: string }
  /** Only a person can find out. */
  | { state: "unknown"; why: string }
);

/** `listingMs` is how long a provider may take to list a batch that it has just been sent. */
export async function locateBatch(
  stored: BatchRecord,
  endpoint: BatchEndpoint,
  listingMs: number,
): Promise<LocatedBatch> {
  if (endpoint.api.upload && !stored.file) return { batch: stored, endpoint, state: "absent" };
  let batch = stored;
  try {
    const { id, candidates = [] } =
      stored.remoteId === undefined
        ? await endpoint.ask((api, signal) => api.find(stored, signal))
        : { id: stored.remoteId };
    if (id !== undefined) {
      if (id !== stored.remoteId) batch = { ...stored, remoteId: id };
      const status = await endpoint.ask((api, signal) => api.status(id, signal));
      return { batch, endpoint, status, state: status.phase === "ended" ? "ended" : "open" };
    }
    if (candidates.length > 0) {
      const why = `A submit got no answer. Whether ${candidates.join(" or ")} is that batch shows once it has ended.`;
      return { batch, endpoint, state: "candidates", why };
    }
    if (stored.missingSince === undefined) batch = { ...stored, missingSince: Date.now() };
    else if (Date.now() - stored.missingSince >= listingMs) return { batch, endpoint, state: "absent" };
    return {
      batch,
      endpoint,
      state: "unlisted",
      why: "A submit got no answer, so the provider's list is being watched for that batch.",
    };
  } catch (thrown) {
    return afterFailure(batch, endpoint, asBatchApiError(thrown));
  }
}

/** A wrong key stops the run. It can be resumed with the right one, and the batch goes on meanwhile. */
export function afterFailure(
  batch: BatchRecord,
  endpoint: BatchEndpoint,
  error: BatchApiError,
): LocatedBatch {
  const { failure, status = 0 } = error;
  if (failure.isTransient) return { batch, endpoint, state: "unreachable", why: error.message };
  if (![400, 403, 404, 405, 410].includes(status)) throw failure.error;
  return {
    batch,
    endpoint,
    state: "unknown",
    why: `The endpoint ${endpoint.profile.model.url} answers ${status} when it is asked for it.`,
  };
}
