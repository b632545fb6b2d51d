import type { Conversation } from "../memory/recall.js";
import type { Context } from "../settings/run-context.js";
import { isRequired } from "../spec/data/fields.js";
import type { Workflow } from "../spec/definition.js";
import { AwfError } from "../spec/errors.js";
import type { Warning } from "../spec/run/events.js";
import type { PendingCall } from "../spec/run/memory.js";
import { isAtLimit, type Result } from "../spec/run/result.js";
import type { AnyTool } from "../spec/tool.js";
import type { Statement } from "../store/database.js";
import type { NewRun, Run, StartValues } from "../store/runs/run.js";
import { newThreadId } from "../store/runs/runs.js";
import { RunTexts } from "../store/runs/texts.js";
import { putWarning } from "../store/runs/usage.js";
import type { Store } from "../store/store.js";
import { batchPriceWarnings, checkBatchApis } from "./batches/options.js";
import type { RunDeps } from "./dependencies.js";
import type { ClaimedRun } from "./execute.js";
import { executeRun } from "./execute.js";
import { makeRoomFor } from "./history/retention.js";
import type { Observer } from "./observer.js";
import { forecasterFor, sampleBasisOf } from "./plan/forecaster.js";
import { estimateRounds, roundsNote } from "./plan/rounds.js";
import { resultOf, storedRemedy } from "./result.js";
import { resumeRun } from "./resume.js";
import { canBeSetAside, mayTakeEffect, setAside } from "./setup/pending.js";
import { type Assembled, identityOf, newRunRecord, prepareRun, resolveRequest } from "./setup/prepare.js";
import { refuseReservedThread, withThreadMemory } from "./setup/thread.js";
import { compareWithEarlier, likelyMistakes, skippedFiles } from "./setup/warnings.js";
import { followRun, waitForRun, waitForWorker } from "./wait.js";
import { goesToWorker, optionsForWorkers } from "./workers/hand-over.js";

export interface StartRequest {
  workflow: Workflow;
  /** With none, the thread's latest run is joined or resumed. */
  input: unknown;
  context: Context;
  thread?: string;
  /** Set where a thread is made for one request. If it has a run already, that run is resumed, or only shown. */
  onExistingRun?: "resume" | "show";
  /** It is awf's own run, on a thread that is reserved for that. */
  isInternal?: boolean;
  /** True leaves the run to a worker and returns at once, and false keeps it in this process. */
  detach?: boolean;
  /** The conversation so far, from a caller that keeps it itself. */
  conversation?: Conversation;
  assembled?: Assembled;
}

