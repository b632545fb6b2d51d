import type { State } from "../../compiler/state-graph.js";
import { initialState } from "../../compiler/state-graph.js";
import { AwfError, choices } from "../../spec/errors.js";
import type { Budgets } from "../../spec/guards.js";
import type { Failure } from "../../spec/run/result.js";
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

/** A node's name alone means its last visit. With no step, it is the last one that the run began. */
export async function stateBefore(
  store: Store,
  id: string,
  given: string | undefined,
): Promise<StepState & { failures: Failure[]; earlier: Set<string> }> {
  await store.runs.get(id);
  const { spec, input } = await store.runs.startValues(id);
  const checkpointer = new Checkpointer(store.db);
  const { $route: route = [] }: Partial<State> = await checkpointer.latest(id, ["$route"]);
  const { steps, next } = stepsOf(spec, route);
  const all = [...steps.map(({ step, from }) => ({ step, node: from })), ...(next ? [next] : [])];
  const index = all.findLastIndex(
    ({ step, node }) => given === undefined || step === given || node === given,
  );
  const place = all[index];
  if (!place)
    throw new AwfError(
      "not_found",
      `The run ${id} has no step "${given}". ${choices(
        all.slice(-30).map(({ step }) => step),
        given,
      )}`,
    );

  let values = {};
  // LangGraph numbers a checkpoint by the steps that came before it.
  for await (const { checkpoint } of checkpointer.list(
    { configurable: { thread_id: id, checkpoint_ns: "" } },
    { filter: { step: index }, limit: 1 },
  ))
    values = checkpoint.channel_values;
  const state: State = { ...initialState(spec, input), ...values };
  const fields = Object.fromEntries(
    Object.keys({ ...spec.input, ...spec.state }).map((name) => [name, state[name] ?? null]),
  );
  return {
    ...place,
    fields,
    budgets: state.$counts.left,
    failures: state.$failures,
    earlier: new Set(all.slice(0, index).map(({ step }) => step)),
  };
}

export async function stateAtStep(store: Store, id: string, step: string | undefined): Promise<StepState> {
  const { failures: _, earlier: __, ...state } = await stateBefore(store, id, step);
  return state;
}
