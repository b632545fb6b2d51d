import { AwfError } from "../../spec/errors.js";
import { addTo } from "../../spec/objects.js";
import { callKeyOf, type JournalCall } from "../../store/runs/journal.js";
import { type LedgerRequest, WAITS_FOR_BATCH } from "../../store/runs/ledger.js";
import { adaptRequest } from "../gateway/adapt-request.js";
import { ledgerRequestFor, type ModelCall } from "../gateway/attempt.js";
import type { PacingDeps } from "../gateway/pacing.js";
import { modelIdOf } from "../model.js";
import type { Profile } from "../profile.js";
import type { ModelChoice } from "../resolve-model.js";
import { targetOf } from "./endpoint.js";
import type { BatchFailure, BatchRecords } from "./records.js";

/** How many rounds a request may fail or expire in. */
const MAX_TRIES = 4;

interface Gathering {
  call: JournalCall;
  modelCall: ModelCall;
  choice: ModelChoice;
  profile: Profile;
}

/** Reserves and stores the requests of one pass through a run's graph, in place of sending them. */
export class Gatherer {
  /** The journal keys of the requests that it has gathered. */
  readonly keys: string[] = [];
  readonly #failures = new Map<string, BatchFailure[]>();

  /** `direct` has the keys of requests that are to be sent directly after all. */
  constructor(
    private readonly records: BatchRecords,
    failures: BatchFailure[],
    private readonly direct: ReadonlySet<string>,
  ) {
    for (const failure of failures) addTo(this.#failures, failure.key, failure);
  }

  takes(call: JournalCall, { model }: Profile): boolean {
    return model.batchApi !== undefined && !this.direct.has(callKeyOf(call));
  }

  /** Always throws, so that the step stops until the journal has its reply. */
  async add(
    { ledger, endpoints, signal }: Pick<PacingDeps, "ledger" | "endpoints" | "signal">,
    { call, modelCall, choice, profile }: Gathering,
  ): Promise<never> {
    const failures = this.#failures.get(callKeyOf(call)) ?? [];
    const tries = failures.filter(({ quirk }) => !quirk);
    if (tries.length >= MAX_TRIES)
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
    for (;;) {
      const reservation = await ledger.reserve(wanted, signal);
      if (!("isBlocked" in reservation)) break;
      await reservation.requestEnded;
    }
    this.keys.push(callKeyOf(call));
    throw WAITS_FOR_BATCH;
  }
}
