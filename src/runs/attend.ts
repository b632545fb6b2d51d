import type { Engine } from "../api/open.js";
import { AwfError } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import type { Waiting } from "../spec/run/waiting.js";
import { type Reply, respond } from "./answer.js";
import type { Observer } from "./setup/node-services.js";
import { wait } from "./wait.js";

/** Puts a request to a person who is at hand, with why their last reply was not taken. Gives nothing to leave it waiting. */
export type Person = (waiting: Waiting, refusal?: string) => Promise<Reply | undefined>;

/** Takes a run on for as long as a person answers what it waits for. */
export async function attend(
  engine: Engine,
  first: Result,
  person: Person,
  observer: Observer,
): Promise<Result> {
  const passed = new Set<string>();
  let result = first;
  let refusal: string | undefined;
  for (;;) {
    const next = result.status === "waiting" && result.waiting.find(({ id }) => !passed.has(id));
    if (!next || observer.signal?.aborted) return result;
    const reply = await person(next, refusal);
    refusal = undefined;
    if (!reply) {
      passed.add(next.id);
      continue;
    }
    try {
      result = await respond(engine, [reply], observer);
    } catch (error) {
      if (!(error instanceof AwfError) || !["bad_input", "refused"].includes(error.code)) throw error;
      if (error.code === "bad_input") refusal = error.message;
      else {
        // Someone else was first, or the time is up.
        passed.add(next.id);
        observer.onEvent?.({ type: "warning", message: error.message });
        result = await wait(engine, result.run, { signal: observer.signal });
      }
    }
  }
}
