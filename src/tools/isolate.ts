import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { pick } from "../spec/objects.js";

/** What user code keeps of LangChain's ambient config: tracing, and the writer of a graph's custom stream. */
const INHERITED = ["callbacks", "tags", "metadata", "writer"] as const;

/**
 * Returns a function that runs user code outside awf's graph. A graph that the code invokes would otherwise become a
 * subgraph, with the recursion limit, the checkpointer and the thread of the run.
 */
export function createIsolator(): <T>(work: () => T) => T {
  // A context costs as much to make as the rest of a quick tool call, so the calls of one step share theirs.
  const isolated = new WeakMap<object, unknown>();
  return (work) => {
    const ambient: RunnableConfig | undefined = AsyncLocalStorageProviderSingleton.getRunnableConfig();
    if (!ambient) return work();
    const storage = AsyncLocalStorageProviderSingleton.getInstance();
    const context = storage.getStore();
    if (!isolated.has(context))
      isolated.set(
        context,
        withAmbientConfig(pick(ambient, INHERITED), () => storage.getStore()),
      );
    return storage.run(isolated.get(context), work);
  };
}

/** Runs `work` with this as the only config that LangChain's runnables inherit. */
export function withAmbientConfig<T>(config: RunnableConfig, work: () => T): T {
  // LangChain keeps the config in a trace record, which is slow to make, and an empty config needs none.
  const isEmpty = !config.callbacks && !("writer" in config && config.writer);
  return AsyncLocalStorageProviderSingleton.runWithConfig(config, work, isEmpty);
}
