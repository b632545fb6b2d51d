import { getConfig } from "@langchain/langgraph";
import { hasCheckpoint, type Subgraphs } from "../nodes/step.js";
import type { Waiting } from "../spec/run/waiting.js";
import type { Spec } from "../spec/schema.js";
import { maxSteps } from "../spec/transition.js";
import type { Checkpointer } from "../store/runs/checkpointer.js";
import { allowManySubgraphs } from "./internals.js";
import { withInterrupts } from "./interrupts.js";
import { compile, type Graph } from "./state-graph.js";

interface SubgraphDeps {
  /** Unset in a replay, which stores nothing. */
  checkpointer?: Checkpointer;
  openRequests: () => Promise<Waiting[]>;
}

/** Returns what runs the called workflows of one run, each as a subgraph of the LangGraph task that calls it. */
export function subgraphRunner({ checkpointer, openRequests }: SubgraphDeps): Subgraphs["run"] {
  const [stored, unstored] = [new Map<Spec, Graph>(), new Map<Spec, Graph>()];

  return async (child, input, caller, visit) => {
    const isStored = hasCheckpoint(caller);
    const graphs = isStored ? stored : unstored;
    const graph = graphs.get(child) ?? compile(child, { checkpointer: isStored ? undefined : false });
    graphs.set(child, graph);
    const task = getConfig();
    allowManySubgraphs(task);
    // The child's checkpoints are only for reading. It starts over on the journal, as the steps of a map's item do.
    if (isStored) await checkpointer?.deleteNamespace(task);

    const ownRequests = async (): Promise<Waiting[]> =>
      (await openRequests()).filter(({ path }) => path.startsWith(`${caller.path}/`));
    const recursionLimit = maxSteps(child) + 1;
    await withInterrupts(visit, ownRequests, (context) => graph.invoke(input, { context, recursionLimit }));
  };
}
