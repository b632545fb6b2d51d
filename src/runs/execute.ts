import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { isInterrupted } from "@langchain/langgraph";
import type { Chunk } from "../compiler/internals.js";
import { withInterrupts } from "../compiler/interrupts.js";
import type { State } from "../compiler/state-graph.js";
import { compile, initialState } from "../compiler/state-graph.js";
import { subgraphRunner } from "../compiler/subgraphs.js";
import type { NodeServices } from "../nodes/step.js";
import { WorkflowStopped } from "../nodes/step.js";
import { nodeVisitor } from "../nodes/visit.js";
import { userRequestOf } from "../spec/data/input.js";
import { AwfError, asAwfError } from "../spec/errors.js";
import { isLarge, jsonPieces } from "../spec/large-values.js";
import { describeBatchWait } from "../spec/run/batch.js";
import { batchEvent, type RunEvent, type Warning } from "../spec/run/events.js";
import { hasOutcome, isUnfinished, type Result } from "../spec/run/result.js";
import type { Waiting } from "../spec/run/waiting.js";
import { maxSteps } from "../spec/transition.js";
import { asText, clip } from "../spec/values.js";
import { endTurn } from "../store/memory/threads.js";
import { forgetBatchFailures } from "../store/runs/batches.js";
import { Checkpointer } from "../store/runs/checkpointer.js";
import { dropOpenRequests } from "../store/runs/inbox.js";
import type { Run, StartValues } from "../store/runs/run.js";
import { putValues } from "../store/runs/runs.js";
import type { BatchWait } from "../store/runs/sleeping.js";
import type { Store } from "../store/store.js";
import { executeRounds, type RoundsOutcome } from "./batches/execute-rounds.js";
import type { RunDeps } from "./dependencies.js";
import { evaluationReport } from "./evaluation/report.js";
import { writeReport } from "./evaluation/write.js";
import { cancelled, Heartbeat } from "./heartbeat.js";
import type { Observer } from "./observer.js";
import { tableIn, writeOutTable } from "./out-table.js";
import { loadProgress, resultOf, workSoFar } from "./result.js";
import type { Execution } from "./setup/node-services.js";
import { nodeServices } from "./setup/node-services.js";
import type { RunProgress } from "./verdict.js";
import { verdictOf, verdictOnError } from "./verdict.js";

/** The most characters of a message that a thread keeps. The run itself keeps all of its input and output. */
const MAX_MESSAGE_LENGTH = 100_000;

/** A run whose lease this process holds. */
export interface ClaimedRun extends Pick<Execution, "run" | "lease" | "tools" | "texts" | keyof StartValues> {
  warnings?: Warning[];
}

/** Executes a run until it stops, and stores its verdict. Returns `undefined` if another process has taken it over. */
export async function executeRun(
  deps: RunDeps,
  claimed: ClaimedRun,
  observer: Observer,
  closing: AbortController,
): Promise<Result | undefined> {
  const { run, lease } = claimed;
  // This stops only the execution, since a caller that has lost the lease goes on to wait for the new owner.
  const stop = new AbortController();
  const signal = AbortSignal.any([closing.signal, stop.signal]);
  const watch = await deps.telemetry.watch(run);
  const heartbeat = new Heartbeat(deps.store, run, lease, stop);
  const onListenerError = (error: unknown): void => stop.abort(asAwfError(error));
  const emit = (event: RunEvent): void => {
    heartbeat.note(event);
    watch?.onEvent?.(event);
    try {
      const returned: unknown = observer.onEvent?.(event);
      if (returned instanceof Promise) returned.catch(onListenerError);
    } catch (error) {
      onListenerError(error);
    }
  };
  const cancel = (): void => stop.abort(cancelled());
  if (observer.signal?.aborted) cancel();
  observer.signal?.addEventListener("abort", cancel);

  let result: Result | undefined;
  try {
    const { id, thread, workflow, provider } = run;
    // A worker's first claim is the second lease, since storing the run took the first.
    const resumed = lease.fence > (run.detached ? 2 : 1);
    emit({ type: "start", run: id, thread, workflow, provider, resumed });
    for (const warning of claimed.warnings ?? []) emit({ type: "warning", ...warning });

    const execution = { ...claimed, signal, emit, replay: false, probe: watch?.probe };
    const pass = (own: Execution): Promise<RunProgress> => runGraph(deps, own, observer);
    const { wait, ...progress }: RoundsOutcome = await (run.options.batch === undefined
      ? pass(execution)
      : executeRounds(deps, execution, pass));
    if (wait) emit(batchEvent(wait.activity.batch));
    result = wait
      ? await storeSleep(deps, claimed, { progress, wait }, heartbeat.activeMs)
      : await storeEnd(deps, claimed, await withOutFilesWritten(deps, claimed, progress), heartbeat.activeMs);
    return result;
  } finally {
    heartbeat.end();
    observer.signal?.removeEventListener("abort", cancel);
    watch?.end(result);
  }
}

