import type { Caller } from "../runtime/operations.js";
import { usageText } from "../runtime/report.js";
import type { RunEvent } from "../spec/events.js";
import type { Result } from "../spec/result.js";

/** How long a repeated start still finds a run that has stopped without its caller seeing that. */
const REMEMBERED_MS = 3_600_000;

export type Work = (observer: Caller) => Promise<Result>;

/** Work on one run, which goes on when the call that began it has been answered. */
export class Job {
  run: string | undefined;
  isOver = false;
  readonly done: Promise<Result>;
  /** Settles once there is a run, or there will be none. */
  readonly begun: Promise<unknown>;
  readonly warnings: string[] = [];
  readonly #state = { node: "Starting", items: "", usage: "", delay: "" };

  readonly #stop = new AbortController();

  constructor(work: Work, onEnd: () => void) {
    let onBegun = (): void => {};
    const onRun = (id: string): void => {
      this.run = id;
      onBegun();
    };
    this.begun = new Promise<void>((resolve) => (onBegun = resolve));
    this.done = work({ onRun, signal: this.#stop.signal, onEvent: (event) => this.#note(event) }).finally(
      () => {
        this.isOver = true;
        onEnd();
        onBegun();
      },
    );
    // Nobody may be waiting when it fails.
    this.done.catch(() => {});
  }

  /** Reaches a run that this job has yet to claim, which a request in the store would not. */
  cancel(): void {
    this.#stop.abort();
  }

  get progress(): string {
    const { node, items, usage, delay } = this.#state;
    return [`${node}${items}`, usage, delay].filter(Boolean).join(" · ");
  }

  #note(event: RunEvent): void {
    const state = this.#state;
    if (event.type === "warning") this.warnings.push(event.message);
    else if (event.type === "node") Object.assign(state, { node: `At ${event.node}`, items: "" });
    else if (event.type === "item") state.items = `: ${event.done + event.failed} of ${event.total} ended`;
    else if (event.type === "model") Object.assign(state, { usage: usageText(event.usage), delay: "" });
    else if (event.type === "delay") state.delay = event.message;
  }
}

/** The jobs of all clients, and which start led to which run. */
export class Jobs {
  readonly #active = new Set<Job>();
  readonly #starts = new Map<string, Job | { run: string; expiry: NodeJS.Timeout }>();

  constructor(private readonly onStop: (run: string) => void) {}

  on(run: string): Job | undefined {
    return [...this.#active].findLast((job) => job.run === run);
  }

  /** What an earlier start with this key led to, unless its caller has had the last word of it. */
  startedBy(key: string): Job | { run: string } | undefined {
    return this.#starts.get(key);
  }

  begin(work: Work, key?: string): Job {
    const job = new Job(work, () => {
      this.#active.delete(job);
      if (job.run !== undefined) this.onStop(job.run);
      if (key === undefined || this.#starts.get(key) !== job) return;
      const forget = (): boolean => this.#starts.delete(key);
      if (job.run === undefined) forget();
      else this.#starts.set(key, { run: job.run, expiry: setTimeout(forget, REMEMBERED_MS).unref() });
    });
    this.#active.add(job);
    if (key !== undefined) this.#starts.set(key, job);
    return job;
  }

  /** From now on, the start that led to this run begins a new one. */
  forget(run: string): void {
    for (const [key, start] of this.#starts) {
      if (start.run !== run) continue;
      if ("expiry" in start) clearTimeout(start.expiry);
      this.#starts.delete(key);
    }
  }
}
