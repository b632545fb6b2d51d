/** OpenAI's batch API, which Azure and Groq share. The requests are a file that is uploaded, and so are the results. */
import { setTimeout as sleep } from "node:timers/promises";
import OpenAI from "openai";
import { asText } from "../../../spec/values.js";
import { isAzure } from "../../base-url.js";
import { type ErrorHints, errorFromBody } from "../../gateway/failures.js";
import type { BatchApi, BatchIntent, BatchResult, BatchStatus } from "../../model.js";
import { ignoreNotFound, jsonLinesOf } from "../shared/batch-files.js";
import { clientOptions } from "../shared/http.js";
import { statusError } from "./client.js";
import type { Dialect } from "./common.js";
import { rejectedFeature, wireRequest } from "./wire.js";

/** A line of a batch's output file or error file. */
interface ResultLine {
  custom_id: string;
  response?: { status_code: number; body: unknown } | null;
  error?: { code?: string; message?: string } | null;
}

const PHASES: Record<OpenAI.Batch["status"], BatchStatus["phase"]> = {
  validating: "validating",
  in_progress: "running",
  finalizing: "ending",
  cancelling: "ending",
  completed: "ended",
  expired: "ended",
  cancelled: "ended",
  failed: "ended",
};

/** In seconds. A batch is younger than its file, but different servers may have stamped the two. */
const CLOCK_MARGIN = 600;

export function openAiBatches(url: URL, dialect: Dialect, modelId: string): BatchApi {
  const client = clientFor(url, dialect.apiKey);
  return {
    maxRequests: 50_000,

    async check(signal) {
      // OpenRouter has the same path, but takes its requests in another form.
      if (dialect.isOpenRouter) return false;
      const list = await client.get<{ object?: string } | undefined>("/batches", {
        query: { limit: 1 },
        signal,
      });
      return list?.object === "list";
    },

    encode(customId, request, options) {
      const { path, body } = wireRequest(request, options, dialect);
      const route = `/v1${path}`;
      const line = { custom_id: customId, method: "POST", url: route, body: { ...body, stream: undefined } };
      return { route, line: JSON.stringify(line) };
    },

    async upload(intent, lines, signal) {
      const file = new File([`${lines.join("\n")}\n`], fileNameOf(intent), { type: "application/jsonl" });
      let uploaded = await client.files.create({ file, purpose: "batch" }, { signal });
      // Azure takes no batch until it has checked the file.
      while (["pending", "running"].includes(uploaded.status)) {
        await sleep(1000, undefined, { signal });
        uploaded = await client.files.retrieve(uploaded.id, { signal });
      }
      return { id: uploaded.id, createdAt: uploaded.created_at };
    },

    async create({ id, route, file }, _lines, signal) {
      const endpoint = (
        isAzure(url) ? route.replace("/v1", "") : route
      ) as OpenAI.BatchCreateParams["endpoint"];
      const batch = {
        input_file_id: file?.id ?? "",
        endpoint,
        completion_window: "24h" as const,
        metadata: { awf: id },
      };
      return (await client.batches.create(batch, { signal })).id;
    },

    async find({ id, file }, signal) {
      for await (const batch of client.batches.list({ limit: 100 }, { signal })) {
        if (batch.metadata?.awf === id || batch.input_file_id === file?.id) return { id: batch.id };
        // OpenAI lists the newest batch first. Other hosts may not.
        if (dialect.isOpenAi && !isAzure(url) && batch.created_at < (file?.createdAt ?? 0) - CLOCK_MARGIN)
          break;
      }
      return {};
    },

    status: async (id, signal) => statusOf(await client.batches.retrieve(id, { signal })),

    async *results(_id, { files }, signal) {
      for (const file of files) {
        for await (const line of jsonLinesOf<ResultLine>(await client.files.content(file, { signal })))
          yield resultOf(line, dialect, modelId);
      }
    },

    cancel: (id, signal) => client.batches.cancel(id, { signal }),

    async cleanUp(intent, { files = [] }, signal) {
      const uploaded = intent.file ? [intent.file.id] : [];
      // An upload may have succeeded although its answer was never stored.
      for await (const file of intent.file ? [] : client.files.list({ purpose: "batch" }, { signal }))
        if (file.filename === fileNameOf(intent)) uploaded.push(file.id);
      const left: string[] = [];
      for (const id of [...uploaded, ...files])
        await client.files
          .delete(id, { signal, maxRetries: 2 })
          .catch(ignoreNotFound)
          .catch(() => left.push(id));
      if (left.length > 0) throw new Error(`it did not delete ${left.join(" and ")}`);
    },
  };
}

/** It takes no organisation or project from the environment, since direct requests do not either. */
function clientFor(url: URL, key = "none"): OpenAI {
  const apiKey = key.trim();
  return new OpenAI({
    ...clientOptions(url),
    // On Azure, files and batches belong to the resource, and not to one of its deployments.
    baseURL: `${url.origin}${url.pathname.replace(/(?<=\/openai)\/deployments\/.*/, "")}`,
    apiKey,
    adminAPIKey: null,
    organization: null,
    project: null,
    defaultQuery: Object.fromEntries(url.searchParams),
    defaultHeaders: isAzure(url) ? { "api-key": apiKey } : {},
  });
}

function fileNameOf({ id }: BatchIntent): string {
  return `${id}.jsonl`;
}

function statusOf({ status, request_counts: counts, errors, ...batch }: OpenAI.Batch): BatchStatus {
  const [first] = errors?.data ?? [];
  return {
    phase: PHASES[status] ?? "running",
    succeeded: counts?.completed ?? 0,
    failed: counts?.failed ?? 0,
    isCancelled: status === "cancelled",
    inputFile: batch.input_file_id,
    error:
      status === "failed"
        ? { code: first?.code, message: first?.message ?? "It gave no reason." }
        : undefined,
    files: [batch.output_file_id, batch.error_file_id].flatMap((id) => id || []),
  };
}

function resultOf(
  { custom_id: customId, response, error }: ResultLine,
  dialect: Dialect,
  modelId: string,
): BatchResult {
  const hasSucceeded = response?.status_code === 200;
  const isSkipped = error?.code === "batch_expired" || error?.code === "batch_cancelled";
  return {
    customId,
    outcome: hasSucceeded ? "succeeded" : isSkipped ? "skipped" : "failed",
    read(request, options) {
      const wire = wireRequest(request, options, dialect);
      if (hasSucceeded) return wire.toReply(response.body, modelId);
      const failure = response?.status_code
        ? statusError({ statusCode: response.status_code, headers: {} }, asText(response.body ?? { error }))
        : errorFromBody(error);
      throw Object.assign(failure, { quirk: rejectedFeature(failure, wire) } satisfies ErrorHints);
    },
  };
}
