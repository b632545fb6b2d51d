import { type AwfError, asAwfError, parse, reachOf } from "../spec/errors.js";
import { elementOf, type Fields, validatorOf } from "../spec/fields.js";
import { type Budgets, holds } from "../spec/guards.js";
import type { Failure } from "../spec/result.js";
import type { Node, Spec } from "../spec/schema.js";
import { fill } from "../spec/template.js";
import { type Transition, transition } from "../spec/transition.js";
import type { Scope } from "../spec/values.js";
import type { Unfinished } from "../store/runs.js";
import { executorFor } from "./executor.js";
import type { Services, Step } from "./step.js";

/** What one visit to a node did, and where it goes on. */
export interface Visit extends Transition {
  writes: Record<string, unknown>;
  appends: Record<string, unknown>;
  failures: Failure[];
}

/** An error that ends the run, with what its step had done by then. */
export class Stop extends Error {
  constructor(
    readonly error: AwfError,
    readonly unfinished: Unfinished,
  ) {
    super(error.message);
  }
}

export type Visitor = (scope: Scope, left: Budgets, count: number) => Promise<Visit>;

/** Does a node's work, stores the result, and takes the first route that matches. */
export function visitorFor(spec: Spec, name: string, node: Node, services: Services): Visitor {
  const { writes = [], appends, set = {} } = node;
  const typeOf = (field: string): Fields[string] => spec.state[field] ?? {};
  const fields: Fields =
    appends === undefined
      ? Object.fromEntries(writes.map((field) => [field, typeOf(field)]))
      : { [appends]: elementOf(typeOf(appends)) };
  const execute = executorFor(node, fields, services);
  const setters = Object.entries(set).map(([field, template]) => ({
    field,
    template,
    validator: validatorOf(typeOf(field)).nullable(),
  }));

  const toWrites = (result: unknown): Record<string, unknown> =>
    Object.fromEntries(writes.map((field) => [field, writes.length > 1 ? (result as Scope)[field] : result]));

  const work = async (step: Step, left: Budgets): Promise<Visit> => {
    const isDue = !node.when || holds(node.when, step.scope, left);
    const result = isDue ? await execute(step) : undefined;
    const written = isDue ? toWrites(result) : {};
    const added = isDue && appends !== undefined ? { [appends]: result ?? null } : {};
    const after = { ...step.scope, ...written };
    for (const [field, value] of Object.entries(added))
      after[field] = [...((after[field] ?? []) as unknown[]), value];
    for (const { field, template, validator } of isDue ? setters : []) {
      written[field] = parse(
        validator,
        fill(template, after) ?? null,
        "bad_value",
        `${name} cannot set ${field}`,
      );
      delete added[field];
    }
    const next = transition(name, node.next, { ...after, ...written }, left);
    return { ...next, writes: written, appends: added, failures: step.report.failures };
  };

  return async (scope, left, count) => {
    const step: Step = {
      node: name,
      path: `${name}#${count}`,
      scope,
      isItem: false,
      report: { failures: [] },
    };
    try {
      services.signal.throwIfAborted();
      return await work(step, left);
    } catch (thrown) {
      const error = asAwfError(thrown);
      const { failures, partial } = step.report;
      const isStepFault = reachOf(error) === "step";
      const failure = { node: name, path: step.path, code: error.code, message: error.message };
      if (!isStepFault || !node.onError) {
        const fields = partial === undefined ? {} : toWrites(partial);
        throw new Stop(error, { fields, failures: isStepFault ? [...failures, failure] : failures });
      }
      const { hop, left: rest } = transition(name, node.onError, scope, left);
      const counted = node.optional ? [] : [...failures, failure];
      return {
        hop: { ...hop, error: error.message },
        left: rest,
        writes: {},
        appends: {},
        failures: counted,
      };
    }
  };
}
