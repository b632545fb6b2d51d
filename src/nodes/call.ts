import { AwfError, messageOf } from "../spec/errors.js";
import { argumentsFor, parseInput } from "../spec/input.js";
import { passedItems } from "../spec/items.js";
import { initialScope, outputOf } from "../spec/parts.js";
import type { Spec } from "../spec/schema.js";
import { shortfall } from "../spec/transition.js";
import type { Scope } from "../spec/values.js";
import type { Setup } from "./executor.js";
import { type Executor, type Step, type Stop, titleOf, type Visitor } from "./step.js";

/**
 * Walks a child workflow within one step of its parent. It needs no checkpoints of its own: after a resume it walks
 * from its start again, and the journal answers every call that it had made.
 */
export function callExecutor({ work, services, visitorFor }: Setup): Executor {
  const child = work.call as Spec;
  const own = { ...services, history: work.history ? services.history : [], save: undefined };
  const visitors = new Map<string, Visitor>();
  const visitorOf = (name: string): Visitor =>
    visitors.get(name) ?? (visitors.set(name, visitorFor(child, name, own)).get(name) as Visitor);

  return async (step) => {
    const { report, isItem } = step;
    let scope = initialScope(child, inputFor(child, argumentsFor(work, child, step.scope)));
    let left = child.budgets;
    const visits = new Map<string, number>();

    for (let name = child.start; ; ) {
      visits.set(name, (visits.get(name) ?? 0) + 1);
      const visit = await visitorOf(name)(scope, left, visits.get(name) ?? 1, step).catch((stop: Stop) => {
        throw passOn(stop, step, outputOf(child, { ...scope, ...stop.unfinished.fields }));
      });
      ({ scope, left } = visit);
      report.failures.push(...visit.failures);
      if (!isItem) report.route.push(...visit.route);
      name = visit.hop.to;
      if (Object.hasOwn(child.nodes, name)) continue;

      const output = outputOf(child, scope);
      const error = shortfall(child, visit.hop, scope, left);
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
    return parseInput(child, args, { items: passedItems, files: () => undefined });
  } catch (error) {
    throw new AwfError("bad_value", messageOf(error));
  }
}

/** Makes what a child's step had done its caller's. */
function passOn({ error, unfinished, culprit }: Stop, { report, isItem }: Step, output: unknown): AwfError {
  report.failures.push(...unfinished.failures.filter((failure) => failure !== culprit));
  if (!isItem) report.route.push(...unfinished.route);
  Object.assign(report, { culprit, partial: output ?? undefined });
  return error;
}
