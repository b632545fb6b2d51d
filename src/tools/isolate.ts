import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { pick } from "../spec/objects.js";

/** What user code keeps of LangChain's ambient config: tracing, and the writer of a graph's custom stream. */
const INHERITED = ["callbacks", "tags", "metadata", "writer"] as const;

/** The key of `configurable` that names the step in which user code runs. */
export const STEP_KEY = "awf_step";

/** It is the same when the step runs again, so that an awf graph that the code invokes can rejoin its run. */
export interface StepAddress {
  thread_id: string;
  checkpoint_ns: string;
}

function addressOf({ configurable = {} }: RunnableConfig): StepAddress | undefined {
  const { thread_id, checkpoint_ns } = configurable;
  // A subgraph's own namespace is new each time that it starts.
  return (
    configurable[STEP_KEY] ?? (checkpoint_ns && { thread_id, checkpoint_ns: checkpoint_ns.split("|")[0] })
  );
}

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
        withAmbientConfig(
          { ...pick(ambient, INHERITED), configurable: { [STEP_KEY]: addressOf(ambient) } },
          () => storage.getStore(),
        ),
      );
    return storage.run(isolated.get(context), work);
  };
}

/** Runs `work` with this as the only config that LangChain's runnables inherit. */
export function withAmbientConfig<T>(config: RunnableConfig, work: () => T): T {
  // LangChain keeps the config in a trace record, which is slow to make, and an empty config needs none.
  const isEmpty = !config.callbacks && !config.configurable;
  return AsyncLocalStorageProviderSingleton.runWithConfig(config, work, isEmpty);
}
