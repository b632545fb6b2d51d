/** Turns a run's unsent requests into a batch. */
import { randomBytes } from "node:crypto";
import { MB } from "../../files/text.js";
import type { Statement } from "../../store/database.js";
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
export async function submitBatch(deps: SubmitDeps, maxSize = Infinity): Promise<Submission> {
  const { records, commit } = deps;
  const id = `awf-${deps.run}-${randomBytes(4).toString("hex")}`;
  const { endpoint, target, route, seqs, lines } = await fillBatch(deps, id, maxSize);
  const batch: BatchRecord = { id, target, route, size: lines.length, at: Date.now() };
  await commit([records.putBatch(batch), ...records.assign(id, seqs)]);
  try {
    batch.file = await endpoint.ask(async (api, signal) => api.upload?.(batch, lines, signal));
    if (batch.file) await commit([records.putBatch(batch)]);
    batch.remoteId = await endpoint.ask((api, signal) => api.create(batch, lines, signal));
    await commit([records.putBatch(batch)]);
    return { batch, endpoint };
  } catch (thrown) {
    return { batch, endpoint, error: asBatchApiError(thrown) };
  }
}

type Contents = Pick<BatchRecord, "target" | "route"> & {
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
  let bytes = 0;
  for await (const page of records.pages(null)) {
    for (const { seq, target, request } of page) {
      if (contents && target !== contents.target) continue;
      const endpoint = contents?.endpoint ?? (await endpointOf(target));
      const { adapted, options } = prepareGathered(request, endpoint.profile.model);
      const { line, route } = endpoint.api.encode(customIdOf(id, seq), adapted, options);
      contents ??= { endpoint, target, route, seqs: [], lines: [] };
      if (route !== contents.route) continue;
      bytes += Buffer.byteLength(line) + 1;
      if (bytes > MAX_BYTES && contents.lines.length > 0) return contents;
      contents.seqs.push(seq);
      if (contents.lines.push(line) >= Math.min(maxSize, endpoint.api.maxRequests)) return contents;
    }
    // Reading SQLite never waits, and the lease must be renewed meanwhile.
    await new Promise(setImmediate);
  }
  return contents as Contents;
}
