import type { RunEvent } from "../spec/run/events.js";
import type { Probe } from "../spec/run/probe.js";
import type { Result } from "../spec/run/result.js";

export interface ObservedRun {
  id: string;
  thread: string;
  workflow: string;
}

/** Observes one process's work on one run. */
export interface RunObserver {
  probe: Probe;
  onEvent?: (event: RunEvent) => void;
  /** `result` is undefined if another process has taken the run over. */
  end: (result: Result | undefined) => void;
}

/** A destination for telemetry: the log or the traces. */
export interface TelemetrySink {
  watch(run: ObservedRun): RunObserver | undefined;
  close(): Promise<void>;
}
