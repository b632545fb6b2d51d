import { createYielder } from "../spec/async.js";
import { argumentsFor, parseInput } from "../spec/data/input.js";
import { toChildItems } from "../spec/data/items.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { initialScope, outputOf } from "../spec/parts.js";
import type { Spec } from "../spec/schema.js";
import { incompleteError } from "../spec/transition.js";
import type { Scope } from "../spec/values.js";
import type { Setup } from "./step.js";
import { type Executor, type Report, type Step, type Stop, titleOf, type Visitor } from "./step.js";

/**
 * Walks a child workflow within one step of its parent. It needs no checkpoints of its own: after a resume it walks
 * from its start again, and the journal answers every call that it had made.
 */
export function callExecutor({ work, services, visitorFor }: Setup<"call">): Executor {
  const child = work.call;
  const own = { ...services, remember: work.history ? services.remember : undefined, save: undefined };
  const breathe = createYielder();
  const visitors = new Map<string, Visitor>();
  const visitorOf = (name: string): Visitor =>
    visitors.get(name) ?? (visitors.set(name, visitorFor(child, name, own)).get(name) as Visitor);

  return async (step) => {
    const { report } = step;
    let scope = initialScope(child, inputFor(child, argumentsFor(work, child, step.scope)));
    let left = child.budgets;
    const visits = new Map<string, number>();

    for (let name = child.start; ; ) {
      visits.set(name, (visits.get(name) ?? 0) + 1);
      const visit = await visitorOf(name)(scope, left, visits.get(name) ?? 1, step).catch((stop: Stop) => {
        throw passOn(stop, step, outputOf(child, { ...scope, ...stop.unfinished.fields }));
      });
      ({ scope, left } = visit);
      adopt(step, visit);
      await breathe();
      name = visit.hop.to;
      if (Object.hasOwn(child.nodes, name)) continue;

      const output = outputOf(child, scope);
      const error = incompleteError(child, visit.hop, scope, left);
      if (!error) return output;
      report.partial = output ?? undefined;
      throw new AwfError(
        error.code,
        `The workflow ${child.name}, called by ${titleOf(step)}, is not done. ${error.message}`,
      );
    }
  };
}

function inputFor(child: Spec, args: Scope): Scope {
  try {
    return parseInput(child, args, { items: toChildItems, files: () => undefined });
  } catch (error) {
    throw new AwfError("bad_value", messageOf(error));
  }
}

/** Makes the failures and the route of a child's step its caller's. */
function adopt({ report, isItem }: Step, { failures, route }: Pick<Report, "failures" | "route">): void {
  for (const failure of failures) report.failures.push(failure);
  for (const hop of isItem ? [] : route) report.route.push(hop);
}

function passOn(
  { error, unfinished: { failures, route }, culprit }: Stop,
  step: Step,
  output: unknown,
): AwfError {
  adopt(step, { failures: failures.filter((failure) => failure !== culprit), route });
  Object.assign(step.report, { culprit, partial: output ?? undefined });
  return error;
}
