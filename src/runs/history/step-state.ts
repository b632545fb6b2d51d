import type { State } from "../../compiler/state-graph.js";
import { initialState } from "../../compiler/state-graph.js";
import { AwfError, choices } from "../../spec/errors.js";
import type { Budgets } from "../../spec/guards.js";
import type { Failure } from "../../spec/run/result.js";
import type { CitationState } from "../../spec/run/sources.js";
import type { Scope } from "../../spec/values.js";
import { Checkpointer } from "../../store/runs/checkpointer.js";
import type { Store } from "../../store/store.js";
import { stepsOf } from "./inspect.js";

/** A run as it was just before one of its steps. */
export interface StepState {
  step: string;
  node: string;
  /** Its input and its state. */
  fields: Scope;
  budgets: Budgets;
}

/** A node's name alone means its last visit. With no step, the last one that the run began is meant. */
export async function stateBefore(
  store: Store,
  id: string,
  given: string | undefined,
): Promise<StepState & { failures: Failure[]; earlier: Set<string>; citations: CitationState }> {
  await store.runs.get(id);
  const { spec, input, texts } = await store.runs.startValues(id);
  const checkpointer = new Checkpointer(store.db, { texts });
  const { $route: route = [] }: Partial<State> = await checkpointer.latest(id, ["$route"]);
  const { steps, next } = stepsOf(spec, route);
  const all = [...steps.map(({ step, from }) => ({ step, node: from })), ...(next ? [next] : [])];
  const index = all.findLastIndex(({ step, node }) => [undefined, step, node].includes(given));
  const place = all[index];
  const recent = all.slice(-30).map(({ step }) => step);
  if (!place)
    throw new AwfError("not_found", `The run ${id} has no step "${given}". ${choices(recent, given)}`);

  // LangGraph numbers a checkpoint by the steps that came before it.
  const config = { configurable: { thread_id: id, checkpoint_ns: "" } };
  const { value: saved } = await checkpointer.list(config, { filter: { step: index }, limit: 1 }).next();
  const state: State = { ...initialState(spec, input), ...saved?.checkpoint.channel_values };
  const names = Object.keys({ ...spec.input, ...spec.state });
  const fields = Object.fromEntries(names.map((name) => [name, state[name] ?? null]));
  const earlier = new Set(all.slice(0, index).map(({ step }) => step));
  const { $passages, $sources }: CitationState = state;
  const citations = $passages ? { $passages, $sources } : {};
  return { ...place, citations, fields, budgets: state.$counts.left, failures: state.$failures, earlier };
}

export async function stateAtStep(store: Store, id: string, step: string | undefined): Promise<StepState> {
  const { failures: _, earlier: __, citations: ___, ...state } = await stateBefore(store, id, step);
  return state;
}
