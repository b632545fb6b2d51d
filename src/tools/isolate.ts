import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { pick } from "../spec/objects.js";

/** What user code keeps of LangChain's ambient config: tracing, and the writer of a graph's custom stream. */
const INHERITED = ["callbacks", "tags", "metadata", "writer"] as const;

/**
 * Runs user code outside awf's graph. A graph that it invokes would otherwise become a subgraph, with the recursion
 * limit, the checkpointer and the thread of the run.
 */
export function outsideGraph<T>(work: () => T): T {
  const ambient: RunnableConfig | undefined = AsyncLocalStorageProviderSingleton.getRunnableConfig();
  return ambient ? withAmbientConfig(pick(ambient, INHERITED), work) : work();
}

/** Runs `work` with this as the only config that LangChain's runnables inherit. */
export function withAmbientConfig<T>(config: RunnableConfig, work: () => T): T {
  // LangChain keeps the config in a trace record, which is slow to make, and an empty config needs none.
  const isEmpty = !config.callbacks && !("writer" in config && config.writer);
  return AsyncLocalStorageProviderSingleton.runWithConfig(config, work, isEmpty);
}
