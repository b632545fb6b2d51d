import { z } from "zod";
import { hashOf } from "../files/hash.js";
import type { PathScope } from "../files/text.js";
import { checkCapsEnforceable } from "../models/profile.js";
import { allowedCaps } from "../settings/caller.js";
import type { Caps } from "../spec/caps.js";
import { validatorOf } from "../spec/data/fields.js";
import { AwfError, choices, parse } from "../spec/errors.js";
import type { Budgets } from "../spec/guards.js";
import { toolNames } from "../spec/parts.js";
import { uniqueLayers } from "../spec/permissions.js";
import type { Result } from "../spec/run/result.js";
import { holdsThread } from "../spec/run/result.js";
import type { Spec } from "../spec/schema.js";
import { MAX_BUDGET } from "../spec/schema.js";
import type { Scope } from "../spec/values.js";
import { oneLine } from "../spec/values.js";
import { BLOCK_LIMITS } from "../store/memory/blocks.js";
import { onceCalls } from "../store/runs/calls.js";
import type { RunOptions } from "../store/runs/run.js";
import { newRunId, newThreadId } from "../store/runs/runs.js";
import { stateBefore } from "./history/step-state.js";
import type { Observer } from "./observer.js";
import type { RunParts } from "./parts.js";
import { readInput } from "./setup/input.js";
import { reloadResources } from "./setup/resources.js";
import { createRun } from "./start.js";

export interface ForkRequest {
  run: string;
  step?: string;
  /** New values for fields or budgets. */
  set?: Scope;
  caps?: Caps;
}

/** Starts a new run, on a new thread, from where another was before one of its steps. */
export async function forkRun(
  parts: RunParts,
  { run: id, step: given, set = {}, caps }: ForkRequest,
  observer: Observer,
): Promise<Result> {
  const { runs, blocks, db } = parts.store;
  const { step, node, fields, budgets, failures, earlier } = await stateBefore(parts.store, id, given);
  const parent = await runs.get(id);
  const { spec: whole, memory } = await runs.startValues(id);
  const changed = changesTo(whole, set, parts.caller);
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
    caps: allowedCaps(parts.caller, parent.options.caps, caps),
    permissions: uniqueLayers(...parent.options.permissions, ...parts.settings.permissions),
    forked: { run: id, step },
    out: undefined,
    reuse: undefined,
    rewound: undefined,
  };
  const values = { spec, input, memory };
  const resources = await reloadResources(parts, { ...parent, options }, values);
  if (resources instanceof AwfError)
    throw new AwfError("refused", `The run ${id} cannot be forked here. ${resources.message}`);
  for (const profile of resources.used) checkCapsEnforceable(profile, options.caps);

  // The journal keeps calls of routes that a retry has replaced, and a run that has not ended may make any.
  const repeated = [
    ...(await onceCalls(db, id))
      .filter(({ path }) => !earlier.has(path.replace(/\/.*/s, "")))
      .map(({ name }) => name),
    ...(holdsThread(parent)
      ? toolNames(spec).filter((name) => resources.tools.get(name)?.effect === "once")
      : []),
  ];
  if (repeated.length > 0) options.permissions.push({ ask: [...new Set(repeated)] });

  const goal = typeof input.goal === "string" ? oneLine(input.goal, 200) : parent.goal;
  const record = {
    ...parent,
    id: newRunId(),
    thread: newThreadId(),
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
  const { tools, inline } = resources;
  return (await createRun(parts, { record, values, tools, inline }, undefined, observer)) as Result;
}

function changesTo(spec: Spec, set: Scope, place: PathScope): { fields: Scope; budgets: Budgets } {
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
