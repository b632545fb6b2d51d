import { type Fields, isLoadedInput, SHORT_TYPES, typeAt, typeOfResult } from "../data/fields.js";
import { argumentsFor, filesIn } from "../data/input.js";
import { type Item, tooManyItems } from "../data/items.js";
import { isRefined, WHOLE_INPUT } from "../data/refinements.js";
import { placeholderPaths, renderJson } from "../data/template.js";
import { StateUpdate } from "../data/update.js";
import { AwfError } from "../errors.js";
import { type Budgets, evaluateGuard } from "../guards.js";
import { type WorkByKind, withKind } from "../kinds.js";
import { mapValues } from "../objects.js";
import { DEFAULTS, type Node, type Route, type Spec, type Work } from "../schema.js";
import { transitions } from "../transition.js";
import {
  appendedFields,
  initialScope,
  isTerminal,
  resultFields,
  routesOf,
  spendFreeOrder,
} from "../traverse.js";
import { isEmpty, type Scope, valueAt } from "../values.js";
import {
  assignBound,
  inputBound,
  itemOutcome,
  listOutcome,
  mergeOutcomes,
  mergeScopeBounds,
  mergeValueBounds,
  outputBound,
  type PlannedOutcome,
  type PlannedOutcomes,
  parsedBound,
  refinedBound,
  renderBound,
  UnknownResults,
  worstCaseTally,
} from "./bounds.js";
import { mapSteps, type Steps } from "./steps.js";
import { Tally } from "./tally.js";
import { boundsOf, Unknown } from "./unknown.js";

/** What a plan assumes that agents, tools and people return. */
export interface Assumptions {
  /** Whether any of them may also fail. */
  mayFail: boolean;
  /** `isCountedOnce` is false where the plan multiplies the outcome, to stand for several steps. */
  agent(
    work: Work,
    fields: Fields,
    scope: Scope,
    seesHistory: boolean,
    isCountedOnce: boolean,
    /** Set if a calling step has passed files in place of the run's. */
    files?: readonly Item[],
  ): PlannedOutcome;
  code(work: Work, fields: Fields, scope: Scope): PlannedOutcome;
  /** Throws if the tool is certain to fail. */
  tool(name: string, args: Scope, fields: Fields): unknown;
  /** What awf itself spends on a call of this tool. */
  toolCost?: (name: string) => Tally;
  answer: (fields: Fields) => unknown;
  /** Told why a step is certain to fail. */
  onFailure?: (message: string) => void;
}

/** What reaches a workflow from whatever started it. */
interface Inherited {
  /** Whether the thread's messages reach this workflow. */
  hasHistory: boolean;
  /** The files that an enclosing call has passed. */
  files?: readonly Item[];
}

interface PlanContext extends Inherited {
  spec: Spec;
  scope: Scope;
}

/** One way in which a visit to a node can end. `routes` is unset for a failure that has no `onError`. */
type VisitOutcome = { routes?: Route[]; scope: Scope; tally: Tally };

/** The most work that exact planning may do, in units of one map item. This takes a second or two. */
const MAX_EFFORT = 400_000;
const FAILED: PlannedOutcomes = { failed: { tally: Tally.NONE, value: undefined } };

class TooManyPaths extends Error {}

/** A run's worst-case cost, in total and by node. If there are too many paths, it is a higher, `rough` bound. */
export function* plan(
  spec: Spec,
  input: Scope,
  assume: Assumptions,
): Steps<{ tally: Tally; rough: boolean }> {
  for (let rough = false; ; rough = true) {
    try {
      const outcomes = yield* new Planner(assume, rough).workflow(spec, input, { hasHistory: true });
      return { tally: worstCaseTally(outcomes), rough };
    } catch (error) {
      if (!(error instanceof TooManyPaths)) throw error;
    }
  }
}

class Planner {
  #effort = 0;
  /** How many of the enclosing pieces of work stand for several steps each. */
  #multipliers = 0;

  constructor(
    private readonly assume: Assumptions,
    private readonly isRough: boolean,
  ) {}

  workflow(spec: Spec, input: Scope, inherited: Inherited): Steps<PlannedOutcomes> {
    if (this.isRough) return this.#roughBound(spec, input, inherited);
    return this.#followPaths(spec, input, inherited);
  }

