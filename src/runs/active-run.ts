import { setTimeout as sleep } from "node:timers/promises";
import type { RunEvent, Warning } from "../spec/run/events.js";
import type { Result } from "../spec/run/result.js";
import type { Observer } from "./observer.js";

/** How long a stored run may take to begin before `untilExecuting` stops waiting for that. */
const BEGIN_MS = 3000;

/** Work on one run in this process. It continues in the background, whether or not its caller waits. */
export class ActiveRun {
  /** Set once the run is stored. */
  id: string | undefined;
  isOver = false;
  readonly result: Promise<Result>;
  /** Resolves with the id once the run is stored, and rejects if the request is refused before that. */
  readonly stored: Promise<string>;
  /** The latest event of each type. */
  readonly latest: { [Event in RunEvent as Event["type"]]?: Event } = {};
  readonly warnings: Warning[] = [];
  readonly #started: Promise<void>;
  readonly #cancel = new AbortController();

  constructor(work: (observer: Observer, active: ActiveRun) => Promise<Result>, observer: Observer) {
    let onStored = (_id: string): void => {};
    let onStarted = (): void => {};
    const stored = new Promise<string>((resolve) => (onStored = resolve));
    this.#started = new Promise((resolve) => (onStarted = resolve));
    const own: Observer = {
      ...observer,
      signal: AbortSignal.any([this.#cancel.signal, ...(observer.signal ? [observer.signal] : [])]),
      onRun: (id) => {
        onStored((this.id = id));
        observer.onRun?.(id);
      },
      onEvent: (event) => {
        if (["start", "queued", "batch"].includes(event.type)) onStarted();
        this.#record(event);
        return observer.onEvent?.(event);
      },
    };
    this.result = work(own, this).finally(() => (this.isOver = true));
    this.stored = Promise.race([stored, this.result.then(({ run }) => run)]);
    // Nobody may be waiting when the work fails.
    this.stored.catch(() => {});
  }

  get isCancelled(): boolean {
    return this.#cancel.signal.aborted;
  }

  /** Waits until the run is executing or queued. There is a result if the run stopped before that. */
  async untilExecuting(): Promise<{ run: string; result?: Result }> {
    const run = await this.stored;
    const timeout = sleep(BEGIN_MS, undefined, { ref: false });
    return { run, result: (await Promise.race([this.result, this.#started, timeout])) ?? undefined };
  }

  /** Also reaches a run that is not claimed yet, which a cancel request in the store would miss. */
  cancel(): void {
    this.#cancel.abort();
  }

  #record(event: RunEvent): void {
    (this.latest as Record<string, RunEvent>)[event.type] = event;
    if (event.type === "warning") this.warnings.push(event);
    if (event.type === "node") this.latest.item = undefined;
    if (event.type === "start") this.latest.batch = undefined;
    if (event.type === "model") this.latest.delay = this.latest.progress = undefined;
  }
}

/** How long a repeated start still finds a run that has stopped without its caller seeing the result. */
const REMEMBER_MS = 3_600_000;

/** The active runs of all callers of one runtime, and which recent start led to which run. */
export class ActiveRuns {
  readonly #active = new Set<ActiveRun>();
  readonly #starts = new Map<string, ActiveRun | { id: string; expiry: NodeJS.Timeout }>();

  of(id: string): ActiveRun[] {
    return [...this.#active].filter((active) => active.id === id);
  }

  add(active: ActiveRun): ActiveRun {
    this.#active.add(active);
    void active.result.catch(() => {}).then(() => this.#active.delete(active));
    return active;
  }

  startedBy(key: string): ActiveRun | { id: string } | undefined {
    return this.#starts.get(key);
  }

  /** Once the run has stopped, only its id is kept. */
  remember(key: string, active: ActiveRun): void {
    this.#starts.set(key, active);
    const onOver = (): void => {
      if (this.#starts.get(key) !== active) return;
      const forget = (): boolean => this.#starts.delete(key);
      if (active.id === undefined) forget();
      else this.#starts.set(key, { id: active.id, expiry: setTimeout(forget, REMEMBER_MS).unref() });
    };
    active.result.then(onOver, onOver);
  }

  /** From now on, the start that led to this run begins a new one. */
  forget(id: string): void {
    for (const [key, start] of this.#starts) {
      if (start.id !== id) continue;
      if ("expiry" in start) clearTimeout(start.expiry);
      this.#starts.delete(key);
    }
  }
}
