/** LangGraph's way to wait for a person, on top of awf's own. */
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { type Command, interrupt } from "@langchain/langgraph";
import { AwfError, choices } from "../spec/errors.js";
import type { Result } from "../spec/result.js";
import { isEmpty, isRecord } from "../spec/values.js";
import { answer } from "./answer.js";
import type { Engine } from "./engine.js";
import type { CallConfig } from "./invocation.js";
import type { Start } from "./start.js";
import type { Observer } from "./walk.js";

/** `Command({ resume })` has answers by id or, where one question is open, just its answer. */
export async function obey(
  engine: Engine,
  command: Command,
  { thread, workflow }: Start,
  observer: Observer,
): Promise<Result> {
  const { resume, goto, update, graph } = command;
  if (resume === undefined || ![goto, update, graph].every(isEmpty)) {
    throw new AwfError(
      "refused",
      "This Command is refused: a run follows its declared edges only. Command({ resume }) answers it.",
    );
  }
  const run = thread === undefined ? undefined : await engine.store.runs.holder(thread);
  const ids =
    run?.workflow === workflow.spec.name ? (await engine.store.inbox.open(run.id)).map(({ id }) => id) : [];
  if (ids.length === 0)
    throw new AwfError(
      "refused",
      "Command({ resume }) is refused: no run of this thread_id waits for an answer.",
    );

  const entries = isRecord(resume) ? Object.entries(resume) : [];
  const isById = entries.some(([key]) => /^[\da-f]{12}$/.test(key));
  if (isById ? entries.every(([id]) => ids.includes(id)) : ids.length === 1) {
    return answer(engine, isById ? entries : ids.map((id) => [id, resume]), observer);
  }
  throw new AwfError(
    "bad_input",
    `Answer by id, with Command({ resume: { [id]: answer } }). ${choices(ids)}`,
  );
}

/** Inside a user's graph, interrupts that graph for as long as the run waits. */
export async function askThroughParent(
  engine: Engine,
  first: Result,
  config: CallConfig,
  observer: Observer,
): Promise<Result> {
  let result = first;
  let error: string | undefined;
  while (result.status === "waiting") {
    const { run, waiting } = result;
    if (!config.configurable?.__pregel_checkpointer) {
      const advice = "Compile the parent graph with a checkpointer, so that it can wait too.";
      throw new AwfError("refused", `The run ${run} waits for a person. ${advice} ${result.reason}`);
    }
    const given: unknown = AsyncLocalStorageProviderSingleton.runWithConfig(config, () =>
      interrupt({ run, waiting, error }),
    );
    // LangGraph hands a node all of its earlier answers again, so only an id can tell which one is new.
    const answers = Object.entries(isRecord(given) ? given : {}).filter(([key]) =>
      waiting.some(({ id }) => id === key),
    );
    error = isRecord(given) ? undefined : "Answer by id, with Command({ resume: { [id]: answer } }).";
    if (answers.length === 0) continue;
    try {
      result = await answer(engine, answers, observer);
    } catch (thrown) {
      if (!(thrown instanceof AwfError) || thrown.code !== "bad_input") throw thrown;
      error = thrown.message;
    }
  }
  return result;
}
