import { messageOf } from "../spec/errors.js";
import { note } from "./terminal/output.js";

/** Aborts on the first SIGINT, SIGTERM or SIGHUP. A second signal exits the process immediately. */
export function shutdownSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => (stop.signal.aborted ? process.exit(130) : stop.abort()));
  }
  return stop.signal;
}

/** Keeps the process alive, so that a bug in a user's tool does not end all the other runs. */
export function logUncaughtErrors(): void {
  process.on("unhandledRejection", (error) =>
    note(`awf: a promise was rejected and not handled: ${messageOf(error)}`),
  );
  process.on("uncaughtException", (error) => note(`awf: an error was not caught: ${messageOf(error)}`));
}
