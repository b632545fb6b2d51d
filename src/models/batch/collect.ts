/** Moves the results of a batch into the journal and the ledger. Doing that twice changes nothing. */
import type { AwfError } from "../../spec/errors.js";
import type { Probe } from "../../spec/run/probe.js";
import type { Statement } from "../../store/database.js";
import { type BatchedRequest, PAGE_ROWS } from "../../store/runs/batches.js";
import { putModelOutcome, stepOf } from "../../store/runs/journal.js";
import { type Settlement, settleBatched } from "../../store/runs/ledger.js";
import type { Endpoints } from "../gateway/endpoints.js";
import { classifyFailure, type RequestFailure } from "../gateway/failures.js";
import { actResultOf, checkReply, settlementOf, toStoredReply } from "../gateway/stored-reply.js";
import { ranOutWhileReasoning, replyWarnings } from "../gateway/warnings.js";
import type { BatchResult, BatchStatus, ModelReply } from "../model.js";
import type { BatchEndpoint } from "./endpoint.js";
import {
  type BatchFailure,
  type BatchRecord,
  type GatheredRequest,
  prepareGathered,
  seqOf,
} from "./records.js";
import type { SubmitDeps } from "./submit.js";

export interface CollectDeps extends Pick<SubmitDeps, "run" | "records" | "commit"> {
  endpoints: Endpoints;
  /** Returns the statements that store the warnings which the run does not have yet. */
  warn: (messages: string[]) => Statement[];
  probe?: Probe;
}

type Pending = BatchedRequest<GatheredRequest>;
type Ending = { settlement: Settlement; statements: Statement[] };

export class Collector {
  /** An error that no later request would escape, such as a lack of credit. */
  fatal: AwfError | undefined;

  constructor(
    private readonly deps: CollectDeps,
    private readonly batch: BatchRecord,
    private readonly endpoint: BatchEndpoint,
  ) {}

  /** Downloads and stores the results. The requests that have none, or were skipped, stay in the batch. Returns how many succeeded. */
  async download(status: BatchStatus): Promise<number> {
    const { id, remoteId = "" } = this.batch;
    const page = new Map<number, BatchResult>();
    const store = async (): Promise<void> => {
      const pending = page.size > 0 ? await this.deps.records.requests(id, [...page.keys()]) : [];
      await this.#end(pending, (request) => this.#read(request, page.get(request.seq) as BatchResult));
      page.clear();
    };
    let succeeded = 0;
    const download = this.endpoint.call(async (api, signal, onProgress) => {
      for await (const result of api.results(remoteId, status, signal)) {
        onProgress();
        const seq = seqOf(id, result.customId);
        if (seq === undefined || result.outcome === "skipped") continue;
        if (result.outcome === "succeeded") succeeded++;
        if (page.set(seq, result).size >= PAGE_ROWS) await store();
      }
    });
    await download.finally(store);
    return succeeded;
  }

  /** Ends the requests that have no result. They go in a later round, unless `isFinal` makes them fail. */
  async endRest(state: "lost" | "unbilled", message: string, isFinal = false): Promise<void> {
    for await (const page of this.deps.records.pages(this.batch.id)) {
      await this.#end(page, async (request) => ({
        settlement: { state },
        statements: [isFinal ? this.#reject(request, message) : this.#retryLater(request, message)],
      }));
    }
  }

  async #end(pending: Pending[], endingOf: (request: Pending) => Promise<Ending>): Promise<void> {
    const { run, records, commit } = this.deps;
    if (pending.length === 0) return;
    const settlements = new Map<number, Settlement>();
    const statements: Statement[] = [];
    for (const request of pending) {
      const ending = await endingOf(request);
      settlements.set(request.seq, ending.settlement);
      statements.push(...ending.statements);
    }
    await commit([
      ...settleBatched(run, settlements),
      ...statements,
      records.dropRequests([...settlements.keys()]),
    ]);
  }

  async #read(pending: Pending, result: BatchResult): Promise<Ending> {
    const { run, endpoints, warn, probe } = this.deps;
    const { profile } = this.endpoint;
    const { model } = profile;
    const { call, limit, lowered, suspected } = pending.request;
    const { request, adapted, options } = prepareGathered(pending.request, model);
    const act = {
      path: call.path,
      agent: call.name,
      provider: model.provider,
      model: model.name,
      url: model.url,
    };
    const probed = probe?.({ kind: "model", ...act, outputLimit: limit, messages: adapted.messages });
    let answer: ModelReply;
    try {
      answer = result.read(adapted, options);
      checkReply(profile, adapted, answer);
    } catch (thrown) {
      const failure = classifyFailure(thrown, profile);
      probed?.end({ error: failure.error });
      const settlement = { state: result.outcome === "succeeded" ? "lost" : "unbilled" } as const;
      return { settlement, statements: [this.#failed(pending, failure)] };
    }

    const reply = toStoredReply(answer, profile, { request, adapted, limit, lowered });
    const settlement = settlementOf(reply, profile, adapted);
    probed?.end(actResultOf(reply, settlement));
    for (const quirk of suspected) await endpoints.recordQuirk(model, quirk);
    if (ranOutWhileReasoning(profile, reply)) await endpoints.recordQuirk(model, "short_limit");
    const warnings = warn(replyWarnings(profile, { request, adapted, lacks: options.lacks, reply }));
    return {
      settlement,
      statements: [putModelOutcome(run, call, { state: "ok", value: reply }), ...warnings],
    };
  }

  #failed(pending: Pending, { error, quirk, isQuirkLasting, isTransient }: RequestFailure): Statement {
    if (quirk && !pending.request.lacks.includes(quirk))
      return this.#retryLater(pending, error.message, { quirk, isQuirkLasting });
    if (error.code === "rejected") return this.#reject(pending, error.message);
    if (!isTransient) this.fatal = error;
    return this.#retryLater(pending, error.message);
  }

  #reject({ request }: Pending, message: string): Statement {
    return putModelOutcome(this.deps.run, request.call, { state: "error", code: "rejected", message });
  }

  #retryLater({ seq, request }: Pending, message: string, more?: Partial<BatchFailure>): Statement {
    return this.deps.records.putFailure(seq, {
      step: stepOf(request.call),
      round: this.batch.round,
      message,
      ...more,
    });
  }
}
