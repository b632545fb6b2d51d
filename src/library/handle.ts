import { EventEmitter, on } from "node:events";
import type { ActiveRun } from "../runs/active-run.js";
import type { Observer } from "../runs/observer.js";
import type { RunService } from "../runs/service.js";
import type { RunEvent } from "../spec/run/events.js";
import type { Result } from "../spec/run/result.js";

/** How many past events a new reader of `events()` receives. */
const KEPT_EVENTS = 1000;

/** A run that continues in the background. */
export interface RunHandle<Output = unknown> {
  id: string;
  /** Waits until the run ends, stops or needs a person, even if a worker executes it. */
  result(): Promise<Result<Output>>;
  /** The run's events so far, up to the last 1,000, and then each new one until `result` is ready. */
  events(): AsyncIterable<RunEvent>;
  /** Stops the run, and returns its result. It can be resumed. */
  cancel(): Promise<Result<Output>>;
}

export async function handleOf<Output>(
  runs: RunService,
  observer: Observer,
  start: (observer: Observer) => ActiveRun,
): Promise<RunHandle<Output>> {
  const past: RunEvent[] = [];
  const emitter = new EventEmitter().setMaxListeners(0);
  const onEvent = (event: RunEvent): void => {
    if (past.push(event) > KEPT_EVENTS) past.shift();
    emitter.emit("event", event);
    observer.onEvent?.(event);
  };
  const active = start({ ...observer, onEvent });
  const id = await active.stored;

  // A detached run is polled only once its result is requested, so that a process can exit after starting one.
  let last: Promise<Result> | undefined;
  const follow = (first: Result): Result | Promise<Result> =>
    first.status === "running" ? runs.wait(id, { signal: observer.signal, onEvent }) : first;
  const result = (): Promise<Result> => (last ??= active.result.then(follow));

  return {
    id,
    result: result as RunHandle<Output>["result"],
    cancel: () => runs.cancel(id).result as Promise<Result<Output>>,
    async *events() {
      const later = on(emitter, "event", { close: ["end"] });
      const end = (): boolean => emitter.emit("end");
      result().then(end, end);
      try {
        yield* past.slice();
        for await (const [event] of later) yield event;
      } finally {
        await later.return?.();
      }
    },
  };
}
