import { setTimeout as sleep } from "node:timers/promises";
import type { Caller } from "../operations/operation.js";
import type { Result } from "../spec/run/result.js";

/** How long a run that exists may take to begin, before its caller is answered all the same. */
const BEGIN_MS = 3000;

/** Answers once a run is at work or queued, and leaves it to go on. It has a result if it stopped before that. */
export function begin(work: (caller: Caller) => Promise<Result>): Promise<{ run: string; result?: Result }> {
  return new Promise((resolve, reject) => {
    work({
      onRun: (run) => void sleep(BEGIN_MS, { run }, { ref: false }).then(resolve),
      onEvent: (event) => (event.type === "start" || event.type === "queued") && resolve({ run: event.run }),
    }).then((result) => resolve({ run: result.run, result }), reject);
  });
}
