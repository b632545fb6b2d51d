import { initialState, type State } from "../compiler/state-graph.js";
import { isTerminal, outputOf } from "../spec/parts.js";
import type { Result } from "../spec/run/result.js";
import { describeWait } from "../spec/run/waiting.js";
import type { Spec } from "../spec/schema.js";
import type { Scope } from "../spec/values.js";
import { Checkpointer } from "../store/runs/checkpointer.js";
import { effectsOf } from "../store/runs/journal.js";
import type { Run, Unfinished } from "../store/runs/run.js";
import { providersOf, usageOf, warningsOf } from "../store/runs/usage.js";
import type { Store } from "../store/store.js";

/** How far a run has got. */
export interface Progress {
  spec: Spec;
  state: State;
  unfinished: Unfinished;
  /** Its output before it started over, which stands until it has a new one. */
  earlier?: Scope;
}

export async function loadProgress({ db, runs }: Store, run: string): Promise<Progress> {
  const spec = await runs.value(run, "spec");
  const saved = await new Checkpointer(db).get({ configurable: { thread_id: run } });
  const state = { ...initialState(spec, await runs.value(run, "input")), ...saved?.channel_values };
  const earlier = isTerminal(state.$route.at(-1)?.to ?? "") ? {} : await runs.value(run, "earlier");
  return { spec, state, unfinished: await runs.value(run, "unfinished"), earlier };
}

export function workSoFar(progress: Progress): Pick<Result, "output" | "route" | "failures"> {
  const { spec, state, unfinished } = progress;
  return {
    output: outputOf(spec, outputFields(progress)),
    route: [...state.$route, ...unfinished.route],
    failures: [...state.$failures, ...unfinished.failures],
  };
}

export function outputFields({ spec, state, unfinished, earlier = {} }: Progress): Scope {
  const fields = { ...state, ...unfinished.fields };
  return Object.fromEntries(spec.output.map((name) => [name, fields[name] ?? earlier[name]]));
}

export async function resultOf(store: Store, run: Run, progress?: Progress): Promise<Result> {
  const { id, thread, workflow, status, code, reason, resumable } = run;
  // Replies that were taken from another run are not in this one's ledger.
  const answered = await providersOf(store.db, id);
  const providers =
    answered.length > 0 && !run.options.reuse ? answered : [...answered, ...run.provider.split("+")];
  const { output, route, failures } = workSoFar(progress ?? (await loadProgress(store, id)));
  const usage = await usageOf(store.db, id);
  const waiting = status === "cancelled" ? [] : await store.inbox.open(id);
  // What it stopped for may have been answered or have expired since.
  const stale = `It has its answers. Go on with: awf resume ${id}`;
  return {
    run: id,
    thread,
    workflow,
    status,
    code,
    reason: status !== "waiting" ? reason : waiting[0] ? describeWait(waiting[0]) : stale,
    resumable,
    output,
    route,
    usage,
    provider: [...new Set(providers)].sort().join("+"),
    failures,
    effects: await effectsOf(store.db, id),
    warnings: await warningsOf(store.db, id),
    waiting,
  };
}
