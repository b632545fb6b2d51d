import { AwfError } from "../spec/errors.js";
import type { RunEvent } from "../spec/run/events.js";
import type { Lease } from "../store/database.js";
import { pollMs } from "../store/database.js";
import type { Activity, Run } from "../store/runs/run.js";
import type { Store } from "../store/store.js";

const RENEW_MS = 1000;
/** How soon a watcher in another process learns what a run is doing. */
const ACTIVITY_MS = 300;

export function cancelled(): AwfError {
  return new AwfError("cancelled", "It was cancelled.");
}

/** Keeps a lease alive, and stops the run when it is cancelled from elsewhere, out of time, or taken over. */
export class Heartbeat {
  readonly #startedAt = performance.now();
  readonly #timer: NodeJS.Timeout;
  #renewedAt = this.#startedAt;
  #activity: Activity | undefined;
  #storedActivity: Activity | undefined;
  #isPolling = false;

  constructor(
    private readonly store: Store,
    private readonly run: Run,
    private readonly lease: Lease,
    private readonly stop: AbortController,
  ) {
    this.#checkTime();
    const tick = (): void => void this.#tick().catch((error: unknown) => stop.abort(error));
    this.#timer = setInterval(tick, pollMs(store.db));
  }

  /** The time that the run has been executing, over all of its resumes. */
  get activeMs(): number {
    return this.run.activeMs + Math.round(performance.now() - this.#startedAt);
  }

  note(event: RunEvent): void {
    const before = this.#activity ?? { node: "" };
    if (event.type === "node") this.#activity = { node: event.node, outage: before.outage };
    else if (event.type === "item") {
      const { node, done, failed, total } = event;
      this.#activity = { node, items: { done, failed, total }, outage: before.outage };
    } else if (event.type === "outage") {
      if (event.state === "over") this.#activity = { ...before, outage: undefined };
      else {
        const { message, endpoint, model, expiresAt } = event;
        this.#activity = { ...before, outage: { message, endpoint, model, expiresAt } };
      }
    }
  }

  end(): void {
    clearInterval(this.#timer);
  }

  async #tick(): Promise<void> {
    this.#checkTime();
    if (this.#isPolling) return;
    this.#isPolling = true;
    await this.#poll().finally(() => (this.#isPolling = false));
  }

  async #poll(): Promise<void> {
    if (await this.store.runs.isCancelRequested(this.run.id)) this.stop.abort(cancelled());
    const intervalMs = this.#activity === this.#storedActivity ? RENEW_MS : ACTIVITY_MS;
    if (performance.now() - this.#renewedAt < intervalMs) return;
    this.#storedActivity = this.#activity;
    this.#renewedAt = performance.now();
    await this.store.runs.renew(this.lease, this.activeMs, this.#activity);
  }

  #checkTime(): void {
    const { timeout = Infinity } = this.run.options.caps;
    if (this.activeMs >= timeout * 1000)
      this.stop.abort(new AwfError("timeout", `The run reached its time limit of ${timeout} s.`));
  }
}
