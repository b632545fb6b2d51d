import { AwfError } from "../../spec/errors.js";
import type { BatchProgress } from "../../spec/run/batch.js";
import type { PersonRequest, Resolution } from "../../spec/run/waiting.js";
import { plural } from "../../spec/values.js";
import type { Statement } from "../../store/database.js";
import type { RoundState } from "../../store/runs/run.js";
import { sleepUnlessStopped } from "../gateway/pacing.js";
import type { BatchStatus } from "../model.js";
import { redactKey } from "../redact-key.js";
import { type CollectDeps, Collector, NOT_REACHED } from "./collect.js";
import { asBatchApiError } from "./endpoint.js";
import { afterFailure, type LocatedBatch, locateBatch } from "./locate.js";
import { afterRefusal, saysQueueIsFull, withQueued } from "./queue-room.js";
import type { BatchRecord } from "./records.js";
import { type Submission, type SubmitDeps, submitBatch } from "./submit.js";

const MAX_POLL_MS = 60_000;
/** How many times `retryDelay` a provider is given to list a batch whose submit got no answer. */
const LISTING_DELAYS = 60;

export interface RoundDeps extends SubmitDeps, CollectDeps {
  /** In seconds. It is also the shortest time between two polls. */
  retryDelay: number;
  signal: AbortSignal;
  putState: (state: RoundState) => Statement[];
  /** Returns a person's answer, or throws to leave the run waiting for it. */
  askPerson: (request: PersonRequest) => Promise<unknown>;
}

/** Takes the requests that a run has gathered through a provider's batches, until each has an outcome. */
export class Round {
  /** The batches that are not collected, as the provider last described them. */
  #open: LocatedBatch[] = [];

  constructor(
    private readonly deps: RoundDeps,
    private state: RoundState,
  ) {}

  /** Makes the gathered requests the next round. Until this is stored, a resume would gather them anew. */
  begin(requests: number): Promise<void> {
    const { round, maxSize } = this.state;
    return this.#save({ round: round + 1, requests, since: Date.now(), maxSize });
  }

