import { createYielder } from "../spec/async.js";
import { argumentsFor, loadedFiles, parseInput } from "../spec/data/input.js";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Budgets } from "../spec/guards.js";
import type { Spec } from "../spec/schema.js";
import { childListOf } from "../spec/tables/child-list.js";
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
  type Visit,
  type VisitNode,
  type Visitor,
  type WorkflowStopped,
} from "./step.js";

/**
 * Runs a child workflow within one step of its parent. After a resume the child runs from its start again, and the
 * journal answers every call that it had already made.
 */
export function callExecutor({ work, services, visitorFor }: ExecutorDeps<"call">): Executor {
  const child = work.call;
  const { subgraphs } = services;
  const loadMemory = work.history ? services.loadMemory : undefined;
  const childServices = { ...services, loadMemory, save: undefined };
  const yieldIfBusy = createYielder();
  const visitors = new Map<string, Visitor>();

  return async (step) => {
    const input = inputFor(child, argumentsFor(work, child, step.scope), services.gate);
    let last!: Visit;
    const visit: VisitNode = async (name, scope, left, count) => {
      const visitor = visitors.get(name) ?? visitorFor(child, name, childServices);
      visitors.set(name, visitor);
      last = await visitor(scope, left, count, step).catch((stop: WorkflowStopped) => {
        throw propagate(stop, step, outputOf(child, { ...scope, ...stop.unfinished.fields }));
      });
      addToCaller(step, last);
      await yieldIfBusy();
      return last;
    };
    // A subgraph takes many times the CPU of its steps, so a map's items become subgraphs only for a client that watches.
    if (subgraphs && (!step.isItem || subgraphs.isWatched)) await subgraphs.run(child, input, step, visit);
    else await followRoutes(child, input, visit);

    const output = outputOf(child, last.scope);
    const error = incompleteError(child, last.hop, last.scope, last.left);
    if (!error) return output;
    step.progress.partial = output ?? undefined;
    const summary = `The workflow ${child.name}, called by ${titleOf(step)}, is not done.`;
    throw new AwfError(error.code, `${summary} ${error.message}`);
  };
}

/** Makes the same visits as the workflow's graph would. */
async function followRoutes(spec: Spec, input: Scope, visit: VisitNode): Promise<void> {
  let [name, scope, left] = [spec.start, initialScope(spec, input), spec.budgets as Budgets];
  const counts = new Map<string, number>();
  while (Object.hasOwn(spec.nodes, name)) {
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    const visited = await visit(name, scope, left, count);
    [name, scope, left] = [visited.hop.to, visited.scope, visited.left];
  }
}

function inputFor(child: Spec, args: Scope, gate: Gate): Scope {
  try {
    return parseInput(
      child,
      args,
      { items: childListOf, files: loadedFiles },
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
