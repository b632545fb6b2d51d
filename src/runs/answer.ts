import { userInfo } from "node:os";
import type { Engine } from "../api/open.js";
import { isFreeText, type JsonSchema, validatorOf, withDeclaredCase } from "../spec/data/fields.js";
import { AwfError, parse } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import { type Decision, describeWait, type Resolution, type Waiting } from "../spec/run/waiting.js";
import { isBlank, jsonIn } from "../spec/values.js";
import { resultOf } from "./result.js";
import { resume } from "./resume.js";
import type { Observer } from "./setup/node-services.js";
import { watchRun } from "./wait.js";

/** A person's reply to one request. `read` makes the answer of it, and gives nothing for a request of another kind. */
export interface Reply {
  id: string;
  read: (waiting: Waiting) => unknown;
  /** Who gave it. By default, the user of this process. */
  by?: string;
}

export function answering(id: string, given: unknown): Reply {
  return { id, read: (waiting) => (waiting.kind === "question" ? readAnswer(given, waiting) : undefined) };
}

export function deciding(id: string, decision: Decision, by?: string): Reply {
  return { id, by, read: ({ kind }) => (kind === "approval" ? decision : undefined) };
}

export function resolving(id: string, resolution: Resolution): Reply {
  return {
    id,
    read: ({ kind }) => (kind === "unknown_outcome" || kind === "repeat" ? resolution : undefined),
  };
}

/** Stores the replies to a run's requests, and goes on with the run. */
export async function respond(
  engine: Engine,
  replies: Reply[],
  observer: Observer,
  detach?: boolean,
): Promise<Result> {
  // All are read before any is stored, so that a bad one leaves every request open.
  const readings = await Promise.all(replies.map((reply) => reading(engine, reply)));
  for (const { id, value, by = userName() } of readings) await engine.store.inbox.answer(id, value, by);
  const run = readings[0]?.run ?? "";
  // An owner that is at work may have passed the request already. Any later one sees the answer.
  const stopped = await engine.track((stop) =>
    watchRun(engine, run, { signals: [stop.signal, observer.signal], untilQueued: true }),
  );
  return stopped.status === "cancelled"
    ? resultOf(engine.store, stopped)
    : resume(engine, run, { detach }, observer);
}

async function reading({ store }: Engine, reply: Reply): Promise<Reply & { run: string; value: unknown }> {
  const { run, ...waiting } = await store.inbox.get(reply.id);
  const value = reply.read(waiting);
  if (value === undefined)
    throw new AwfError("bad_input", `That does not answer ${reply.id}. ${describeWait(waiting)}`);
  if ((await store.runs.get(run)).status !== "cancelled") return { ...reply, run, value };
  throw new AwfError("refused", `The run ${run} is cancelled. To answer it, first: awf resume ${run}`);
}

/** A container's user may have no name. */
function userName(): string {
  try {
    return userInfo().username;
  } catch {
    return `user ${process.getuid?.()}`;
  }
}

const YES_OR_NO: Record<string, boolean> = {
  yes: true,
  y: true,
  true: true,
  no: false,
  n: false,
  false: false,
};

/** A value of the question's type. Text, as a person types it, can stand for any. */
function readAnswer(given: unknown, { id, type }: { id: string; type: JsonSchema }): unknown {
  if (isBlank(given)) throw new AwfError("bad_input", `The answer to ${id} is empty.`);
  const validator = validatorOf(type);
  const text = typeof given === "string" && !isFreeText(type) ? given.trim() : undefined;
  const meanings = text === undefined ? [given] : [text, YES_OR_NO[text.toLowerCase()], jsonIn(text)];
  const values = meanings
    .filter((value) => value !== undefined)
    .map((value) => withDeclaredCase(value, type));
  const value = values.find((candidate) => validator.safeParse(candidate).success) ?? values.at(-1);
  return parse(
    validator,
    value,
    "bad_input",
    `That does not answer ${id}${type.type === "boolean" ? ", which takes yes or no" : ""}`,
  );
}
