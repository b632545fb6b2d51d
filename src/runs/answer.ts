import { userInfo } from "node:os";
import type { JsonSchema } from "../spec/data/fields.js";
import { isFreeText, validatorOf, withDeclaredCase } from "../spec/data/fields.js";
import { AwfError, parse } from "../spec/errors.js";
import { plainResume } from "../spec/run/remedy.js";
import type { Result } from "../spec/run/result.js";
import type { Waiting } from "../spec/run/waiting.js";
import { describeWait, remedyForRequest } from "../spec/run/waiting.js";
import { isBlank, tryParseJson } from "../spec/values.js";
import type { Store } from "../store/store.js";
import type { RunDeps } from "./dependencies.js";
import type { Answer, Observer } from "./observer.js";
import { resultOf } from "./result.js";
import type { ResumeOptions } from "./resume.js";
import { resumeRun } from "./resume.js";
import { waitForRun, watchRun } from "./wait.js";

/** How often a request that is being put to a person is checked for an answer from elsewhere. */
const SETTLED_POLL_MS = 500;

/** Stores answers to a run's requests, and resumes the run. */
export async function answerRun(
  deps: RunDeps,
  answers: Answer[],
  options: ResumeOptions,
  observer: Observer,
): Promise<Result> {
  const { store } = deps;
  // All are checked before any is stored, so that a bad one leaves every request open.
  const checked = await Promise.all(answers.map((answer) => checkAnswer(store, answer)));
  for (const { id, value, by = userName() } of checked) await store.inbox.answer(id, value, by);
  const id = checked[0]?.run ?? "";
  // A process that is executing the run may have passed the request already, so the run is resumed after it.
  const run = await deps.lifetime.track((stop) =>
    watchRun(store, id, { signals: [stop.signal, observer.signal], untilQueued: true }),
  );
  return run.status === "cancelled" ? resultOf(store, run) : resumeRun(deps, id, options, observer);
}

/** Continues a waiting run for as long as the observer's user answers its requests. */
export async function promptWhileWaiting(deps: RunDeps, first: Result, observer: Observer): Promise<Result> {
  const { askUser, signal } = observer;
  if (!askUser) return first;
  const skipped = new Set<string>();
  let result = first;
  let refusal: string | undefined;
  while (result.status === "waiting" && !signal?.aborted) {
    const { run } = result;
    const request = result.waiting.find(({ id }) => !skipped.has(id));
    if (!request) break;
    const ask = (settled: AbortSignal): Promise<Answer | undefined> =>
      askUser(request, { refusal, signal: AbortSignal.any([settled, signal ?? settled]) });
    const answer = await whileOpen(deps.store, run, request, ask);
    refusal = undefined;
    try {
      if (answer) result = await answerRun(deps, [answer], {}, observer);
    } catch (error) {
      if (!(error instanceof AwfError) || !["bad_input", "refused"].includes(error.code)) throw error;
      if (error.code === "bad_input") refusal = error.message;
      // Otherwise someone else has answered first, or the request has expired.
      else observer.onEvent?.({ type: "warning", message: error.message });
    }
    if (refusal) continue;
    skipped.add(request.id);
    // The request may have been settled elsewhere in the meantime.
    if (result.status === "waiting") result = await waitForRun(deps, run, { signal });
  }
  return result;
}

/** Does not ask about a request that is no longer open, and fires the signal if it is settled meanwhile. */
async function whileOpen(
  { runs, inbox }: Store,
  run: string,
  { id }: Waiting,
  ask: (signal: AbortSignal) => Promise<Answer | undefined>,
): Promise<Answer | undefined> {
  const settled = new AbortController();
  const check = async (): Promise<void> => {
    const isCancelled = (await runs.get(run)).status === "cancelled";
    if (isCancelled || (await inbox.open(run)).every((open) => open.id !== id)) settled.abort();
  };
  await check();
  if (settled.signal.aborted) return undefined;
  const timer = setInterval(() => void check().catch(() => settled.abort()), SETTLED_POLL_MS);
  return ask(settled.signal).finally(() => clearInterval(timer));
}

/** Returns the answer with its run, and with a question's value read as the question's type. */
async function checkAnswer({ inbox, runs }: Store, answer: Answer): Promise<Answer & { run: string }> {
  const { run, ...request } = await inbox.get(answer.id);
  const wanted = request.kind === "question" || request.kind === "approval" ? request.kind : "resolution";
  if (answer.kind !== wanted) {
    const remedy = remedyForRequest(run, request);
    throw new AwfError("bad_input", `That does not answer ${answer.id}. ${describeWait(request)}`, {
      remedy,
    });
  }
  const value = request.kind === "question" ? readAnswer(answer.value, request) : answer.value;
  if ((await runs.get(run)).status !== "cancelled")
    return { ...answer, value, run } as Answer & { run: string };
  const remedy = plainResume(run);
  throw new AwfError("refused", `The run ${run} is cancelled, and must be resumed first.`, { remedy });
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

/** Reads an answer as the question's type. Text, as a person types it, is accepted for any type. */
function readAnswer(given: unknown, { id, type }: { id: string; type: JsonSchema }): unknown {
  if (isBlank(given)) throw new AwfError("bad_input", `The answer to ${id} is empty.`);
  const validator = validatorOf(type);
  const text = typeof given === "string" && !isFreeText(type) ? given.trim() : undefined;
  const meanings = text === undefined ? [given] : [text, YES_OR_NO[text.toLowerCase()], tryParseJson(text)];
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
