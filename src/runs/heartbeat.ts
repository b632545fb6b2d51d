import { AwfError } from "../spec/errors.js";
import type { RunEvent } from "../spec/run/events.js";
import type { Lease } from "../store/database.js";
import { pollMs } from "../store/database.js";
import type { Activity, Run } from "../store/runs/run.js";
import type { Store } from "../store/store.js";

const RENEW_MS = 1000;
/** How soon a watcher in another process learns what a run is doing. */
const TELL_MS = 300;

export function cancelled(): AwfError {
  return new AwfError("cancelled", "It was cancelled.");
}

/** Keeps a lease alive, and stops the run when it is cancelled from elsewhere, out of time, or taken over. */
export class Heartbeat {
  readonly #startedAt = performance.now();
  readonly #timer: NodeJS.Timeout;
  #renewedAt = this.#startedAt;
  #activity: Activity | undefined;
  #told: Activity | undefined;
  #isAsking = false;

  constructor(
    private readonly store: Store,
    private readonly run: Run,
    private readonly lease: Lease,
    private readonly stop: AbortController,
  ) {
    this.#checkTime();
    this.#timer = setInterval(
      () => void this.#tick().catch((error: unknown) => stop.abort(error)),
      pollMs(store.db),
    );
  }

  /** The time that the run has been at work, over all of its resumes. */
  get activeMs(): number {
    return this.run.activeMs + Math.round(performance.now() - this.#startedAt);
  }

  note(event: RunEvent): void {
    if (event.type === "node") this.#activity = { node: event.node };
    if (event.type !== "item") return;
    const { node, done, failed, total } = event;
    this.#activity = { node, items: { done, failed, total } };
  }

  end(): void {
    clearInterval(this.#timer);
  }

  async #tick(): Promise<void> {
    this.#checkTime();
    if (this.#isAsking) return;
    this.#isAsking = true;
    await this.#ask().finally(() => (this.#isAsking = false));
  }

  async #ask(): Promise<void> {
    if (await this.store.runs.isCancelRequested(this.run.id)) this.stop.abort(cancelled());
    if (performance.now() - this.#renewedAt < (this.#activity === this.#told ? RENEW_MS : TELL_MS)) return;
    this.#told = this.#activity;
    this.#renewedAt = performance.now();
    await this.store.runs.renew(this.lease, this.activeMs, this.#activity);
  }

  #checkTime(): void {
    const { timeout = Infinity } = this.run.options.caps;
    if (this.activeMs >= timeout * 1000)
      this.stop.abort(new AwfError("timeout", `Its ${timeout} s of active time are up.`));
  }
}
