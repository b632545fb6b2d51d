import { createYielder } from "../spec/async.js";
import { argumentsFor, parseInput } from "../spec/data/input.js";
import { toChildItems } from "../spec/data/items.js";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Spec } from "../spec/schema.js";
import { incompleteError } from "../spec/transition.js";
import { initialScope, outputOf } from "../spec/traverse.js";
import type { Scope } from "../spec/values.js";
import type { PartialResults } from "../store/runs/run.js";
import type { Gate } from "../tools/gate.js";
import {
  type Executor,
  type ExecutorDeps,
  type Step,
  titleOf,
  type Visitor,
  type WorkflowStopped,
} from "./step.js";

/**
 * Runs a child workflow within one step of its parent. The child needs no checkpoints: after a resume it runs
 * from its start again, and the journal answers every call that it had already made.
 */
export function callExecutor({ work, services, visitorFor }: ExecutorDeps<"call">): Executor {
  const child = work.call;
  const loadMemory = work.history ? services.loadMemory : undefined;
  const childServices = { ...services, loadMemory, save: undefined };
  const yieldIfBusy = createYielder();
  const visitors = new Map<string, Visitor>();

  return async (step) => {
    let scope = initialScope(child, inputFor(child, argumentsFor(work, child, step.scope), services.gate));
    let left = child.budgets;
    const visits = new Map<string, number>();

    for (let name = child.start; ; ) {
      const count = (visits.get(name) ?? 0) + 1;
      visits.set(name, count);
      const visitor = visitors.get(name) ?? visitorFor(child, name, childServices);
      visitors.set(name, visitor);
      const visit = await visitor(scope, left, count, step).catch((stop: WorkflowStopped) => {
        throw propagate(stop, step, outputOf(child, { ...scope, ...stop.unfinished.fields }));
      });
      ({ scope, left } = visit);
      addToCaller(step, visit);
      await yieldIfBusy();
      name = visit.hop.to;
      if (Object.hasOwn(child.nodes, name)) continue;

      const output = outputOf(child, scope);
      const error = incompleteError(child, visit.hop, scope, left);
      if (!error) return output;
      step.progress.partial = output ?? undefined;
      const summary = `The workflow ${child.name}, called by ${titleOf(step)}, is not done.`;
      throw new AwfError(error.code, `${summary} ${error.message}`);
    }
  };
}

function inputFor(child: Spec, args: Scope, gate: Gate): Scope {
  try {
    return parseInput(
      child,
      args,
      { items: toChildItems, files: () => undefined },
      { lookUp: (name) => gate.describe(name) },
    );
  } catch (error) {
    throw new AwfError("bad_value", messageOf(error));
  }
}

/** Adds the failures and the route of a child's step to the calling step. */
function addToCaller({ progress, isItem }: Step, { failures, route }: Omit<PartialResults, "fields">): void {
  for (const failure of failures) progress.failures.push(failure);
  for (const hop of isItem ? [] : route) progress.route.push(hop);
}

/** Keeps what a stopped child had done, and returns the error for the calling step to throw. */
function propagate(
  { error, unfinished, rootFailure }: WorkflowStopped,
  step: Step,
  output: unknown,
): AwfError {
  const { failures, route } = unfinished;
  addToCaller(step, { failures: failures.filter((failure) => failure !== rootFailure), route });
  Object.assign(step.progress, { rootFailure, partial: output ?? undefined });
  return error;
}
