import { CallbackManager, CallbackManagerForChainRun } from "@langchain/core/callbacks/manager";
import type { Serialized } from "@langchain/core/load/serializable";
import type { RunnableConfig } from "@langchain/core/runnables";

/**
 * Reports one call of a workflow's graph to LangChain's callbacks, from its input to its result. The run's own graph
 * cannot do that, since it ends before the result is known, and may execute in another process or not at all.
 */
export async function traceCall<T extends object>(
  { graph, name, input }: { graph: Serialized; name?: string; input: unknown },
  { callbacks, tags, metadata, runId, runName = name }: RunnableConfig,
  work: (callbacks: CallbackManager | undefined) => Promise<T>,
): Promise<T> {
  const inheritedMetadata = { ls_integration: "langgraph", ...metadata };
  const manager = CallbackManager.configure(callbacks, undefined, tags, undefined, inheritedMetadata);
  if (!manager?.handlers.length) return work(undefined);
  const inputs = typeof input === "object" && input !== null ? input : { input };
  const trace = await manager.handleChainStart(
    graph,
    inputs,
    runId,
    undefined,
    undefined,
    undefined,
    runName,
  );
  try {
    const result = await work(Object.assign(new ContinuedTrace(trace.runId), manager.copy()));
    await trace.handleChainEnd(result);
    return result;
  } catch (error) {
    await trace.handleChainError(error);
    throw error;
  }
}

/** Makes the run's own graph report its nodes under the trace that has begun, and nothing about itself. */
class ContinuedTrace extends CallbackManager {
  readonly #runId: string;

  constructor(runId: string) {
    super();
    this.#runId = runId;
  }

  override copy(...args: Parameters<CallbackManager["copy"]>): CallbackManager {
    return Object.assign(new ContinuedTrace(this.#runId), super.copy(...args));
  }

  override async handleChainStart(): Promise<CallbackManagerForChainRun> {
    const { handlers, inheritableHandlers, tags, inheritableTags, metadata, inheritableMetadata } = this;
    return new UnendedRun(
      this.#runId,
      handlers,
      inheritableHandlers,
      tags,
      inheritableTags,
      metadata,
      inheritableMetadata,
    );
  }
}

class UnendedRun extends CallbackManagerForChainRun {
  override async handleChainEnd(): Promise<void> {}

  override async handleChainError(): Promise<void> {}
}
