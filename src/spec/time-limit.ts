import { createContext, Script } from "node:vm";
import { AwfError } from "./errors.js";

/** How long synchronous work on a caller's input may keep the process from doing anything else. */
const LIMIT_MS = 1500;
export const TIME_LIMIT = `the limit of ${LIMIT_MS / 1000} seconds`;

/**
 * Runs synchronous work whose duration cannot be told from the size of its input, and returns what `onTimeout`
 * gives if it takes too long. The work is stopped wherever it is, and its `finally` blocks do not run, so it
 * must not write to anything that outlives it. It may also run more than once.
 */
type TimeLimiter = <T>(work: () => T, onTimeout: () => T) => T;

/** Each call of the limiter has the whole limit. Keep the limiter for repeated use, since making one is slow. */
export function createTimeLimiter(): TimeLimiter {
  // Node can stop only the code that a script runs, and that includes the functions which the script calls.
  const script = new Script("work()");
  const context = createContext({});
  return <T>(work: () => T, onTimeout: () => T): T => {
    for (let timeout = LIMIT_MS; ; timeout *= 2) {
      const before = process.cpuUsage();
      try {
        context.work = work;
        return script.runInContext(context, { timeout, displayErrors: false }) as T;
      } catch (error) {
        if (Object(error).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      } finally {
        context.work = undefined;
      }
      // The work is not to blame if the process was mostly asleep, or waiting for a disk or a busy machine.
      const { user, system } = process.cpuUsage(before);
      if ((user + system) / 1000 > LIMIT_MS / 2) return onTimeout();
    }
  };
}

/** Runs one piece of work as a `TimeLimiter` does, and refuses the request if it takes too long. */
export function refuseIfSlow<T>(what: string, work: () => T): T {
  return createTimeLimiter()(work, () => {
    throw new AwfError(
      "refused",
      `${what} took longer than ${TIME_LIMIT}. Ask for something smaller or simpler.`,
    );
  });
}
