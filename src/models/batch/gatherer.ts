import { AwfError } from "../../spec/errors.js";
import { addTo } from "../../spec/objects.js";
import { type JournalCall, stepOf } from "../../store/runs/journal.js";
import { type LedgerRequest, WAITS_FOR_BATCH } from "../../store/runs/ledger.js";
import { adaptRequest } from "../gateway/adapt-request.js";
import { ledgerRequestFor, type ModelCall } from "../gateway/attempt.js";
import type { PacingDeps } from "../gateway/pacing.js";
import { modelIdOf } from "../model.js";
import type { Profile } from "../profile.js";
import type { ModelChoice } from "../resolve-model.js";
import { targetOf } from "./endpoint.js";
import type { BatchFailure, BatchRecords } from "./records.js";

/** How many rounds a step's requests may fail or expire in. */
const MAX_TRIES = 4;

interface Gathering {
  call: JournalCall;
  modelCall: ModelCall;
  choice: ModelChoice;
  profile: Profile;
}

/** Reserves and stores the requests of one pass through a run's graph, in place of sending them. */
export class Gatherer {
  /** The step of each request that it has gathered. */
  readonly steps: string[] = [];
  readonly #failures = new Map<string, BatchFailure[]>();

  /** `direct` has the steps whose requests are to be sent directly after all. */
  constructor(
    private readonly records: BatchRecords,
    failures: BatchFailure[],
    private readonly direct: ReadonlySet<string>,
  ) {
    for (const failure of failures) addTo(this.#failures, failure.step, failure);
  }

  takes(call: JournalCall, { model }: Profile): boolean {
    return model.batchApi !== undefined && !this.direct.has(stepOf(call));
  }

  /** Throws, so that the step stops until the journal has its reply. It returns only if a cut-off reply cannot be bettered. */
  async add(
    { ledger, endpoints, signal }: Pick<PacingDeps, "ledger" | "endpoints" | "signal">,
    { call, modelCall, choice, profile }: Gathering,
  ): Promise<void> {
    const failures = this.#failures.get(stepOf(call)) ?? [];
    const tries = failures.filter(({ quirk }) => !quirk);
    if (new Set(tries.map(({ round }) => round)).size >= MAX_TRIES)
      throw new AwfError("unavailable", `It got no reply in ${MAX_TRIES} batches. ${tries.at(-1)?.message}`);

    const rejected = failures.flatMap(({ quirk }) => quirk ?? []);
    const suspected = failures.flatMap(({ quirk, isQuirkLasting }) => (quirk && isQuirkLasting ? quirk : []));
    const lacks = new Set([...profile.lacks, ...(await endpoints.quirksOf(profile.model)), ...rejected]);
    const adapted = adaptRequest(modelCall.request, modelIdOf(profile.model), lacks);
    const { material: _, ...request } = modelCall.request;
    const wanted: LedgerRequest = {
      ...ledgerRequestFor(modelCall, { profile, adapted, lacks }),
      price: profile.inBatch.price,
      storeForBatch: ({ seq, outputLimit: limit, loweredBy: lowered = false }) =>
        this.records.putRequest({
          seq,
          target: targetOf(choice, profile),
          request: { call, request, lacks: [...lacks], suspected, limit, lowered },
        }),
    };
    if (wanted.outputTokens.most < modelCall.minOutputLimit) return;
    for (;;) {
      const reservation = await ledger.reserve(wanted, signal);
      if (!("isBlocked" in reservation)) break;
      await reservation.requestEnded;
    }
    this.steps.push(stepOf(call));
    throw WAITS_FOR_BATCH;
  }
}
