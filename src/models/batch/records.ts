/** What a run stores about its batches. */
import type { Database } from "../../store/database.js";
import { BatchTables } from "../../store/runs/batches.js";
import type { JournalCall } from "../../store/runs/journal.js";
import { adaptRequest } from "../gateway/adapt-request.js";
import type { StoredReply } from "../gateway/stored-reply.js";
import { type BatchIntent, type BatchOptions, type Model, type ModelRequest, modelIdOf } from "../model.js";
import type { Quirk } from "../quirks.js";

export interface BatchRecord extends BatchIntent {
  /** The model of its requests, as `targetOf` gives it. */
  target: string;
  round: number;
  bytes: number;
  /** The `keyHash` of the key that it was submitted with. */
  keyHash: string;
  /** Its submit was given up for taking too long, so the provider may still be at work on it. */
  hasTimedOut?: boolean;
  /** The ids that a person has given for it. */
  namedAs?: string[];
  /** Unset until the provider is known to have the batch. */
  remoteId?: string;
  /** When a search first failed to find it. */
  missingSince?: number;
  /** awf itself has asked to cancel it. */
  isCancelled?: boolean;
}

/** All that is needed to send a request, and to store its reply as a direct one would be stored. */
export interface GatheredRequest extends Pick<StoredReply, "limit" | "lowered"> {
  call: JournalCall;
  request: Omit<ModelRequest, "material">;
  lacks: Quirk[];
  /** Those of `lacks` that only a reply to this request can confirm. */
  suspected: Quirk[];
}

export interface BatchFailure {
  /** The path of the call's step. A code node may ask something else in each round, so its calls cannot be told by their hash. */
  step: string;
  round: number;
  message: string;
  /** The feature that the provider rejected, which the next try leaves out. */
  quirk?: Quirk;
  isQuirkLasting?: boolean;
}

export type BatchRecords = BatchTables<BatchRecord, GatheredRequest, BatchFailure>;

export function batchRecordsOf(db: Database, run: string): BatchRecords {
  return new BatchTables(db, run);
}

export function customIdOf(batch: string, seq: number): string {
  return `${batch}-${seq}`;
}

/** Returns `undefined` for the id of a request of another batch. */
export function seqOf(batch: string, customId: string): number | undefined {
  const seq = Number.parseInt(customId.slice(batch.length + 1), 10);
  return customId === customIdOf(batch, seq) ? seq : undefined;
}

/** A gathered request as the model is to get it. Only models without a batch API read `material`. */
export function prepareGathered(
  gathered: GatheredRequest,
  model: Model,
): { request: ModelRequest; adapted: ModelRequest; options: BatchOptions } {
  const request = { ...gathered.request, material: { goal: "", values: [] } };
  const lacks = new Set(gathered.lacks);
  const adapted = adaptRequest(request, modelIdOf(model), lacks);
  return { request, adapted, options: { lacks, outputLimit: gathered.limit } };
}
