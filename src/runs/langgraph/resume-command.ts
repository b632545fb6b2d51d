/** Maps LangGraph's `Command({ resume })` and `interrupt` to awf's requests and answers. */
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { type Command, interrupt } from "@langchain/langgraph";
import { z } from "zod";
import { type CallConfig, parentCheckpointer } from "../../compiler/internals.js";
import { interruptIdOf } from "../../compiler/interrupts.js";
import { AwfError, choices, parse } from "../../spec/errors.js";
import type { Result } from "../../spec/run/result.js";
import { isUnfinished } from "../../spec/run/result.js";
import type { Waiting } from "../../spec/run/waiting.js";
import { isEmpty, isRecord } from "../../spec/values.js";
import type { Answer } from "../observer.js";
import type { RunService } from "../service.js";
import type { StartRequest } from "../start.js";

const ANSWER_BY_ID = "Answer by id, with Command({ resume: { [id]: answer } }).";

const decisionSchema = z.preprocess(
  (given) => (typeof given === "boolean" ? { approved: given } : given),
  z.strictObject({ approved: z.boolean(), reason: z.string().optional(), by: z.string().min(1).optional() }),
);

const resolutionSchema = z.strictObject({ retry: z.boolean(), result: z.unknown().optional() });

function answerTo({ id, kind }: Waiting, given: unknown): Answer {
  if (kind === "question") return { id, kind, value: given };
  if (kind !== "approval") {
    const what = `${id} takes { retry: true } to make the call, or { retry: false, result } if it took effect`;
    return { id, kind: "resolution", value: parse(resolutionSchema, given, "bad_input", what) };
  }
  const what = `${id} takes true, false or { approved, reason, by }`;
  const { by, ...value } = parse(decisionSchema, given, "bad_input", what);
  return { id, kind, value, by };
}

function hasIds(answers: unknown): boolean {
  return isRecord(answers) && Object.keys(answers).some((key) => /^[\da-f]{12}([\da-f]{20})?$/.test(key));
}

/** An answer can have the id of the request or that of its interrupt. */
function idsOf(waiting: Waiting): string[] {
  return [waiting.id, interruptIdOf(waiting)];
}

function answersIn(answers: unknown, open: Waiting[]): Answer[] {
  if (!isRecord(answers)) return [];
  return open.flatMap((waiting) => {
    const key = idsOf(waiting).find((id) => Object.hasOwn(answers, id));
    return key ? [answerTo(waiting, answers[key])] : [];
  });
}

/** `Command({ resume })` has answers by id or, where one question is open, just its answer. An approval always needs its id. */
export async function answersInCommand(
  service: RunService,
  command: Command,
  { thread, workflow }: StartRequest,
): Promise<Answer[]> {
  const { resume, goto, update, graph } = command;
  if (resume === undefined || ![goto, update, graph].every(isEmpty)) {
    throw new AwfError(
      "refused",
      "This Command is refused: a run follows its declared edges only. Command({ resume }) answers it.",
    );
  }
  const runs = thread === undefined ? [] : await service.list({ thread, workflow: workflow.spec.name });
  // A conversation that went on while approvals waited has several unfinished runs. A Command answers one of them.
  const results = await Promise.all(
    runs.filter(isUnfinished).map(({ id }) => service.wait(id, { seconds: 0 })),
  );
  const named = results.find(({ waiting }) =>
    waiting.flatMap(idsOf).some((id) => Object.hasOwn(Object(resume), id)),
  );
  const open = (named ?? results.find(({ waiting }) => waiting.length > 0))?.waiting ?? [];
  const ids = open.map(({ id }) => id);
  if (ids.length === 0)
    throw new AwfError(
      "refused",
      "Command({ resume }) is refused: no run of this thread_id waits for an answer.",
    );

  if (hasIds(resume) && Object.keys(resume as object).every((id) => open.flatMap(idsOf).includes(id)))
    return answersIn(resume, open);
  const [only, other] = open;
  if (!hasIds(resume) && only?.kind === "question" && !other) return [answerTo(only, resume)];
  throw new AwfError("bad_input", `${ANSWER_BY_ID} ${choices(ids)}`);
}

/** Inside a user's graph, interrupts that graph for as long as the run waits. */
export async function askThroughParent(
  first: Result,
  config: CallConfig,
  answer: (answers: Answer[]) => Promise<Result>,
): Promise<Result> {
  let result = first;
  let error: string | undefined;
  while (result.status === "waiting") {
    const { run, waiting } = result;
    if (!parentCheckpointer(config)) {
      const advice = "Compile the parent graph with a checkpointer, so that it can wait too.";
      throw new AwfError("refused", `The run ${run} waits for a person. ${advice} ${result.reason}`);
    }
    const given: unknown = AsyncLocalStorageProviderSingleton.runWithConfig(config, () =>
      interrupt({ run, waiting, error }),
    );
    error = hasIds(given)
      ? undefined
      : `${ANSWER_BY_ID} Here that is the id of the request: ${waiting.map(({ id }) => id).join(", ")}.`;
    try {
      // LangGraph hands a node all of its earlier answers again, so only an id can tell which one is new.
      const answers = answersIn(given, waiting);
      if (answers.length > 0) result = await answer(answers);
    } catch (thrown) {
      if (!(thrown instanceof AwfError) || thrown.code !== "bad_input") throw thrown;
      error = thrown.message;
    }
  }
  return result;
}
