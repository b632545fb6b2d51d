import { AwfError, parse } from "../spec/errors.js";
import { isFreeText, type JsonSchema, validatorOf, withDeclaredCase } from "../spec/fields.js";
import type { Result } from "../spec/result.js";
import { isBlank, jsonIn } from "../spec/values.js";
import { describeWait, type Resolution, type Waiting } from "../spec/waiting.js";
import type { Engine } from "./engine.js";
import { resume, wait } from "./resume.js";
import type { Observer } from "./walk.js";

/** Answers questions by their ids, and goes on with their run. */
export async function answer(
  engine: Engine,
  answers: [id: string, given: unknown][],
  observer: Observer,
): Promise<Result> {
  const read = (given: unknown) => (waiting: Waiting) =>
    waiting.kind === "question" ? readAnswer(given, waiting) : undefined;
  // All are read before any is stored, so that a bad one leaves every question open.
  const readings = await Promise.all(answers.map(([id, given]) => reading(engine, id, read(given))));
  for (const one of readings) await record(engine, one);
  return goOn(engine, readings[0]?.run ?? "", observer);
}

/** Settles a call that a run will not make on its own, and goes on with the run. */
export async function resolve(
  engine: Engine,
  id: string,
  resolution: Resolution,
  observer: Observer,
): Promise<Result> {
  const one = await reading(engine, id, ({ kind }) => (kind === "question" ? undefined : resolution));
  await record(engine, one);
  return goOn(engine, one.run, observer);
}

interface Reading {
  id: string;
  run: string;
  value: unknown;
}

/** `read` gives nothing for a request of another kind. */
async function reading({ store }: Engine, id: string, read: (waiting: Waiting) => unknown): Promise<Reading> {
  const { run, ...waiting } = await store.inbox.get(id);
  const value = read(waiting);
  if (value === undefined)
    throw new AwfError("bad_input", `That does not answer ${id}. ${describeWait(waiting)}`);
  if ((await store.runs.get(run)).status !== "cancelled") return { id, run, value };
  throw new AwfError("refused", `The run ${run} is cancelled. To answer it, first: awf resume ${run}`);
}

async function record({ store }: Engine, { id, run, value }: Reading): Promise<void> {
  if (await store.inbox.answer(id, value)) return;
  throw new AwfError("refused", `${id} has been answered already. See its run with: awf show ${run}`);
}

async function goOn(engine: Engine, run: string, observer: Observer): Promise<Result> {
  // An owner that is at work may have passed the request already. Any later one sees the answer.
  await wait(engine, run, { signal: observer.signal });
  return resume(engine, run, {}, observer);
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