  /** Follows every path. Paths that reach a node with the same budgets left are merged, keeping the larger bounds. */
  *#followPaths(spec: Spec, input: Scope, inherited: Inherited): Steps<PlannedOutcomes> {
    type Stage = { left: Budgets; at: Map<string, { scope: Scope; tally: Tally }> };
    const order = spendFreeOrder(spec);
    const start = { scope: initialScope(spec, input), tally: Tally.NONE };
    // Spending a budget leads to a stage that is later in this map, so a stage is complete when the loop gets to it.
    const stages = new Map<string, Stage>([["", { left: spec.budgets, at: new Map([[spec.start, start]]) }]]);
    const endings: PlannedOutcomes = {};

    const arrive = (stage: Stage, to: string | undefined, assigned: Scope, tally: Tally): void => {
      const scope = this.#refined(spec, assigned);
      this.#addEffort(4 + order.length / 2);
      if (to !== undefined && !isTerminal(to)) {
        const other = stage.at.get(to);
        const merged = other && {
          scope: mergeScopeBounds(other.scope, scope),
          tally: tally.max(other.tally),
        };
        stage.at.set(to, merged ?? { scope, tally });
        return;
      }
      const value = outputBound(spec, scope);
      if (to === "done") endings.ok = mergeOutcomes(endings.ok, { tally, value });
      if (to !== "done" || this.assume.mayFail)
        endings.failed = mergeOutcomes(endings.failed, { tally, value });
    };

