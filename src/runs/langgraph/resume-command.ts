/** LangGraph's way to wait for a person, on top of awf's own. */
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { type Command, interrupt } from "@langchain/langgraph";
import { z } from "zod";
import type { Engine } from "../../api/open.js";
import { AwfError, choices, parse } from "../../spec/errors.js";
import type { Result } from "../../spec/run/result.js";
import type { Waiting } from "../../spec/run/waiting.js";
import { isEmpty, isRecord } from "../../spec/values.js";
import { answering, deciding, type Reply, respond } from "../answer.js";
import type { Observer } from "../setup/node-services.js";
import type { Start } from "../start.js";
import type { CallConfig } from "./call-config.js";

const decisionSchema = z.preprocess(
  (given) => (typeof given === "boolean" ? { approved: given } : given),
  z.strictObject({ approved: z.boolean(), reason: z.string().optional(), by: z.string().min(1).optional() }),
);

function replyTo({ id, kind }: Waiting, given: unknown): Reply {
  if (kind !== "approval") return answering(id, given);
  const { by, ...decision } = parse(
    decisionSchema,
    given,
    "bad_input",
    `${id} takes true, false or { approved, reason, by }`,
  );
  return deciding(id, decision, by);
}

function hasIds(answers: unknown): boolean {
  return isRecord(answers) && Object.keys(answers).some((key) => /^[\da-f]{12}$/.test(key));
}

function repliesIn(answers: unknown, open: Waiting[]): Reply[] {
  return open.flatMap((waiting) =>
    isRecord(answers) && Object.hasOwn(answers, waiting.id) ? [replyTo(waiting, answers[waiting.id])] : [],
  );
}

/** `Command({ resume })` has answers by id or, where one question is open, just its answer. An approval always needs its id. */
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
  const open = run?.workflow === workflow.spec.name ? await engine.store.inbox.open(run.id) : [];
  const ids = open.map(({ id }) => id);
  if (ids.length === 0)
    throw new AwfError(
      "refused",
      "Command({ resume }) is refused: no run of this thread_id waits for an answer.",
    );

  const keys = Object.keys(isRecord(resume) ? resume : {});
  const [only, other] = open;
  if (hasIds(resume)) {
    if (keys.every((id) => ids.includes(id))) return respond(engine, repliesIn(resume, open), observer);
  } else if (only?.kind === "question" && !other) {
    return respond(engine, [answering(only.id, resume)], observer);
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
    error = hasIds(given) ? undefined : "Answer by id, with Command({ resume: { [id]: answer } }).";
    try {
      // LangGraph hands a node all of its earlier answers again, so only an id can tell which one is new.
      const replies = repliesIn(given, waiting);
      if (replies.length > 0) result = await respond(engine, replies, observer);
    } catch (thrown) {
      if (!(thrown instanceof AwfError) || thrown.code !== "bad_input") throw thrown;
      error = thrown.message;
    }
  }
  return result;
}
