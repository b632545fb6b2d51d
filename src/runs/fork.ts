import { z } from "zod";
import { hashOf } from "../files/hash.js";
import type { Reading } from "../files/items.js";
import { allowedCaps } from "../settings/caller.js";
import type { Caps } from "../spec/caps.js";
import { validatorOf } from "../spec/data/fields.js";
import { refinerOf, valueOrThrow } from "../spec/data/refinements.js";
import { AwfError, choices, parse } from "../spec/errors.js";
import type { Budgets } from "../spec/guards.js";
import { pick } from "../spec/objects.js";
import { uniqueLayers } from "../spec/permissions.js";
import type { Result } from "../spec/run/result.js";
import { isUnfinished } from "../spec/run/result.js";
import type { Spec } from "../spec/schema.js";
import { MAX_BUDGET } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";
import { toolNames, writtenType } from "../spec/traverse.js";
import type { Scope } from "../spec/values.js";
import { oneLine } from "../spec/values.js";
import { BLOCK_LIMITS } from "../store/memory/blocks.js";
import { onceCalls } from "../store/runs/calls.js";
import type { RunOptions } from "../store/runs/run.js";
import { newRunId, newThreadId } from "../store/runs/runs.js";
import { putWarning } from "../store/runs/usage.js";
import type { RunDeps } from "./dependencies.js";
import { stateBefore } from "./history/step-state.js";
import type { Observer } from "./observer.js";
import { accountFor, checkLimitsEnforceable } from "./setup/account.js";
import { readInput } from "./setup/input.js";
import { refinementCode, reloadResources } from "./setup/resources.js";
import { createRun } from "./start.js";

export interface ForkRequest {
  run: string;
  step?: string;
  /** New values for fields or budgets. */
  set?: Scope;
  caps?: Caps;
  account?: string;
}

/** Starts a new run, on a new thread, from the state that another run had before one of its steps. */
export async function forkRun(
  deps: RunDeps,
  { run: id, step: given, set = {}, caps, account }: ForkRequest,
  observer: Observer,
): Promise<Result> {
  const { runs, blocks, db } = deps.store;
  const { step, node, fields, budgets, failures, earlier, citations } = await stateBefore(
    deps.store,
    id,
    given,
  );
  const parent = await runs.get(id);
  if (parent.options.evaluation)
    throw new AwfError(
      "refused",
      "An evaluation cannot be forked. Run it again with reuse, which pays only for what has changed.",
    );
  const { spec: whole, memory } = await runs.startValues(id);
  const skipped: string[] = [];
  const reading = {
    ...deps.caller,
    reader: deps.reader,
    warn: (message: string) => void skipped.push(message),
  };
  const changed = await changesTo(whole, set, reading, await refinementCode(deps, parent, whole));
  const spec = { ...whole, start: node, budgets: { ...budgets, ...changed.budgets } };
  // A failure from before the step still affects what follows it, and only the parent run can retry it.
  const $failures = failures.map((one) => ({ ...one, path: `${id}:${one.path}`, code: "forked" }));
  // An unset field is left out, unless it would then take its default.
  const kept = Object.entries({ ...fields, ...changed.fields }).filter(
    ([name, value]) => value !== null || whole.state[name]?.default != null,
  );
  const input: Scope = { ...Object.fromEntries(kept), ...citations, $failures };
  const options: RunOptions = {
    ...parent.options,
    caps: allowedCaps(deps.caller, parent.options.caps, caps),
    account: accountFor(deps, { given: account, stored: parent.options.account }),
    permissions: uniqueLayers(...parent.options.permissions, ...deps.settings.permissions),
    forked: { run: id, step },
    out: undefined,
    outTable: undefined,
    sample: undefined,
    reuse: undefined,
    alsoReuse: undefined,
    rewound: undefined,
    expectedRounds: undefined,
  };
  const values = { spec, input, memory };
  const resources = await reloadResources(deps, { ...parent, options }, values);
  if (resources instanceof AwfError)
    throw new AwfError("refused", `The run ${id} cannot be forked here. ${resources.message}`);
  await checkLimitsEnforceable(deps.store, resources.used, options);

  // A `once` tool that the parent called after the step, or may yet call, needs approval before the fork calls it.
  const { tools, inline } = resources;
  const called = (await onceCalls(db, id)).filter(({ path }) => !earlier.has(path.replace(/\/.*/s, "")));
  const mayCall = isUnfinished(parent)
    ? toolNames(spec).filter((name) => tools.get(name)?.effect === "once")
    : [];
  const ask = [...new Set([...called.map(({ name }) => name), ...mayCall])];
  if (ask.length > 0) options.permissions.push({ ask });

  const goal = typeof input.goal === "string" ? oneLine(input.goal, 200) : parent.goal;
  const inputHash = hashOf(JSON.stringify([id, step, set]));
  const record = { ...parent, id: newRunId(), thread: newThreadId(), goal, inputHash, options };
  const limits = new Map((await blocks.list(parent.thread)).map(({ name, limit }) => [name, limit]));
  for (const [name, text] of Object.entries(memory.blocks)) {
    const limit = Math.max(text.length, limits.get(name) ?? BLOCK_LIMITS.usual);
    if (text.length <= BLOCK_LIMITS.most) await blocks.set(record.thread, name, text, limit);
  }
  const statements = skipped.map((message) => putWarning(record.id, message));
  const warnings = skipped.map((message) => ({ message }));
  return (await createRun(
    deps,
    { record, values, statements, warnings, tools, inline },
    undefined,
    observer,
  )) as Result;
}

/** Checks a fork's new values, and sorts them into fields and budgets. */
async function changesTo(
  spec: Spec,
  set: Scope,
  scope: Reading,
  own: readonly AnyTool[],
): Promise<{ fields: Scope; budgets: Budgets }> {
  const fields: Record<string, unknown> = {};
  const budgets: Record<string, number> = {};
  for (const [name, value] of Object.entries(set)) {
    const what = `Bad value for ${name}`;
    if (Object.hasOwn(spec.input, name)) {
      const input = await readInput(
        { ...spec, input: pick(spec.input, [name]), refinements: pick(spec.refinements ?? {}, [name]) },
        { [name]: value },
        scope,
        own,
      );
      Object.assign(fields, { [name]: null }, input);
    } else if (Object.hasOwn(spec.state, name)) {
      const type = writtenType(spec, name);
      const refine = refinerOf(type, (code) => own.findLast((tool) => tool.name === code));
      const refined = value === null ? null : valueOrThrow(refine(value), "bad_input", what);
      fields[name] = parse(validatorOf(type).nullable(), refined, "bad_input", what);
    } else if (Object.hasOwn(spec.budgets, name)) {
      budgets[name] = parse(z.int().min(0).max(MAX_BUDGET), value, "bad_input", what);
    } else {
      const names = Object.keys({ ...spec.input, ...spec.state, ...spec.budgets });
      throw new AwfError(
        "bad_input",
        `${spec.name} has no field or budget "${name}". ${choices(names, name)}`,
      );
    }
  }
  return { fields, budgets };
}
