import type { Result } from "../spec/result.js";
import type { Spec } from "../spec/schema.js";
import { Checkpointer } from "../store/checkpointer.js";
import { usageOf } from "../store/ledger.js";
import type { Run, Unfinished } from "../store/runs.js";
import type { Store } from "../store/store.js";
import { initialState, type State } from "./compile.js";
import { outputOf } from "./verdict.js";

/** How far a run has got. */
export interface Progress {
  spec: Spec;
  state: State;
  unfinished: Unfinished;
}

export async function loadProgress({ db, runs }: Store, run: string): Promise<Progress> {
  const spec = await runs.value(run, "spec");
  const saved = await new Checkpointer(db).get({ configurable: { thread_id: run } });
  const state = { ...initialState(spec, await runs.value(run, "input")), ...saved?.channel_values };
  return { spec, state, unfinished: await runs.value(run, "unfinished") };
}

export function workSoFar({
  spec,
  state,
  unfinished,
}: Progress): Pick<Result, "output" | "route" | "failures"> {
  return {
    output: outputOf(spec, { ...state, ...unfinished.fields }),
    route: state.$route,
    failures: [...state.$failures, ...unfinished.failures],
  };
}

export async function resultOf(store: Store, run: Run, progress?: Progress): Promise<Result> {
  const { id, thread, workflow, status, code, reason, resumable, provider } = run;
  const { output, route, failures } = workSoFar(progress ?? (await loadProgress(store, id)));
  const usage = await usageOf(store.db, id);
  return {
    run: id,
    thread,
    workflow,
    status,
    code,
    reason,
    resumable,
    output,
    route,
    usage,
    provider,
    failures,
    waiting: [],
  };
}
