import { messageOf } from "../spec/errors.js";
import { note } from "./terminal/output.js";

/** Fires on the first Ctrl-C, or when the process is asked to end. The next one ends it at once. */
export function interruption(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => (stop.signal.aborted ? process.exit(130) : stop.abort()));
  }
  return stop.signal;
}

/** A slip in one user's tool must not end all the runs of a process. */
export function outliveStrayErrors(): void {
  process.on("unhandledRejection", (error) => note(`awf: a promise was left to fail: ${messageOf(error)}`));
  process.on("uncaughtException", (error) => note(`awf: an error was not caught: ${messageOf(error)}`));
}
