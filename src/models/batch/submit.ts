/** Turns a run's unsent requests into a batch. */
import { randomBytes } from "node:crypto";
import { MB } from "../../files/text.js";
import type { Statement } from "../../store/database.js";
import type { RoundState } from "../../store/runs/run.js";
import { asBatchApiError, type BatchApiError, type BatchEndpoint } from "./endpoint.js";
import { type BatchRecord, type BatchRecords, customIdOf, prepareGathered } from "./records.js";

/** Groq's limit, which is the lowest. A batch is held in memory while it is sent. */
const MAX_BYTES = 100 * MB * 0.95;

export interface SubmitDeps {
  run: string;
  records: BatchRecords;
  endpointOf: (target: string) => Promise<BatchEndpoint>;
  /** Commits under the run's lease, and flushes to disk. */
  commit: (statements: Statement[]) => Promise<unknown>;
}

export interface Submission {
  batch: BatchRecord;
  endpoint: BatchEndpoint;
  error?: BatchApiError;
}

/**
 * Submits as many of the unsent requests as one batch can hold. No provider takes an idempotency key, so each step is
 * stored before the next is taken, and none is ever repeated.
 */
export async function submitBatch(
  deps: SubmitDeps,
  { round, maxSize = Infinity }: RoundState,
): Promise<Submission> {
  const { records, commit } = deps;
  const id = `awf-${deps.run}-${randomBytes(4).toString("hex")}`;
  const { endpoint, target, route, seqs, lines, bytes } = await fillBatch(deps, id, maxSize);
  const batch: BatchRecord = {
    id,
    target,
    route,
    round,
    size: lines.length,
    bytes,
    keyHash: endpoint.keyHash,
    at: Date.now(),
  };
  await commit([records.addBatch(batch), ...records.assign(id, seqs)]);
  try {
    batch.file = await endpoint.call(async (api, signal) => api.upload?.(batch, lines, signal));
    if (batch.file) await commit([records.updateBatch(batch)]);
    batch.remoteId = await endpoint.call((api, signal) => api.create(batch, lines, signal));
    await commit([records.updateBatch(batch)]);
    return { batch, endpoint };
  } catch (thrown) {
    return { batch, endpoint, error: asBatchApiError(thrown) };
  }
}

type Contents = Pick<BatchRecord, "target" | "route" | "bytes"> & {
  endpoint: BatchEndpoint;
  seqs: number[];
  lines: string[];
};

/** A batch is for one model and one route, which are those of the first unsent request. */
async function fillBatch(
  { records, endpointOf }: SubmitDeps,
  id: string,
  maxSize: number,
): Promise<Contents> {
  let contents: Contents | undefined;
  for await (const page of records.pages(null)) {
    for (const { seq, target, request } of page) {
      if (contents && target !== contents.target) continue;
      const endpoint = contents?.endpoint ?? (await endpointOf(target));
      const { adapted, options } = prepareGathered(request, endpoint.profile.model);
      const { line, route } = endpoint.api.encode(customIdOf(id, seq), adapted, options);
      contents ??= { endpoint, target, route, seqs: [], lines: [], bytes: 0 };
      if (route !== contents.route) continue;
      const bytes = contents.bytes + Buffer.byteLength(line) + 1;
      if (bytes > MAX_BYTES && contents.lines.length > 0) return contents;
      contents.bytes = bytes;
      contents.seqs.push(seq);
      if (contents.lines.push(line) >= Math.min(maxSize, endpoint.api.maxRequests)) return contents;
    }
    // Reading SQLite never waits, and the lease must be renewed meanwhile.
    await new Promise(setImmediate);
  }
  return contents as Contents;
}