  /** Collects what has ended, and submits what there is room for. Returns whether the round is over. */
  async advance(): Promise<boolean> {
    const { records } = this.deps;
    await this.#locateAll();
    for (const located of this.#open) await this.#update(located);
    while (await this.#maySubmit()) await this.#afterSubmit(await submitBatch(this.deps, this.state.maxSize));

    const { requests, stop } = this.state;
    const isSending = requests > 0 && !stop && (await records.count(null)) > 0;
    if (this.#open.length > 0 || isSending) return false;
    await this.#save({ ...this.state, requests: 0, stop: undefined }, records.withdrawUnsent());
    if (stop) throw new AwfError(stop.code, stop.message);
    return true;
  }

  /** Whether `advance` would have anything to do. This only reads, so it needs no lease. */
  async canAdvance(): Promise<boolean> {
    const stored = await this.#locateAll();
    const needsWork = ({ state, batch }: LocatedBatch): boolean =>
      ["ended", "absent", "unknown"].includes(state) || !stored.includes(batch);
    if (this.#open.length === 0 && (await this.deps.records.count(null)) === 0) return true;
    return this.#open.some(needsWork) || (await this.#maySubmit());
  }

  /** Stops the batches, and collects what they have finished. `obstacles` say why any is left open. */
  async cancel(): Promise<{ collected: number; obstacles: string[] }> {
    const { records, commit, signal } = this.deps;
    const refused = new Map<string, string>();
    const startedAt = Date.now();
    const { length: count } = await records.batches();
    for (;;) {
      await this.#locateAll();
      const obstacles: string[] = [];
      for (const located of this.#open) {
        const batch = { ...located.batch, isCancelled: true };
        const isRunning = located.state === "open" && located.status.phase !== "ending";
        await commit([records.putBatch(batch)]);
        if (isRunning && refused.has(batch.id)) obstacles.push(refused.get(batch.id) as string);
        else if (isRunning)
          await located.endpoint
            .ask((api, own) => api.cancel(batch.remoteId as string, own))
            .catch((thrown: unknown) => refused.set(batch.id, asBatchApiError(thrown).message));
        else if (located.state === "ended" || located.state === "absent")
          await this.#update({ ...located, batch });
      }
      obstacles.push(
        ...this.#open.flatMap((left) => ("why" in left && left.state !== "unlisted" ? left.why : [])),
      );
      await this.#save({ ...this.state, requests: 0, stop: undefined }, records.withdrawUnsent());
      if (obstacles.length === this.#open.length) return { collected: count - obstacles.length, obstacles };
      await sleepUnlessStopped(this.#pollMs(startedAt), signal);
    }
  }

  /** What the run waits for, and when to ask the provider again. */
  async progress(): Promise<{ batch: BatchProgress; wakeAt: number }> {
    const { round, requests, since, refusal } = this.state;
    const unsent = await this.deps.records.count(null);
    const left = this.#open.map((located) =>
      "status" in located
        ? located.batch.size - located.status.succeeded - located.status.failed
        : located.batch.size,
    );
    const inBatches = left.reduce((sum, count) => sum + count, 0);
    const [why] = this.#open.flatMap((located) => ("why" in located ? located.why : []));
    const obstacle =
      why ?? (unsent > 0 && refusal ? `The provider takes no more for now. ${refusal.message}` : undefined);
    const ids = this.#open.flatMap(({ batch }) => batch.remoteId ?? []);
    // A round that was cancelled and then resumed has only the requests of its open batches.
    const total = requests || this.#open.reduce((sum, { batch }) => sum + batch.size, 0);
    const counts = { requests: total, finished: total - unsent - inBatches, unsent };
    return {
      batch: { round, ...counts, ids, since, checkedAt: Date.now(), obstacle },
      wakeAt: Date.now() + this.#pollMs(since),
    };
  }

  /** The longer a wait has lasted, the less often the provider is asked. */
  #pollMs(since: number): number {
    return Math.round(
      Math.min(MAX_POLL_MS, Math.max(this.deps.retryDelay * 1000, (Date.now() - since) / 5, 10)),
    );
  }

  /** Returns the records as they are stored. */
  async #locateAll(): Promise<BatchRecord[]> {
    const stored = await this.deps.records.batches();
    this.#open = [];
    for (const batch of stored) this.#open.push(await this.#locate(batch));
    return stored;
  }

  async #locate(batch: BatchRecord): Promise<LocatedBatch> {
    const { endpointOf, retryDelay } = this.deps;
    return locateBatch(batch, await endpointOf(batch.target), LISTING_DELAYS * retryDelay * 1000);
  }

  /** One batch is submitted at a time, since only the fate of the last one tells whether the queue has room. */
  async #maySubmit(): Promise<boolean> {
    const { requests, stop, refusal } = this.state;
    if (requests === 0 || stop || Date.now() < (refusal?.retryAt ?? 0)) return false;
    const isUndecided = (located: LocatedBatch): boolean =>
      located.state === "open" ? located.status.phase === "validating" : located.state !== "candidates";
    return !this.#open.some(isUndecided) && (await this.deps.records.count(null)) > 0;
  }

  async #afterSubmit({ batch, endpoint, error }: Submission): Promise<void> {
    if (!error) return this.#track(batch);
    const { failure, status = 0, message } = error;
    const isTooMuch = status === 413 || saysQueueIsFull(message) || (status === 429 && failure.isTransient);
    if (isTooMuch || failure.isTransient)
      await this.#noteRefusal(message, isTooMuch ? batch.size : undefined);
    else
      await this.#save({
        ...this.state,
        stop: { code: "endpoint", message: `The batch was refused. ${message}` },
      });
    // After a lost connection or a server's error, the batch may exist all the same.
    if (failure.mayBeBilled || status >= 500) await this.#track(batch);
    else await this.#drop({ batch, endpoint });
  }

  async #track(batch: BatchRecord): Promise<void> {
    const located = await this.#locate(batch);
    this.#open = [...this.#open.filter((other) => other.batch.id !== batch.id), located];
    await this.#update(located);
  }

  /** Does whatever the state of one batch calls for. */
  async #update(located: LocatedBatch): Promise<void> {
    const { records, commit } = this.deps;
    await commit([records.putBatch(located.batch)]);
    // A process may have been killed after it had stored the results, and deleted some of what the provider held.
    const isCollected = (await records.count(located.batch.id)) === 0;
    if (located.state === "absent" || (isCollected && located.state !== "unreachable"))
      await this.#drop(located);
    else if (located.state === "ended") await this.#collect(located, located.status);
    else if (located.state === "unknown") await this.#askPerson(located, located.why);
    else await this.#save(withQueued(this.state, this.#queued));
  }

  async #collect(located: LocatedBatch, status: BatchStatus): Promise<void> {
    const { batch, endpoint } = located;
    if (status.error !== undefined && status.succeeded === 0) {
      const message = `The batch ${batch.remoteId} has failed: ${redactKey(status.error, endpoint.profile.apiKey)}`;
      if (saysQueueIsFull(message)) await this.#noteRefusal(message, batch.size);
      else await this.#save({ ...this.state, stop: { code: "endpoint", message } });
      return this.#drop(located);
    }

    const collector = new Collector(this.deps, batch, endpoint);
    const succeeded = await collector.download(status).catch(asBatchApiError);
    if (typeof succeeded !== "number") {
      const failed = afterFailure(batch, endpoint, succeeded);
      this.#open = this.#open.map((other) => (other.batch.id === batch.id ? failed : other));
      return this.#update(failed);
    }
    if (succeeded < status.succeeded) {
      const why = `It has answered ${plural(status.succeeded, "request")}, and its results hold only ${succeeded}.`;
      return this.#askPerson(located, why);
    }
    const cancelled = new AwfError("cancelled", `The batch ${batch.remoteId} was cancelled at the provider.`);
    const stop = status.isCancelled && !batch.isCancelled ? cancelled : collector.fatal;
    await this.#save({
      ...this.state,
      refusal: undefined,
      ...(stop && { stop: { code: stop.code, message: stop.message } }),
    });
    await collector.endRest("unbilled", NOT_REACHED);
    await this.#drop(located);
  }

  /** The requests keep their reservations either way, since they may have been billed. */
  async #askPerson(located: LocatedBatch, why: string): Promise<void> {
    const { batch, endpoint } = located;
    const { url, name } = endpoint.profile.model;
    const id = batch.remoteId ?? batch.id;
    const submittedAt = new Date(batch.at).toISOString();
    const { retry, result } = (await this.deps.askPerson({
      kind: "unknown_outcome",
      tool: "batch",
      args: { id, endpoint: url, model: name, requests: batch.size, submittedAt },
      explanation:
        `The batch ${id} of ${plural(batch.size, "request")} to ${name}, from ${submittedAt}, cannot be collected. ${why} ` +
        "It may have been billed, so look for it at the provider. A retry sends its requests again, and without one they fail. " +
        "If it is there under another id, give that id as the result.",
    })) as Resolution;
    if (!retry && typeof result === "string" && result !== batch.remoteId)
      return this.#track({ ...batch, remoteId: result });
    await new Collector(this.deps, batch, endpoint).endRest(
      "lost",
      `Its batch ${id} could not be collected.`,
      !retry,
    );
    // Whatever results it has stay at the provider, where the person can still get them.
    await this.#drop({ batch: { ...batch, remoteId: undefined }, endpoint });
  }

  /** Deletes what the provider holds of a batch, and then its record. Requests that are still in it become unsent. */
  async #drop({
    batch,
    endpoint,
    ...rest
  }: Omit<Submission, "error"> & { status?: BatchStatus }): Promise<void> {
    const { records, commit, warn } = this.deps;
    const known = { id: batch.remoteId, files: rest.status?.files };
    const failed = await endpoint
      .ask((api, signal) => api.cleanUp(batch, known, signal))
      .catch(asBatchApiError);
    const warnings = failed
      ? [
          `The provider may still hold the requests or results of the batch ${batch.remoteId ?? batch.id}. ${failed.message}`,
        ]
      : [];
    await commit([...records.dropBatch(batch), ...warn(warnings)]);
    this.#open = this.#open.filter((other) => other.batch.id !== batch.id);
  }

  get #queued(): number {
    const isQueued = (located: LocatedBatch): boolean =>
      located.state === "open" && located.status.phase !== "validating";
    return this.#open.filter(isQueued).reduce((sum, { batch }) => sum + batch.size, 0);
  }

  #noteRefusal(message: string, size: number | undefined): Promise<void> {
    return this.#save(
      afterRefusal(this.state, { message, size, queued: this.#queued }, this.deps.retryDelay),
    );
  }

  async #save(state: RoundState, more: Statement[] = []): Promise<void> {
    await this.deps.commit([...this.deps.putState(state), ...more]);
    this.state = state;
  }
}