/** Takes a run through its graph, from its last checkpoint to a terminal or to the error that stops it. */
export async function runGraph(
  deps: RunDeps,
  execution: Execution,
  observer: Observer,
): Promise<RunProgress> {
  const { run, spec, input, lease, texts, replay } = execution;
  let state = initialState(spec, input);
  try {
    const checkpointer = replay ? undefined : new Checkpointer(deps.store.db, { lease, texts });
    const { modes = [], subgraphs: streamsSubgraphs = false, onChunk } = observer.stream ?? {};
    const { maxConcurrency, ...tracing } = observer.config ?? {};
    const openRequests = (): Promise<Waiting[]> => deps.store.inbox.open(run.id);
    const services: NodeServices = {
      ...(await nodeServices(deps, execution)),
      streamsToObserver: observer.tokens,
      spokenSpec: observer.streamText ? spec : undefined,
      maxConcurrency,
      subgraphs: {
        run: subgraphRunner({ checkpointer, openRequests }),
        isWatched: streamsSubgraphs || tracing.callbacks !== undefined,
      },
    };
    const graph = compile(spec, { input, checkpointer });
    const hasBegun = await checkpointer?.has(run.id, {});
    // Only the nodes get the signal, since they must settle their requests first and LangGraph would not wait.
    const config = {
      ...tracing,
      configurable: { thread_id: run.id },
      recursionLimit: maxSteps(spec) + 1,
      durability: "sync" as const,
      streamMode: [...new Set(["values" as const, ...modes])],
      subgraphs: true,
    };
    await withInterrupts(nodeVisitor(spec, services), openRequests, async (context) => {
      // Inside a user's graph, this one would otherwise inherit that graph's checkpointer and limits.
      const chunks = await AsyncLocalStorageProviderSingleton.runWithConfig(
        {},
        () => graph.stream(hasBegun ? null : {}, { ...config, context }),
        true,
      );
      for await (const chunk of chunks as AsyncIterable<Chunk>) {
        const [namespace, mode, payload] = chunk;
        if (mode === "values" && namespace.length === 0 && !isInterrupted(payload)) state = payload as State;
        onChunk?.(chunk);
      }
    });
    return { spec, state, unfinished: { fields: {}, failures: [], route: [] } };
  } catch (thrown) {
    // A stream that fails drops its undelivered chunks, so the stored state is the more recent one.
    const stored = replay ? { spec, state } : await loadProgress(deps.store, run.id, texts);
    const { error, unfinished } =
      thrown instanceof WorkflowStopped ? thrown : new WorkflowStopped(asAwfError(thrown));
    return { ...stored, unfinished, error };
  }
}

/** A large value is turned into text only as far as a thread keeps it. */
function asMessage(value: unknown): string {
  if (!isLarge(value) || typeof value === "string") return clip(asText(value), MAX_MESSAGE_LENGTH);
  let text = "";
  for (const piece of jsonPieces(value)) if ((text += piece).length > MAX_MESSAGE_LENGTH) break;
  return clip(text, MAX_MESSAGE_LENGTH);
}

