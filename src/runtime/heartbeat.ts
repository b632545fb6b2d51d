import { AwfError } from "../spec/errors.js";
import type { Lease } from "../store/database.js";
import { LEASE_MS, type Run, type Runs } from "../store/runs.js";

const TICK_MS = 100;
const RENEW_MS = LEASE_MS / 10;

export function cancelled(): AwfError {
  return new AwfError("cancelled", "It was cancelled.");
}

/** Keeps a lease alive, and stops the run when it is cancelled from elsewhere, out of time, or taken over. */
export class Heartbeat {
  readonly #startedAt = performance.now();
  readonly #timer: NodeJS.Timeout;
  #renewedAt = this.#startedAt;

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

  end(): void {
    clearInterval(this.#timer);
  }

  async #tick(): Promise<void> {
    this.#checkTime();
    if (await this.runs.isCancelRequested(this.run.id)) this.stop.abort(cancelled());
    if (performance.now() - this.#renewedAt < RENEW_MS) return;
    this.#renewedAt = performance.now();
    await this.runs.renew(this.lease, this.activeMs);
  }

  #checkTime(): void {
    const { timeout = Infinity } = this.run.options.caps;
    if (this.activeMs >= timeout * 1000)
      this.stop.abort(new AwfError("timeout", `Its ${timeout} s of active time are up.`));
  }
}
