/** Anthropic's Message Batches API. The requests are sent inline, and a batch has no metadata. */
import type Anthropic from "@anthropic-ai/sdk";
import type { ErrorHints } from "../../gateway/failures.js";
import type { BatchApi, BatchResult, ModelConnection } from "../../model.js";
import { ignoreNotFound, jsonLinesOf } from "../shared/batch-files.js";
import { messageBody, quirkOfMessage, replyFromMessage } from "./messages.js";

type Batch = Anthropic.Messages.MessageBatch;
type ResultLine = Anthropic.Messages.MessageBatchIndividualResponse;

const PHASES = { in_progress: "running", canceling: "ending", ended: "ended" } as const;

/** A result has only the type of its error. This is the status that a direct request would have got. */
const STATUS_OF_ERROR: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
};

/** How much earlier than its intent a batch may seem to be, after the two clocks have been compared. */
const CLOCK_MARGIN_MS = 600_000;

export function anthropicBatches(client: Anthropic, connection: ModelConnection, modelId: string): BatchApi {
  const { batches } = client.messages;

  /** The SDK's own method would send the key to whichever host `results_url` names. */
  async function* linesOf(id: string, signal: AbortSignal): AsyncIterable<ResultLine> {
    const path = `/v1/messages/batches/${encodeURIComponent(id)}/results`;
    yield* jsonLinesOf<ResultLine>(
      await client.get(path, { signal, headers: { accept: "application/binary" } }).asResponse(),
    );
  }

  const firstCustomId = async (id: string, signal: AbortSignal): Promise<string> => {
    for await (const line of linesOf(id, signal)) return line.custom_id;
    return "";
  };

  return {
    maxRequests: 100_000,

    async check(signal) {
      const list = await client.get<{ data?: unknown } | undefined>("/v1/messages/batches", {
        query: { limit: 1 },
        signal,
      });
      return Array.isArray(list?.data);
    },

    encode(customId, request, options) {
      const line = { custom_id: customId, params: messageBody(request, options, connection) };
      return { route: "/v1/messages", line: JSON.stringify(line) };
    },

    async create(_intent, lines, signal) {
      return (await batches.create({ requests: lines.map((line) => JSON.parse(line)) }, { signal })).id;
    },

    async find({ id, size, at }, signal) {
      const { data: list, response } = await batches.list({ limit: 100 }, { signal }).withResponse();
      const clockOffset = Date.parse(response.headers.get("date") ?? "") - Date.now() || 0;
      const candidates: string[] = [];
      // The list has the newest batch first.
      for await (const batch of list) {
        if (Date.parse(batch.created_at) < at + clockOffset - CLOCK_MARGIN_MS) break;
        if (sizeOf(batch) !== size) continue;
        if (batch.processing_status !== "ended") candidates.push(batch.id);
        else if ((await firstCustomId(batch.id, signal)).startsWith(id)) return { id: batch.id };
      }
      return { candidates };
    },

    async status(id, signal) {
      const batch = await batches.retrieve(id, {}, { signal });
      const { succeeded, errored, expired, canceled } = batch.request_counts;
      const counts = { succeeded, failed: errored + expired + canceled, size: sizeOf(batch) };
      return {
        phase: PHASES[batch.processing_status] ?? "running",
        ...counts,
        isCancelled: canceled > 0,
        files: [],
      };
    },

    async *results(id, _status, signal) {
      for await (const line of linesOf(id, signal)) yield resultOf(line, connection, modelId);
    },

    cancel: (id, signal) => batches.cancel(id, {}, { signal }),

    async cleanUp(_intent, { id }, signal) {
      if (id) await batches.delete(id, {}, { signal, maxRetries: 2 }).catch(ignoreNotFound);
    },
  };
}

function sizeOf({ request_counts: { processing, succeeded, errored, expired, canceled } }: Batch): number {
  return processing + succeeded + errored + expired + canceled;
}

function resultOf(
  { custom_id: customId, result }: ResultLine,
  connection: ModelConnection,
  modelId: string,
): BatchResult {
  return {
    customId,
    outcome: result.type === "succeeded" ? "succeeded" : result.type === "errored" ? "failed" : "skipped",
    read(request, options) {
      if (result.type === "succeeded") return replyFromMessage(result.message, modelId);
      const { type, message } =
        result.type === "errored" ? result.error.error : { ...result, message: result.type };
      const status = STATUS_OF_ERROR[type] ?? 500;
      const error = Object.assign(new Error(`${status} ${message}`), { status, type });
      const quirk = quirkOfMessage(error, request, messageBody(request, options, connection));
      throw Object.assign(error, { quirk } satisfies ErrorHints);
    },
  };
}
