import { AwfError } from "../../spec/errors.js";
import type { Statement } from "../../store/database.js";
import type { RoundState } from "../../store/runs/run.js";
import { type BatchEnd, closeIfOver, dropBatch } from "./close.js";
import { type LocatedBatch, locateBatch, locateBatches } from "./locate.js";
import { askAboutBatch, type LostDeps } from "./lost.js";
import { isRoundOver, maySubmit, queuedIn, type RoundView } from "./progress.js";
import { afterRefusal, isQueueFullCode, withQueued } from "./queue-room.js";
import { type Submission, type SubmitDeps, submitBatch } from "./submit.js";

export interface RoundDeps extends SubmitDeps, LostDeps {
  putState: (state: RoundState) => Statement[];
}

/** Takes the requests that a run has gathered through a provider's batches, until each has an outcome. */
export class Round {
  /** The batches that are not collected, by awf's id, as the provider last described them. */
  readonly #open = new Map<string, LocatedBatch>();

  constructor(
    private readonly deps: RoundDeps,
    private state: RoundState,
  ) {}

  /** Makes the gathered requests the next round. Until this is stored, a resume would gather them anew. */
  begin(requests: number): Promise<void> {
    const { round, maxSize } = this.state;
    return this.#save({ round: round + 1, requests, since: Date.now(), isSending: true, maxSize });
  }

  /** Collects what has ended, and submits what there is room for. Returns what is left, or `undefined` if the round is over. */
  async advance(): Promise<RoundView | undefined> {
    const { deps } = this;
    const found = await locateBatches(deps);
    for (const located of found) this.#open.set(located.batch.id, located);
    for (const located of found) await this.#update(located);
    while (maySubmit(await this.#view())) await this.#afterSubmit(await submitBatch(deps, this.state));

    const view = await this.#view();
    if (!isRoundOver(view)) return view;
    const { stop } = this.state;
    await this.#save({ ...this.state, isSending: false, stop: undefined }, deps.records.withdrawUnsent());
    if (stop) throw new AwfError(stop.code, stop.message);
    return undefined;
  }

  async #view(): Promise<RoundView> {
    return { state: this.state, open: [...this.#open.values()], unsent: await this.deps.records.count(null) };
  }

  async #afterSubmit({ batch, endpoint, error }: Submission): Promise<void> {
    if (!error) return this.#update(await locateBatch(this.deps, batch));
    const { failure, status = 0, code, message, hasTimedOut } = error;
    const isTooMuch = status === 413 || isQueueFullCode(code) || (status === 429 && failure.isTransient);
    if (isTooMuch || failure.isTransient)
      await this.#noteRefusal(message, isTooMuch ? batch.size : undefined);
    else await this.#stop({ code: "endpoint", message: `The batch was refused. ${message}` });
    // After a lost connection or a server's error, the batch may exist all the same.
    if (failure.mayBeBilled || status >= 500)
      await this.#update(await locateBatch(this.deps, { ...batch, hasTimedOut }));
    else await dropBatch(this.deps, { batch, endpoint });
  }

  /** Does whatever the state of one batch calls for. */
  async #update(located: LocatedBatch): Promise<void> {
    const { id, size } = located.batch;
    const onEnd = async ({ queueFull, stop }: BatchEnd): Promise<void> => {
      if (queueFull !== undefined) await this.#noteRefusal(queueFull, size);
      else if (stop) await this.#stop(stop);
      else await this.#save({ ...this.state, refusal: undefined });
    };
    const left = await closeIfOver(this.deps, located, onEnd);
    this.#open.delete(id);
    if (left?.state === "unknown") {
      const named = await askAboutBatch(this.deps, left, left.why);
      if (named) await this.#update(named);
    } else if (left) {
      this.#open.set(id, left);
      await this.#save(withQueued(this.state, queuedIn([...this.#open.values()])));
    }
  }

  #noteRefusal(message: string, size: number | undefined): Promise<void> {
    const queued = queuedIn([...this.#open.values()]);
    return this.#save(afterRefusal(this.state, { message, size, queued }, this.deps.retryDelay));
  }

  #stop(stop: RoundState["stop"]): Promise<void> {
    return this.#save({ ...this.state, isSending: false, stop });
  }

  async #save(state: RoundState, more: Statement[] = []): Promise<void> {
    await this.deps.commit([...this.deps.putState(state), ...more]);
    this.state = state;
  }
}
