import { EventEmitter, on } from "node:events";
import type { ActiveRun } from "../runs/active-run.js";
import type { Observer } from "../runs/observer.js";
import type { RunService } from "../runs/service.js";
import type { Emit, RunEvent } from "../spec/run/events.js";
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
  const readers = new Set<EventEmitter>();
  const onEvent: Emit = (event) => {
    if (past.push(event) > KEPT_EVENTS) past.shift();
    for (const reader of readers) reader.emit("event", event);
    return observer.onEvent?.(event);
  };
  const active = start({ ...observer, onEvent });
  const id = await active.stored;

  const cancel = (): Promise<Result> => runs.cancel(id).result;
  // The signal also cancels a run that a worker or another caller executes.
  const { signal } = observer;
  const onAbort = (): void => void cancel().catch(() => {});
  const forgetSignal = (): void => signal?.removeEventListener("abort", onAbort);
  if (signal?.aborted) onAbort();
  signal?.addEventListener("abort", onAbort);
  active.result.then(({ status }) => status === "running" || forgetSignal(), forgetSignal);

  // A detached run is polled only once someone asks, so that a process can exit after starting one.
  let last: Promise<Result> | undefined;
  const follow = (first: Result): Result | Promise<Result> =>
    first.status === "running"
      ? runs.wait(id, { onEvent, streamText: observer.streamText }).finally(forgetSignal)
      : first;
  const result = (): Promise<Result> => (last ??= active.result.then(follow));

  // A generator could not be left while it waits for an event, as when a streaming client disconnects.
  const read = (): AsyncIterator<RunEvent> => {
    const reader = new EventEmitter();
    const events = on(reader, "event", { close: ["end"] });
    const end = (): boolean => readers.delete(reader) && reader.emit("end");
    for (const event of past) reader.emit("event", event);
    readers.add(reader);
    result().then(end, end);
    return {
      next: () => events.next().then(({ done, value }) => ({ done, value: value?.[0] })),
      async return() {
        end();
        return { done: true, value: undefined };
      },
    };
  };
  return { id, result, cancel, events: () => ({ [Symbol.asyncIterator]: read }) } as RunHandle<Output>;
}
