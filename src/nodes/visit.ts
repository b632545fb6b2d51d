import { elementTypeOf, validatorOf } from "../spec/data/fields.js";
import { filesIn } from "../spec/data/input.js";
import { renderJson } from "../spec/data/template.js";
import { type RefineAssigned, StateUpdate } from "../spec/data/update.js";
import { AwfError, asAwfError, errorScopeOf, isWait, parse } from "../spec/errors.js";
import { type Budgets, evaluateGuard } from "../spec/guards.js";
import type { CitationState } from "../spec/run/sources.js";
import type { Node, Spec, Work } from "../spec/schema.js";
import { hopOf, transitions } from "../spec/transition.js";
import { exceededLimit } from "../spec/values.js";
import { distinctPassages } from "./citations/passages.js";
import { executorFor } from "./executor.js";
import { assignmentRefiner } from "./result.js";
import {
  failureOf,
  hasCheckpoint,
  type NodeServices,
  newProgress,
  type Step,
  titleOf,
  type Visit,
  type VisitNode,
  type Visitor,
  WorkflowStopped,
} from "./step.js";

/** Limits the values of `set` and `add`, because a loop can double a value at every step. */
const MAX_VALUE = { text: 50_000_000, parts: 2_000_000, depth: 200 };

/** Visits the nodes of a run's own workflow. */
export function nodeVisitor(spec: Spec, services: NodeServices): VisitNode {
  const visitors = new Map(Object.keys(spec.nodes).map((name) => [name, visitorFor(spec, name, services)]));
  return (name, scope, left, count) => (visitors.get(name) as Visitor)(scope, left, count);
}

/** Does a node's work, stores the result, and takes the first route that matches. */
export function visitorFor(spec: Spec, name: string, services: NodeServices): Visitor {
  const node = spec.nodes[name] as Node;
  const execute = executorFor(node, spec, { services, visitorFor });
  const { limitTime = (work) => work() } = services;
  const assign = assignerFor(spec, name, limitTime, assignmentRefiner(spec, name, services));

  const takeRoute = (step: Step, update: StateUpdate, left: Budgets, error?: AwfError): Visit => {
    const routes = error && node.onError ? node.onError : node.next;
    const [taken] = limitTime(() => transitions(routes, update.scope, left));
    const hop = hopOf(name, taken, update.scope);
    if (error) hop.error = error.message;
    if (step.within.length > 0) hop.within = step.within.join("/");
    const { scope, writes, appends } = assign(update, taken.route);
    if (!step.isItem) services.emit({ type: "route", ...hop });
    const { route, failures } = step.progress;
    return { scope, writes, appends, left: taken.left, hop, route: [...route, hop], failures };
  };

  const updateFor = ({ scope, progress, passages, within }: Step, result: unknown): StateUpdate => {
    const update = new StateUpdate(scope);
    // Only the run's own workflow stores these. A called one hands them to the step that called it.
    if (passages && within.length === 0) {
      const all = distinctPassages([...passages, ...progress.passages]);
      if (all.length > passages.length) update.write("$passages", all);
      if (progress.sources) update.write("$sources", progress.sources);
    }
    for (const [field, value] of Object.entries(progress.writes)) update.write(field, value);
    return result === undefined ? update : update.store(node, result);
  };

  const runStep = async (step: Step, left: Budgets): Promise<Visit> => {
    services.signal.throwIfAborted();
    if (!step.isItem) services.emit({ type: "node", node: titleOf(step) });
    const { when } = node;
    if (when && !limitTime(() => evaluateGuard(when, step.scope, left)))
      return takeRoute(step, new StateUpdate(step.scope), left);
    try {
      return takeRoute(step, assign(updateFor(step, (await execute(step)) ?? null), node), left);
    } catch (thrown) {
      const error = asAwfError(thrown);
      // The reply that had these sources is not stored.
      if (node.agent) step.progress.sources = undefined;
      if (errorScopeOf(error) !== "step" || !node.onError) throw error;
      const visit = takeRoute(step, updateFor(step, step.progress.partial), left, error);
      return { ...visit, failures: node.optional ? [] : [...visit.failures, failureOf(step, error)] };
    }
  };

  return async (state, left, count, caller) => {
    const { $passages, $sources: _, ...scope }: CitationState = state;
    const path = `${caller ? `${caller.path}/` : ""}${name}#${count}`;
    const step: Step = {
      node: name,
      path,
      checkpointedPath: !caller || hasCheckpoint(caller) ? path : undefined,
      within: caller ? [...caller.within, caller.node] : [],
      scope,
      isItem: caller?.isItem ?? false,
      holdBack: caller?.holdBack,
      files: caller && (filesIn(spec, scope) ?? caller.files),
      passages: caller ? caller.passages?.concat(caller.progress.passages) : $passages,
      progress: newProgress(),
    };
    const probed = services.probe?.({ kind: "node", path: step.path, node: name });
    try {
      const visit = await runStep(step, left);
      const { to, error: message } = visit.hop;
      probed?.end({ outcome: to, error: message === undefined ? undefined : { code: "failed", message } });
      return visit;
    } catch (thrown) {
      const error = asAwfError(thrown);
      probed?.end(isWait(error) ? { outcome: "waiting" } : { error });
      const { failures, route, partial } = step.progress;
      const failure = errorScopeOf(error) === "step" ? failureOf(step, error) : undefined;
      const { writes, appends, scope: updated } = updateFor(step, partial);
      const changed = Object.keys({ ...writes, ...appends });
      const fields = Object.fromEntries(changed.map((field) => [field, updated[field]]));
      throw new WorkflowStopped(error, { fields, route, failures: failures.concat(failure ?? []) }, failure);
    } finally {
      if (caller?.passages) {
        caller.progress.passages = distinctPassages([...caller.progress.passages, ...step.progress.passages]);
        caller.progress.sources = step.progress.sources ?? caller.progress.sources;
      }
    }
  };
}

type Assigner = (update: StateUpdate, work: Pick<Work, "set" | "add">) => StateUpdate;

/** Validates and applies the `set` and `add` of a node or a route. */
function assignerFor(
  { state }: Spec,
  name: string,
  limitTime: (work: () => void) => void,
  refine: RefineAssigned,
): Assigner {
  const validators = new Map<string, ReturnType<typeof validatorOf>>();
  const validate = ({ scope }: StateUpdate, { set, add }: Pick<Work, "set" | "add">): void => {
    for (const [verb, templates] of Object.entries({ set, "add to": add })) {
      for (const [field, template] of Object.entries(templates ?? {})) {
        const what = `${name} cannot ${verb} ${field}`;
        const type = state[field] ?? {};
        const validator =
          validators.get(what) ?? validatorOf(verb === "set" ? type : elementTypeOf(type)).nullable();
        validators.set(what, validator);
        const value = renderJson(template, scope) ?? null;
        if (exceededLimit(value, MAX_VALUE))
          throw new AwfError("bad_value", `${what}: the value is too large, or nests too deeply.`);
        parse(validator, refine(value, field, verb !== "set"), "bad_value", what);
      }
    }
  };
  return (update, { set, add }) => {
    if (!set && !add) return update;
    limitTime(() => validate(update, { set, add }));
    return update.assign({ set, add }, refine);
  };
}
