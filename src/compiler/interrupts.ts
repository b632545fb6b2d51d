import { GraphInterrupt, type Interrupt, isGraphInterrupt } from "@langchain/langgraph";
import { type VisitNode, WorkflowStopped } from "../nodes/step.js";
import { asAwfError, isWait } from "../spec/errors.js";
import type { Waiting } from "../spec/run/waiting.js";
import type { GraphContext } from "./state-graph.js";

/** LangGraph's clients know an interrupt's id by its 32 hex digits. */
export function interruptIdOf({ id }: Waiting): string {
  return id.padEnd(32, "0");
}

export function interruptsOf(requests: Waiting[]): Interrupt<Waiting>[] {
  return requests.map((request) => ({ id: interruptIdOf(request), value: request }));
}

/**
 * Runs a graph so that LangGraph sees a wait for a person or a batch as an interrupt. The caller still gets the error that
 * `visit` threw, since that has the step's progress.
 */
export async function withInterrupts(
  visit: VisitNode,
  openRequests: () => Promise<Waiting[]>,
  runGraph: (context: GraphContext) => Promise<unknown>,
): Promise<void> {
  let wait: unknown;
  const interrupt = async (thrown: unknown): Promise<never> => {
    const error = thrown instanceof WorkflowStopped ? thrown.error : asAwfError(thrown);
    if (!isWait(error)) throw thrown;
    wait = thrown;
    throw new GraphInterrupt(interruptsOf(await openRequests()));
  };
  try {
    await runGraph({ visit: (...args) => visit(...args).catch(interrupt) });
  } catch (error) {
    // A subgraph passes its interrupt on, and a root graph just ends.
    if (!isGraphInterrupt(error)) throw error;
  }
  if (wait) throw wait;
}
