import { z } from "zod";
import type { Engine } from "../api/open.js";
import type { State } from "../compiler/state-graph.js";
import { initialState } from "../compiler/state-graph.js";
import type { Place } from "../files/text.js";
import { checkCaps } from "../models/profile.js";
import { allowedCaps } from "../settings/caller.js";
import type { Caps } from "../spec/caps.js";
import { validatorOf } from "../spec/data/fields.js";
import { AwfError, choices, parse } from "../spec/errors.js";
import type { Budgets } from "../spec/guards.js";
import { toolNames } from "../spec/parts.js";
import { layered } from "../spec/permissions.js";
import type { Failure, Result } from "../spec/run/result.js";
import { isUnsettled } from "../spec/run/result.js";
import type { Spec } from "../spec/schema.js";
import { MAX_BUDGET } from "../spec/schema.js";
import type { Scope } from "../spec/values.js";
import { oneLine } from "../spec/values.js";
import { hashOf } from "../store/hash.js";
import { BLOCK_LIMITS } from "../store/memory/blocks.js";
import { onceCalls } from "../store/runs/calls.js";
import { Checkpointer } from "../store/runs/checkpointer.js";
import type { RunOptions } from "../store/runs/run.js";
import { newRunId } from "../store/runs/runs.js";
import { stepsOf } from "./history/inspect.js";
import { equipAgain } from "./resume.js";
import { readInput } from "./setup/input.js";
import type { Observer } from "./setup/node-services.js";
import { launch } from "./start.js";

/** A run as it was just before one of its steps. */
export interface Moment {
  step: string;
  node: string;
  /** Its input and its state. */
  fields: Scope;
  budgets: Budgets;
}

/** A node's name alone means its last visit. With no step, it is the last one that the run began. */
async function stateBefore(
  { store }: Engine,
  id: string,
  given: string | undefined,
): Promise<Moment & { failures: Failure[]; earlier: Set<string> }> {
  await store.runs.get(id);
  const { spec, input } = await store.runs.outset(id);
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

export async function momentOf(engine: Engine, id: string, step: string | undefined): Promise<Moment> {
  const { failures: _, earlier: __, ...moment } = await stateBefore(engine, id, step);
  return moment;
}

export interface Fork {
  run: string;
  step?: string;
  /** New values for fields or budgets. */
  set?: Scope;
  caps?: Caps;
}

/** Starts a new run, on a new thread, from where another was before one of its steps. */
export async function fork(
  engine: Engine,
  { run: id, step: given, set = {}, caps }: Fork,
  observer: Observer,
): Promise<Result> {
  const { runs, blocks, db } = engine.store;
  const { step, node, fields, budgets, failures, earlier } = await stateBefore(engine, id, given);
  const parent = await runs.get(id);
  const { spec: whole, memory } = await runs.outset(id);
  const changed = changesTo(whole, set, engine.place);
  const spec = { ...whole, start: node, budgets: { ...budgets, ...changed.budgets } };
  // What failed before the step is still missing from what follows it, and only the first run can try that again.
  const $failures = failures.map((failure) => ({
    ...failure,
    path: `${id}:${failure.path}`,
    code: "forked",
  }));
  const input: Scope = {
    ...Object.fromEntries(
      Object.entries({ ...fields, ...changed.fields }).filter(
        ([name, value]) => value !== null || whole.state[name]?.default != null,
      ),
    ),
    $failures,
  };

  const options: RunOptions = {
    ...parent.options,
    caps: allowedCaps(engine, parent.options.caps, caps),
    permissions: layered(...parent.options.permissions, ...engine.settings.permissions),
    forked: { run: id, step },
    out: undefined,
    reuse: undefined,
    rewound: undefined,
  };
  const own = await engine.code.of(parent);
  const equipment = await equipAgain(engine, { ...parent, options }, { spec, input, memory }, own);
  if (equipment instanceof AwfError)
    throw new AwfError("refused", `The run ${id} cannot be forked here. ${equipment.message}`);
  for (const profile of equipment.used) checkCaps(profile, options.caps);

  // The journal keeps calls of routes that a retry has replaced, and a run that has not ended may make any.
  const repeated = [
    ...(await onceCalls(db, id))
      .filter(({ path }) => !earlier.has(path.replace(/\/.*/s, "")))
      .map(({ name }) => name),
    ...(isUnsettled(parent)
      ? toolNames(spec).filter((name) => equipment.tools.get(name)?.effect === "once")
      : []),
  ];
  if (repeated.length > 0) options.permissions.push({ ask: [...new Set(repeated)] });

  const goal = typeof input.goal === "string" ? oneLine(input.goal, 200) : parent.goal;
  const record = {
    ...parent,
    id: newRunId(),
    thread: `t-${newRunId()}`,
    goal,
    inputHash: hashOf(JSON.stringify([id, step, set])),
    options,
  };
  const limits = new Map((await blocks.list(parent.thread)).map(({ name, limit }) => [name, limit]));
  for (const [name, text] of Object.entries(memory.blocks))
    if (text.length <= BLOCK_LIMITS.most)
      await blocks.set(
        record.thread,
        name,
        text,
        Math.max(text.length, limits.get(name) ?? BLOCK_LIMITS.usual),
      );
  return (await launch(
    engine,
    record,
    { outset: { spec, input, memory }, own, tools: equipment.tools },
    observer,
  )) as Result;
}

function changesTo(spec: Spec, set: Scope, place: Place): { fields: Scope; budgets: Budgets } {
  const changed = { fields: {} as Record<string, unknown>, budgets: {} as Record<string, number> };
  for (const [name, value] of Object.entries(set)) {
    const what = `Bad value for ${name}`;
    if (Object.hasOwn(spec.input, name))
      Object.assign(
        changed.fields,
        { [name]: null },
        JSON.parse(
          readInput({ ...spec, input: { [name]: spec.input[name] ?? {} } }, { [name]: value }, place),
        ),
      );
    else if (Object.hasOwn(spec.state, name))
      changed.fields[name] = parse(validatorOf(spec.state[name] ?? {}).nullable(), value, "bad_input", what);
    else if (Object.hasOwn(spec.budgets, name))
      changed.budgets[name] = parse(z.int().min(0).max(MAX_BUDGET), value, "bad_input", what);
    else
      throw new AwfError(
        "bad_input",
        `${spec.name} has no field or budget "${name}". ${choices(Object.keys({ ...spec.input, ...spec.state, ...spec.budgets }), name)}`,
      );
  }
  return changed;
}