/** Starts a run, or joins the one that holds its thread, and returns its result. */
export async function startRun(deps: RunDeps, request: StartRequest, observer: Observer): Promise<Result> {
  const { store } = deps;
  const { thread = newThreadId(), input, onExistingRun, detach } = request;
  const { context, resolved } = await resolveRequest(deps, request);
  const workflow = resolved.spec.name;
  const { caps, account, concurrency, permissions, batch, minBatch } = context;
  const join = ({ id }: Run): Promise<Result> =>
    resumeRun(
      deps,
      id,
      { caps, account, concurrency, permissions, batch, minBatch, detach, workflow: request.workflow },
      observer,
    );

  if (!request.isInternal) refuseReservedThread(thread);
  const first = onExistingRun === "show" && (await store.runs.list({ thread })).at(-1);
  if (first) return resultOf(store, first);
  const [latest] =
    input == null || onExistingRun ? await store.runs.list({ thread, workflow, limit: 1 }) : [];
  if (latest) {
    const unfinished = (await store.runs.unfinished(thread)).filter((run) => run.workflow === workflow);
    return join(unfinished.find(({ isSetAside }) => !isSetAside) ?? unfinished[0] ?? latest);
  }
  if (input == null && request.thread !== undefined && Object.values(resolved.spec.input).some(isRequired)) {
    const [other] = await store.runs.list({ thread, limit: 1 });
    const advice = other ? `Its last run is of ${other.workflow}.` : "Give an input to start one.";
    throw new AwfError(
      "bad_input",
      `The thread "${thread}" has no run of ${workflow} to continue. ${advice}`,
    );
  }

  const identity = await identityOf(deps, request.workflow, context);
  const prepared = await prepareRun(deps, resolved, {
    ...request,
    context,
    identity,
    signal: observer.signal,
  });
  if (prepared.options.batch) await checkBatchApis(prepared, observer.signal);
  const record = newRunRecord(prepared, thread);
  // The same evaluation goes on where a cap has stopped it. Any other run that has ended is followed by a new turn.
  const [last] = record.options.evaluation ? await store.runs.list({ thread, workflow, limit: 1 }) : [];
  if (last && isAtLimit(last) && last.inputHash === record.inputHash) return join(last);
  const mistakes = [
    ...(prepared.options.batch ? batchPriceWarnings(prepared) : []),
    ...likelyMistakes(prepared, context),
    ...(await skippedFiles(deps, prepared, observer.signal)),
  ];
  const warnings = [
    ...(await compareWithEarlier(store, record, prepared.spec)),
    ...mistakes.map((message) => ({ message })),
  ];
  await makeRoomFor(deps, record);

  const mayContinue = context.whenWaiting === "continue";
  // Another process can take the thread between the check and the insert, and then the check is made again.
  for (;;) {
    const unfinished = await store.runs.unfinished(thread);
    await store.threads.checkNamespace(thread, record.options.namespace);
    const inTheWay = unfinished.filter(({ isSetAside }) => !(mayContinue && isSetAside));
    const same = inTheWay.find((run) => run.workflow === workflow && run.inputHash === record.inputHash);
    if (same) return join(same);
    const [holder] = inTheWay;
    if (holder) {
      if (!mayContinue || !(await canBeSetAside(store, holder))) throw await threadIsBusy(store, holder);
      await setAside(store, holder);
      continue;
    }

    const { values, statements } = await withThreadMemory(deps, prepared, thread, request.conversation);
    statements.push(...mistakes.map((message) => putWarning(record.id, message)));
    if (prepared.sample)
      record.options.sample = await sampleBasisOf(
        await forecasterFor(deps, prepared, values),
        values,
        prepared.sample,
      );
    const notes: Warning[] = [];
    if (prepared.options.batch) {
      const typical = await (await forecasterFor(deps, prepared, values)).typical(values);
      const estimate = await estimateRounds(store, prepared, typical);
      record.options.expectedRounds = estimate.rounds;
      if (estimate.forLimit > 0 || estimate.rounds === 0) notes.push({ message: roundsNote(estimate) });
    }
    const guarded = withApprovalFor(record, values.memory.pending);
    const run = {
      record: guarded,
      values,
      statements,
      warnings: [...warnings, ...notes],
      tools: prepared.tools,
      inline: resolved.tools,
    };
    const result = await createRun(deps, run, detach, observer);
    if (result) return result;
  }
}

/** Duplicates are caught where approval is asked for, so a tool with a pending call needs approval in this run too. */
function withApprovalFor(record: NewRun, pending: readonly PendingCall[] = []): NewRun {
  const ask = [...new Set(mayTakeEffect(pending).map(({ tool }) => tool))];
  if (ask.length === 0) return record;
  return { ...record, options: { ...record.options, permissions: [...record.options.permissions, { ask }] } };
}

/** All that is needed to store a new run and execute it. */
interface RunToCreate extends Pick<ClaimedRun, "tools" | "warnings"> {
  record: NewRun;
  values: StartValues;
  /** Committed together with the run. */
  statements?: Statement[];
  inline: readonly AnyTool[];
}

/** Stores a new run, and executes it or leaves it to a worker. Returns `undefined` if another run has taken its thread. */
export function createRun(
  deps: RunDeps,
  { record, values, statements: more, inline, tools, warnings = [] }: RunToCreate,
  detach: boolean | undefined,
  observer: Observer,
): Promise<Result | undefined> {
  const { store, workers } = deps;
  const { id } = record;
  return deps.lifetime.track(async (stop) => {
    const isQueued = goesToWorker(deps, record, detach);
    if (isQueued) await workers.check(record.options.identity?.tools ?? []);
    const options = isQueued ? optionsForWorkers(store, record.options) : record.options;
    const texts = new RunTexts(store.db, id);
    const lease = await store.runs.create({ ...record, options }, values, { more, isQueued, texts });
    if (!lease) return undefined;
    observer.onRun?.(id);

    if (isQueued) {
      for (const warning of warnings) observer.onEvent?.({ type: "warning", ...warning });
      await workers.notify({ id, fence: lease.fence });
      return detach ? waitForRun(deps, id, { seconds: 0 }) : waitForWorker(deps, id, observer, stop.signal);
    }
    deps.inlineTools.pin(id, inline);
    const claimed = { ...values, run: await store.runs.get(id), lease, tools, texts, warnings };
    return (await executeRun(deps, claimed, observer, stop)) ?? followRun(deps, id, observer, stop.signal);
  });
}

async function threadIsBusy(store: Store, holder: Run): Promise<AwfError> {
  const { id, thread, status } = holder;
  const message = `The thread "${thread}" has the run ${id} with other input, which is ${status}. Finish or cancel that run, or use another thread.`;
  return new AwfError("busy", message, { remedy: (await storedRemedy(store, holder)) ?? undefined });
}
