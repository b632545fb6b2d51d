import { AwfError } from "../spec/errors.js";
import type { Result } from "../spec/result.js";
import { describeWait, type Resolution, type Waiting } from "../spec/waiting.js";
import type { Engine } from "./engine.js";
import { resume, wait } from "./resume.js";
import type { Observer } from "./walk.js";

/** Settles a call that a run will not make on its own, and goes on with the run. */
export async function resolve(
  engine: Engine,
  id: string,
  resolution: Resolution,
  observer: Observer,
): Promise<Result> {
  const run = await record(engine, id, (waiting) => (waiting.kind === "question" ? undefined : resolution));
  return goOn(engine, run, observer);
}

/** Stores the first answer to a request, and gives its run. `read` gives nothing for a request of another kind. */
async function record({ store }: Engine, id: string, read: (waiting: Waiting) => unknown): Promise<string> {
  const { run, ...waiting } = await store.inbox.get(id);
  const answer = read(waiting);
  if (answer === undefined)
    throw new AwfError("bad_input", `That does not answer ${id}. ${describeWait(waiting)}`);
  if ((await store.runs.get(run)).status === "cancelled") {
    throw new AwfError("refused", `The run ${run} is cancelled. To answer it, first: awf resume ${run}`);
  }
  if (await store.inbox.answer(id, answer)) return run;
  throw new AwfError("refused", `${id} has been answered already. See its run with: awf show ${run}`);
}

async function goOn(engine: Engine, run: string, observer: Observer): Promise<Result> {
  // An owner that is at work may have passed the request already. Any later one sees the answer.
  await wait(engine, run, { signal: observer.signal });
  return resume(engine, run, {}, observer);
}
