import { AwfError } from "../spec/errors.js";
import type { RunEvent } from "../spec/events.js";
import type { Lease } from "../store/database.js";
import type { Activity } from "../store/runs.js";
import { LEASE_MS, type Run, type Runs } from "../store/runs.js";

const TICK_MS = 100;
const RENEW_MS = LEASE_MS / 10;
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

  constructor(
    private readonly runs: Runs,
    private readonly run: Run,
    private readonly lease: Lease,
    private readonly stop: AbortController,
  ) {
    this.#checkTime();
    this.#timer = setInterval(() => void this.#tick().catch((error: unknown) => stop.abort(error)), TICK_MS);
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
    if (await this.runs.isCancelRequested(this.run.id)) this.stop.abort(cancelled());
    if (performance.now() - this.#renewedAt < (this.#activity === this.#told ? RENEW_MS : TELL_MS)) return;
    this.#told = this.#activity;
    this.#renewedAt = performance.now();
    await this.runs.renew(this.lease, this.activeMs, this.#activity);
  }

  #checkTime(): void {
    const { timeout = Infinity } = this.run.options.caps;
    if (this.activeMs >= timeout * 1000)
      this.stop.abort(new AwfError("timeout", `Its ${timeout} s of active time are up.`));
  }
}
