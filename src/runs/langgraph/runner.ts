import { isCommand } from "@langchain/langgraph";
import { z } from "zod";
import { resolveWorkflow } from "../../catalog/resolve.js";
import { type CallConfig, isInParentGraph, parentCheckpointer } from "../../compiler/internals.js";
import type { GraphCall, GraphRunner } from "../../compiler/workflow-graph.js";
import type { Workflow } from "../../spec/definition.js";
import { AwfError } from "../../spec/errors.js";
import type { Result } from "../../spec/run/result.js";
import type { RunDeps } from "../dependencies.js";
import type { Answer, Observer } from "../observer.js";
import type { RunService } from "../service.js";
import type { StartRequest } from "../start.js";
import { AddressedStream } from "./addressed-stream.js";
import { isFromServer, passedOnConfig, startRequestOf } from "./call-config.js";
import { answersInCommand, askThroughParent } from "./resume-command.js";
import { Snapshots } from "./snapshots.js";
import { withTextMessages } from "./text-messages.js";
import { type LinkPlace, markLinked, readLink, unlinkedThread, writeLink } from "./thread-link.js";

export const compileOptionsSchema = z.strictObject({
  /** Throws for a run that ends neither done, partial nor waiting. By default it does so only on LangGraph's server. */
  throwOnFailure: z.boolean().optional(),
  /** What the stream mode `messages` carries: every model's `raw` reply, which is the default, or only the `text` for the user. */
  messages: z.enum(["raw", "text"]).optional(),
});

export type CompileOptions = z.input<typeof compileOptionsSchema>;

/** Turns the calls of a compiled workflow's graph into calls of the run service. */
export function graphRunner(
  service: RunService,
  { store, catalog }: Pick<RunDeps, "store" | "catalog">,
  workflow: Workflow,
  options: CompileOptions,
): GraphRunner {
  const snapshots = new Snapshots(store, workflow.spec.name);

  const startOrAnswer = async (
    input: unknown,
    request: StartRequest,
    config: CallConfig,
    observer: Observer,
  ): Promise<Result> => {
    const answer = (answers: Answer[]): Promise<Result> =>
      service.answer(answers, { workflow }, observer).result;
    const result = await (isCommand(input)
      ? answer(await answersInCommand(service, input, request))
      : service.start(request, observer).result);
    return isInParentGraph(config) ? askThroughParent(result, config, answer) : result;
  };

  /** awf's thread for a call, and the place of its link if the call has a checkpointer. */
  const threadFor = async (
    { config, checkpointer }: GraphCall,
    given: string | undefined,
  ): Promise<[string | undefined, LinkPlace?]> => {
    const { thread_id, checkpoint_ns } = config.configurable ?? {};
    const threadId = String(thread_id);
    if (isInParentGraph(config)) {
      const lent = parentCheckpointer(config);
      return [given, lent && { checkpointer: lent, threadId, parentNamespace: checkpoint_ns }];
    }
    if (!checkpointer || given === undefined) return [given];
    const link = await readLink({ checkpointer, threadId });
    if (link && link.threadId !== threadId) {
      const message = `The thread ${threadId} is a copy of ${link.threadId}. It can be read but not run, since a run belongs to one thread. Start a new thread, or fork the run.`;
      throw new AwfError("refused", message);
    }
    return [
      link?.thread ?? (await unlinkedThread(store, { checkpointer, threadId })),
      { checkpointer, threadId },
    ];
  };

  const refuseGoingBack = async ({ config, checkpointer }: GraphCall): Promise<void> => {
    const { thread_id, checkpoint_id } = config.configurable ?? {};
    if (!checkpoint_id || isInParentGraph(config)) return;
    const latest = await snapshots.state({ config: { configurable: { thread_id } }, checkpointer });
    if (latest.config.configurable?.checkpoint_id !== checkpoint_id)
      throw new AwfError(
        "refused",
        "Invoking from an earlier checkpoint_id is refused: a run never goes back.",
      );
  };

  return {
    async run(input, call, watcher) {
      const { config } = call;
      const request = await startRequestOf(workflow, input, config, store.accounts);
      const [thread, place] = await threadFor(call, request.thread);
      await refuseGoingBack(call);
      if (place && thread) await writeLink(place, thread);

      const stream = watcher.stream && new AddressedStream(watcher.stream, config);
      const ownPlace = place?.parentNamespace ? undefined : place;
      let marked: Promise<void> | undefined;
      const observer = {
        onRun(run: string): void {
          // Without the mark, the thread is only taken up again if it is deleted.
          marked ??= ownPlace && markLinked(store, ownPlace, run).catch(() => {});
        },
        onEvent: watcher.onEvent,
        stream,
        signal: config.signal,
        config: passedOnConfig(config),
      };
      const result = await startOrAnswer(
        input,
        { ...request, thread },
        config,
        withTextMessages(observer, config, options.messages),
      );
      if (ownPlace) await Promise.all([marked, writeLink(ownPlace, result.thread)]);

      throwIfAborted(result, config.signal);
      if (stream?.lacksCheckpoint) {
        const own = { configurable: { thread_id: result.thread } };
        stream.sendCheckpoint(await snapshots.state({ config: own }));
      }
      watcher.onResult?.(result);
      if (options.throwOnFailure ?? (isFromServer(config) && !isInParentGraph(config))) throwIfFailed(result);
      return result;
    },
    state: (call, stateOptions) => snapshots.state(call, stateOptions),
    history: (call, listOptions) => snapshots.history(call, listOptions),
    resolvedSpec: async () => (await resolveWorkflow(catalog, workflow, {})).spec,
  };
}

function throwIfAborted(result: Result, signal: AbortSignal | undefined): void {
  if (!signal?.aborted || !["cancelled", "running"].includes(result.status)) return;
  const error = new AwfError("cancelled", result.reason ?? "The wait was cancelled.", {
    cause: signal.reason,
  });
  throw Object.assign(error, { name: "AbortError", result });
}

function throwIfFailed(result: Result): void {
  const { run, status, reason, remedy } = result;
  if (["done", "partial", "waiting"].includes(status)) return;
  const error = new AwfError("failed", `The run ${run} is ${status}. ${reason}`, {
    remedy: remedy ?? undefined,
  });
  throw Object.assign(error, { result });
}
