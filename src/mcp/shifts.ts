import { usageText } from "../api/result-text.js";
import type { Caller } from "../operations/table.js";
import type { RunEvent } from "../spec/run/events.js";
import type { Result } from "../spec/run/result.js";

/** How long a repeated start still finds a run that has stopped without its caller seeing that. */
const REMEMBERED_MS = 3_600_000;

export type Work = (observer: Caller) => Promise<Result>;

/** Work on one run, which goes on when the call that began it has been answered. */
export class Shift {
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

  /** Reaches a run that this shift has yet to claim, which a request in the store would not. */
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

/** The shifts of all clients, and which start led to which run. */
export class Shifts {
  readonly #active = new Set<Shift>();
  readonly #starts = new Map<string, Shift | { run: string; expiry: NodeJS.Timeout }>();

  constructor(private readonly onStop: (run: string) => void) {}

  on(run: string): Shift | undefined {
    return [...this.#active].findLast((shift) => shift.run === run);
  }

  /** What an earlier start with this key led to, unless its caller has had the last word of it. */
  startedBy(key: string): Shift | { run: string } | undefined {
    return this.#starts.get(key);
  }

  begin(work: Work, key?: string): Shift {
    const shift = new Shift(work, () => {
      this.#active.delete(shift);
      if (shift.run !== undefined) this.onStop(shift.run);
      if (key === undefined || this.#starts.get(key) !== shift) return;
      const forget = (): boolean => this.#starts.delete(key);
      if (shift.run === undefined) forget();
      else this.#starts.set(key, { run: shift.run, expiry: setTimeout(forget, REMEMBERED_MS).unref() });
    });
    this.#active.add(shift);
    if (key !== undefined) this.#starts.set(key, shift);
    return shift;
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
