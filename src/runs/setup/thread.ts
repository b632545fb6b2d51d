import type { Conversation } from "../../memory/recall.js";
import { memoryAtStart, withConversation } from "../../memory/recall.js";
import { fitsType } from "../../spec/data/fields.js";
import { AwfError } from "../../spec/errors.js";
import type { Spec } from "../../spec/schema.js";
import type { Statement } from "../../store/database.js";
import type { StartValues } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import type { RunDeps } from "../dependencies.js";
import { loadProgress } from "../result.js";
import { pendingCalls } from "./pending.js";
import type { PreparedRun } from "./prepare.js";

/** What a new run takes from its thread. */

/** A run's start values with its thread's memory, and the statements to commit along with the run. */
export async function withThreadMemory(
  { store, settings }: Pick<RunDeps, "store" | "settings">,
  { spec, input, inputTable, options: { namespace }, used }: PreparedRun,
  thread: string,
  conversation?: Conversation,
): Promise<{ values: StartValues; statements: Statement[] }> {
  const size = {
    messages: settings.memory.historyMessages,
    bytes: Math.min(...used.map(({ promptBytes }) => promptBytes)),
  };
  // This is read before the history, so that a run that ends meanwhile is in at least one of them.
  const pending = await pendingCalls(store, thread);
  const { memory: stored, statements } = await memoryAtStart(store, { thread, namespace }, size);
  const memory = conversation ? withConversation(stored, conversation, size) : stored;
  if (pending.length > 0) memory.pending = pending;
  return {
    values: {
      spec: await withCarried(store, spec, thread),
      input,
      memory,
      ...(inputTable && { inputTable }),
    },
    statements,
  };
}

/** Makes the previous run's values the defaults of the fields that the workflow carries. */
async function withCarried(store: Store, spec: Spec, thread: string): Promise<Spec> {
  const previous = spec.carry && (await store.runs.lastTurn(thread, spec.name));
  if (!previous) return spec;
  const { state: last } = await loadProgress(store, previous.id);
  const state = Object.entries(spec.state).map(([name, type]) => {
    // The workflow may have changed since.
    const isCarried = spec.carry?.includes(name) && last[name] != null && fitsType(last[name], type);
    return [name, isCarried ? { ...type, default: last[name] } : type];
  });
  return { ...spec, state: Object.fromEntries(state) };
}

const CONSOLIDATION_SUFFIX = "/consolidate";

/** The runs that consolidate a thread are kept on a thread of their own. */
export function consolidationThread(thread: string): string {
  return `${thread}${CONSOLIDATION_SUFFIX}`;
}

export function isConsolidationThread(thread: string): boolean {
  return thread.endsWith(CONSOLIDATION_SUFFIX);
}

export function refuseReservedThread(thread: string): void {
  if (!isConsolidationThread(thread)) return;
  throw new AwfError(
    "bad_input",
    `A thread's name cannot end in ${CONSOLIDATION_SUFFIX}, which awf keeps for itself.`,
  );
}
