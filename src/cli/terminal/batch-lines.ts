import { describeRound } from "../../spec/run/batch.js";
import type { RunEvent } from "../../spec/run/events.js";

const ADVICE =
  "A round can take up to a day. Ctrl-C leaves the run waiting, and awf wait continues it later.";

/** Turns the reports of every poll into lines for a log, which has one only for each change. */
export class BatchLines {
  #last: string | undefined;

  linesFor(event: Extract<RunEvent, { type: "batch" }>): string[] {
    const line = `  ${describeRound(event)}${event.reason ? `. ${event.reason}` : ""}`;
    const lines = line === this.#last ? [] : [line, ...(this.#last === undefined ? [`  ${ADVICE}`] : [])];
    this.#last = line;
    return lines;
  }
}