type EndedRun = RunProgress & { written?: Result["table"] };

/** A run that has failed or was cancelled writes no table, since that would replace the one of an earlier run. */
async function withOutFilesWritten(
  { store }: RunDeps,
  { run, input, texts }: ClaimedRun,
  progress: RunProgress,
): Promise<EndedRun> {
  const { outTable, evaluation } = run.options;
  const { status } = verdictOf(progress);
  if (!hasOutcome({ status })) return progress;
  try {
    if (evaluation?.out || evaluation?.outCases)
      await writeReport(
        evaluation,
        { run: run.id, status },
        await evaluationReport(store.db, run.id, evaluation, progress),
      );
    if (!outTable) return progress;
    const source = (await store.runs.value(run.id, "inputTable", texts)) ?? tableIn(input);
    return { ...progress, written: await writeOutTable(outTable, progress, source) };
  } catch (error) {
    return { ...progress, error: asAwfError(error) };
  }
}

/** Leaves a run asleep until its batches have ended. Returns `undefined` if the lease was lost. */
async function storeSleep(
  { store }: RunDeps,
  { run, lease, texts }: ClaimedRun,
  { progress, wait }: { progress: RunProgress; wait: BatchWait },
  activeMs: number,
): Promise<Result | undefined> {
  try {
    await store.sleeping.sleep(lease, wait, activeMs, putValues(texts, { unfinished: progress.unfinished }));
  } catch (failure) {
    return afterFailedWrite(store, run, progress, failure);
  }
  const reason = describeBatchWait(wait.activity.batch);
  return resultOf(
    store,
    { ...run, ...wait, status: "running", code: "batch", reason, resumable: false },
    progress,
  );
}

async function afterFailedWrite(
  store: Store,
  run: Run,
  progress: RunProgress,
  failure: unknown,
): Promise<Result | undefined> {
  if (!(failure instanceof AwfError)) throw failure;
  if (failure.code === "lease_lost") return undefined;
  // The lease expires by itself, which leaves the run interrupted at its last checkpoint.
  return resultOf(store, { ...run, ...verdictOnError(failure) }, progress);
}

/** Stores the verdict and releases the lease. Returns `undefined` if the lease was lost. */
async function storeEnd(
  deps: RunDeps,
  { run, lease, input, texts }: ClaimedRun,
  progress: EndedRun,
  activeMs: number,
): Promise<Result | undefined> {
  const { store } = deps;
  const { error, written } = progress;
  const { cap, ...verdict } = verdictOf(progress);
  const { output } = workSoFar(progress);
  const writes = [
    ...putValues(texts, {
      unfinished: progress.unfinished,
      ...(cap && { cap }),
      ...(written && { written }),
    }),
    ...(output === null || run.options.evaluation
      ? []
      : [endTurn(run.id, asMessage(userRequestOf(input)), asMessage(output))]),
    ...(error ? [] : [dropOpenRequests(run.id)]),
    ...(run.options.batch === undefined || isUnfinished(verdict) ? [] : [forgetBatchFailures(run.id)]),
  ];
  try {
    // A worker whose store has failed lets its lease expire, so that another worker tries.
    if (run.detached && error?.code === "store") throw error;
    if (run.detached && error?.code === "closed") {
      await store.runs.handOver(lease, activeMs, writes);
      if (store.db.isShared) await deps.workers.notify({ id: run.id, fence: lease.fence + 1 });
    } else {
      await store.runs.release(lease, verdict, activeMs, writes);
      deps.inlineTools.release(run.id, verdict);
      deps.afterRun(deps, run);
    }
  } catch (failure) {
    return afterFailedWrite(store, run, progress, failure);
  }
  return resultOf(store, { ...run, ...verdict, activeMs }, progress);
}
