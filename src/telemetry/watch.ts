import type { RunEvent } from "../spec/run/events.js";
import type { Probe } from "../spec/run/probe.js";
import type { Result } from "../spec/run/result.js";

export interface Watched {
  id: string;
  thread: string;
  workflow: string;
}

/** Follows one process's work on one run. */
export interface Watch {
  probe: Probe;
  onEvent?: (event: RunEvent) => void;
  /** With no result, another process has taken the run over. */
  end: (result: Result | undefined) => void;
}

/** Somewhere that runs are told to. */
export interface Sink {
  watch(run: Watched): Watch | undefined;
  close(): Promise<void>;
}