    for (const [key, stage] of stages) {
      for (const name of order) {
        const before = stage.at.get(name);
        if (!before) continue;
        const context = { spec, scope: before.scope, ...inherited };
        const outcomes = yield* this.#visit(spec.nodes[name] as Node, context, stage.left);
        for (const { routes, scope: stored, tally } of outcomes) {
          const scope = this.#refined(spec, stored);
          const sum = before.tally.plus(tally.attributedTo(name));
          if (!routes) arrive(stage, undefined, scope, sum);
          for (const { route, left } of routes ? transitions(routes, scope, stage.left) : []) {
            yield;
            const nextKey = left === stage.left ? key : Object.values(left).join();
            const nextStage = stages.get(nextKey) ?? { left, at: new Map() };
            stages.set(nextKey, nextStage);
            arrive(nextStage, route.to, assignBound(new StateUpdate(scope, renderBound), route), sum);
          }
        }
      }
      stages.delete(key);
    }
    return endings;
  }

  *#visit(node: Node, context: PlanContext, left: Budgets): Steps<VisitOutcome[]> {
    const outcomes: VisitOutcome[] = [];
    const doesWork = node.when ? evaluateGuard(node.when, context.scope, left) : true;
    if (!doesWork) outcomes.push({ routes: node.next, scope: context.scope, tally: Tally.NONE });
    if (doesWork === false) return outcomes;

    const update = new StateUpdate(context.scope, renderBound);
    const { ok, failed } = yield* this.#work(node, context, false, update);
    // The branches of a parallel node keep what they wrote, even if the node then fails.
    const { scope: branched } = update;
    if (ok) {
      const scope = assignBound(update.store(node, ok.value), node);
      outcomes.push({ routes: node.next, scope, tally: ok.tally });
    }
    const templates = [node.set, node.add, ...node.next.map(({ set }) => set)];
    const mayFailToAssign = placeholderPaths(templates).length > 0 || context.spec.refinements !== undefined;
    const failure = mergeOutcomes(failed, mayFailToAssign ? this.#asFailure(ok) : undefined);
    if (!failure) return outcomes;
    // Failed work can still store a partial result, such as a child workflow's draft.
    const stored =
      failure.value === undefined ? branched : new StateUpdate(branched).store(node, failure.value).scope;
    const scope = mergeScopeBounds(mergeScopeBounds(context.scope, branched), stored);
    return [...outcomes, { routes: node.onError, scope, tally: failure.tally }];
  }

  *#work(work: Work, context: PlanContext, isItem: boolean, update?: StateUpdate): Steps<PlannedOutcomes> {
    const { spec, scope, hasHistory, files } = context;
    const fields = resultFields(work, spec);
    const either = (ok: PlannedOutcome): PlannedOutcomes => ({ ok, failed: this.#asFailure(ok) });
    const parsed = (value: unknown): unknown =>
      this.assume.mayFail && Object.values(fields).some(isRefined)
        ? new Unknown()
        : parsedBound(value, typeOfResult(fields));
    this.#addEffort(1);
    yield;

    const typed = withKind(work);
    switch (typed.kind) {
      case "agent": {
        const seesHistory = hasHistory && (work.history ?? !isItem);
        const isCountedOnce = !this.isRough && this.#multipliers === 0;
        const { tally, value } = this.assume.agent(work, fields, scope, seesHistory, isCountedOnce, files);
        const tools = Object.values(work.workflows ?? {});
        const called = yield* mapSteps(tools, (tool) => this.#workflowToolCost(tool, value, files));
        return either({ tally: called.reduce((sum, more) => sum.plus(more), tally), value });
      }
      case "code":
        return either(this.assume.code(work, fields, scope));
      case "ask":
        return { ok: { tally: Tally.NONE, value: this.assume.answer(fields) } };
      case "tool":
        try {
          const args = work.args ? (renderJson(work.args, scope, renderBound) as Scope) : scope;
          const tally = this.assume.toolCost?.(typed.work.tool) ?? Tally.NONE;
          return either({ tally, value: parsed(this.assume.tool(typed.work.tool, args, fields)) });
        } catch (error) {
          if (error instanceof AwfError) this.assume.onFailure?.(error.message);
          return FAILED;
        }
      case "call": {
        const child = typed.work.call;
        const input = inputBound(child, argumentsFor(work, child, scope, renderBound));
        const { ok, failed } = yield* this.#child(child, input, {
          hasHistory: hasHistory && work.history === true,
          files: filesIn(child, input) ?? files,
        });
        const mayBeRefused =
          child.refinements !== undefined || work.refinement !== undefined || spec.refinements !== undefined;
        return {
          ok: ok && { ...ok, value: parsed(ok.value) },
          failed: mayBeRefused ? mergeOutcomes(failed, this.#asFailure(ok)) : failed,
        };
      }
      case "map":
        return this.#withValidation(yield* this.#map(typed.work, context), fields);
      case "parallel": {
        const branches: PlannedOutcome[] = [];
        for (const [name, branch] of Object.entries(typed.work.parallel)) {
          const endings = yield* this.#work(branch, context, false);
          const { writes } = new StateUpdate(scope).store(branch, endings.ok?.value ?? new Unknown(0));
          for (const [field, value] of Object.entries(writes)) {
            update?.write(field, endings.failed ? mergeValueBounds(scope[field], value) : value);
          }
          branches.push(itemOutcome({ name }, endings));
        }
        return this.#withValidation({ ok: listOutcome(branches) }, fields);
      }
      case "junction":
        return { ok: { tally: Tally.NONE, value: undefined } };
    }
  }

  /** The worst case knows nothing of a refined field. The typical case takes it as it was written. */
  #refined(spec: Spec, scope: Scope): Scope {
    return this.assume.mayFail ? refinedBound(spec, spec.state, scope) : scope;
  }

  #child(child: Spec, input: Scope, inherited: Inherited): Steps<PlannedOutcomes> {
    if (!this.assume.mayFail) return this.workflow(child, input, inherited);
    const isWhollyRefined = child.refinements?.[WHOLE_INPUT] !== undefined;
    const refined = isWhollyRefined
      ? mapValues(input, () => new Unknown())
      : refinedBound(child, child.input, input);
    return this.workflow(child, refined, inherited);
  }

  /** The same work failing after its whole cost is spent, or undefined if the plan assumes no failures. */
  #asFailure(ok: PlannedOutcome | undefined): PlannedOutcome | undefined {
    return this.assume.mayFail && ok ? { ...ok, value: undefined } : undefined;
  }

  /** The cost of a workflow that an agent calls as a tool. Its input is no longer than one of the agent's replies. */
  *#workflowToolCost(
    { call, maxUses = DEFAULTS.maxUses }: Work,
    reply: unknown,
    files: Inherited["files"],
  ): Steps<Tally> {
    const child = call as Spec;
    const { mayFail, answer } = this.assume;
    const args = mapValues(child.input, (type, name) =>
      mayFail ? reply : answer({ [name]: isLoadedInput(type) ? SHORT_TYPES["string[]"] : type }),
    );
    const outcomes = yield* this.#multiplied(
      this.#child(child, inputBound(child, args), { hasHistory: false, files }),
    );
    return worstCaseTally(outcomes).times(mayFail ? maxUses : 1);
  }

  *#map(
    { map, each, maxItems = DEFAULTS.maxItems }: WorkByKind["map"],
    context: PlanContext,
  ): Steps<PlannedOutcomes> {
    const { spec, scope } = context;
    const list = valueAt(scope, map) ?? [];
    const run = (item: unknown): Steps<PlannedOutcome> => this.#item(each, item, context);
    if (!(list instanceof Unknown)) {
      if (!Array.isArray(list)) return FAILED;
      if (list.length > maxItems) {
        this.assume.onFailure?.(tooManyItems(map, list.length, maxItems).message);
        return FAILED;
      }
      if (!this.isRough) return { ok: listOutcome(yield* mapSteps(list, run)) };
    }
    const { bytes, length } = boundsOf(list);
    // Appending validates only the new element, so a list that is appended to can outgrow its type's `maxItems`.
    const type = appendedFields(spec).has(map) ? undefined : typeAt({ ...spec.input, ...spec.state }, map);
    const declaredMax = type && !isLoadedInput(type) ? type.maxItems : undefined;
    const count = Math.min(length, maxItems, declaredMax ?? Infinity);
    // An item's cost grows no faster than its size, so items of equal size are the worst case.
    const { tally, value } = yield* this.#multiplied(run(new Unknown(bytes / (count || 1))));
    const results = new UnknownResults([value], count);
    return { ...FAILED, ok: { tally: tally.times(count), value: results } };
  }

  *#multiplied<T>(steps: Steps<T>): Steps<T> {
    this.#multipliers++;
    const result = yield* steps;
    this.#multipliers--;
    return result;
  }

  *#item(each: Work, item: unknown, context: PlanContext): Steps<PlannedOutcome> {
    return itemOutcome(
      item,
      yield* this.#work(each, { ...context, scope: { ...context.scope, item } }, true),
    );
  }

  /** A list of results can fail validation only if the type of its field has constraints. */
  #withValidation({ ok, failed }: PlannedOutcomes, fields: Fields): PlannedOutcomes {
    const hasRules = Object.values(fields).some(
      ({ type: _a, description: _b, items = {}, ...rules }) => !isEmpty(rules) || !isEmpty(items),
    );
    return { ok, failed: (hasRules && this.#asFailure(ok)) || failed };
  }

  /** Ignores the state, and assumes that each budget trip is followed by the costliest path up to the next one. */
  *#roughBound(spec: Spec, input: Scope, inherited: Inherited): Steps<PlannedOutcomes> {
    const unknown = mapValues(spec.state, () => new Unknown());
    const context = { spec, scope: { ...input, ...unknown }, ...inherited };
    const costFrom = new Map<string, Tally>();
    const worstCost = (routes: Route[], budget?: string): Tally => {
      const targets = new Set(routes.filter(({ spend }) => spend === budget).map(({ to }) => to));
      return [...targets].flatMap((to) => costFrom.get(to) ?? []).reduce((a, b) => a.max(b), Tally.NONE);
    };
    for (const name of spendFreeOrder(spec).reverse()) {
      const node = spec.nodes[name] as Node;
      const own = worstCaseTally(yield* this.#work(node, context, false)).attributedTo(name);
      costFrom.set(name, own.plus(worstCost(routesOf(node))));
    }
    const routes = Object.values(spec.nodes).flatMap(routesOf);
    const tally = Object.entries(spec.budgets).reduce(
      (sum, [budget, trips]) => sum.plus(worstCost(routes, budget).times(trips)),
      worstCost([{ to: spec.start }]),
    );
    const ending = { tally, value: new Unknown() };
    return { ok: ending, failed: ending };
  }

  #addEffort(effort: number): void {
    this.#effort += effort;
    if (this.#effort > MAX_EFFORT && !this.isRough) throw new TooManyPaths();
  }
}
