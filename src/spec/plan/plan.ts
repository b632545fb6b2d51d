import { type Fields, isLoadedInput, SHORT_TYPES, typeAt, typeOfResult } from "../data/fields.js";
import { argumentsFor } from "../data/input.js";
import { placeholderPaths, renderJson } from "../data/template.js";
import { StateUpdate } from "../data/update.js";
import { type Budgets, evaluateGuard } from "../guards.js";
import type { WorkByKind } from "../kinds.js";
import { withKind } from "../kinds.js";
import {
  appendedFields,
  initialScope,
  isTerminal,
  resultFields,
  routesOf,
  spendFreeOrder,
} from "../parts.js";
import { DEFAULTS, type Node, type Route, type Spec, type Work } from "../schema.js";
import { transitions } from "../transition.js";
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
  renderBound,
  UnknownResults,
  worstCaseTally,
} from "./bounds.js";
import { Tally } from "./tally.js";
import { boundsOf, Unknown } from "./unknown.js";

/** What a plan takes agents, tools and people to give. */
export interface Assumptions {
  /** Whether any of them may also fail. */
  mayFail: boolean;
  agent(work: Work, fields: Fields, scope: Scope, seesHistory: boolean): PlannedOutcome;
  /** Throws where the tool is sure to fail. */
  tool(name: string, args: Scope, fields: Fields): unknown;
  /** What awf itself spends on a call of this tool. */
  toolCost?: (name: string) => Tally;
  answer: (fields: Fields) => unknown;
}

interface Place {
  spec: Spec;
  scope: Scope;
  /** Whether the thread's messages reach this workflow. */
  hasHistory: boolean;
}

/** The work that a plan may take, in items. It is a second or two. */
const MAX_EFFORT = 400_000;
const FAILED: PlannedOutcomes = { failed: { tally: Tally.NONE, value: undefined } };

class TooManyPaths extends Error {}

/** The most that a run spends, in all and at each node. With too many paths to follow, it is `rough`, and higher. */
export function plan(spec: Spec, input: Scope, assume: Assumptions): { tally: Tally; rough: boolean } {
  for (let rough = false; ; rough = true) {
    try {
      return { tally: worstCaseTally(new Planner(assume, rough).workflow(spec, input, true)), rough };
    } catch (error) {
      if (!(error instanceof TooManyPaths)) throw error;
    }
  }
}

class Planner {
  #effort = 0;

  constructor(
    private readonly assume: Assumptions,
    private readonly isRough: boolean,
  ) {}

  workflow(spec: Spec, input: Scope, hasHistory: boolean): PlannedOutcomes {
    return this.isRough ? this.#count(spec, input, hasHistory) : this.#follow(spec, input, hasHistory);
  }

  /** Follows every path over (node, budgets left). Paths that meet go on as one, with the most of each. */
  #follow(spec: Spec, input: Scope, hasHistory: boolean): PlannedOutcomes {
    type Stage = { left: Budgets; at: Map<string, { scope: Scope; tally: Tally }> };
    const order = spendFreeOrder(spec);
    const start = { scope: initialScope(spec, input), tally: Tally.NONE };
    // A spend leads to a stage later in this map, so each stage is complete by the time that it is reached.
    const stages = new Map<string, Stage>([["", { left: spec.budgets, at: new Map([[spec.start, start]]) }]]);
    const endings: PlannedOutcomes = {};

    const arrive = (stage: Stage, to: string | undefined, scope: Scope, tally: Tally): void => {
      this.#exert(4 + order.length / 2);
      if (to !== undefined && !isTerminal(to)) {
        const other = stage.at.get(to);
        stage.at.set(
          to,
          other
            ? { scope: mergeScopeBounds(other.scope, scope), tally: tally.max(other.tally) }
            : { scope, tally },
        );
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
        const place = { spec, scope: before.scope, hasHistory };
        for (const { routes, scope, tally } of this.#visit(spec.nodes[name] as Node, place, stage.left)) {
          const sum = before.tally.plus(tally.attributedTo(name));
          if (!routes) arrive(stage, undefined, scope, sum);
          for (const { route, left } of routes ? transitions(routes, scope, stage.left) : []) {
            const nextKey = left === stage.left ? key : Object.values(left).join();
            if (!stages.has(nextKey)) stages.set(nextKey, { left, at: new Map() });
            arrive(
              stages.get(nextKey) as Stage,
              route.to,
              assignBound(new StateUpdate(scope, renderBound), route),
              sum,
            );
          }
        }
      }
      stages.delete(key);
    }
    return endings;
  }

  /** Each way that a visit can go, with the routes that it then takes. A failure that nothing takes has none. */
  *#visit(
    node: Node,
    place: Place,
    left: Budgets,
  ): Iterable<{ routes?: Route[]; scope: Scope; tally: Tally }> {
    const isDue = node.when ? evaluateGuard(node.when, place.scope, left) : true;
    if (!isDue) yield { routes: node.next, scope: place.scope, tally: Tally.NONE };
    if (isDue === false) return;

    const update = new StateUpdate(place.scope, renderBound);
    const { ok, failed } = this.#work(node, place, false, update);
    // The branches of a parallel node keep what they wrote, even if the node then fails.
    const { scope: branched } = update;
    if (ok)
      yield { routes: node.next, scope: assignBound(update.store(node, ok.value), node), tally: ok.tally };
    const assigns =
      [node, ...node.next].some(({ set }) => placeholderPaths(set).length > 0) ||
      placeholderPaths(node.add).length > 0;
    const fault = mergeOutcomes(
      failed,
      this.assume.mayFail && assigns && ok ? { ...ok, value: undefined } : undefined,
    );
    if (!fault) return;
    // Work that fails may leave what it had, as a child leaves its draft.
    const stored =
      fault.value === undefined ? branched : new StateUpdate(branched).store(node, fault.value).scope;
    const scope = mergeScopeBounds(mergeScopeBounds(place.scope, branched), stored);
    yield { routes: node.onError, scope, tally: fault.tally };
  }

  #work(work: Work, place: Place, isItem: boolean, update?: StateUpdate): PlannedOutcomes {
    const { spec, scope, hasHistory } = place;
    const fields = resultFields(work, spec);
    const either = (ok: PlannedOutcome): PlannedOutcomes => ({
      ok,
      failed: this.assume.mayFail ? { ...ok, value: undefined } : undefined,
    });
    const parsed = ({ tally, value }: PlannedOutcome): PlannedOutcome => ({
      tally,
      value: parsedBound(value, typeOfResult(fields)),
    });
    this.#exert(1);

    const typed = withKind(work);
    switch (typed.kind) {
      case "agent": {
        const { tally, value } = this.assume.agent(
          work,
          fields,
          scope,
          hasHistory && (work.history ?? !isItem),
        );
        const called = Object.values(work.workflows ?? {}).map((tool) => this.#asTool(tool, value));
        return either({ tally: called.reduce((sum, more) => sum.plus(more), tally), value });
      }
      case "ask":
        return { ok: { tally: Tally.NONE, value: this.assume.answer(fields) } };
      case "tool":
        try {
          const args = work.args ? (renderJson(work.args, scope, renderBound) as Scope) : scope;
          return either(
            parsed({
              tally: this.assume.toolCost?.(typed.work.tool) ?? Tally.NONE,
              value: this.assume.tool(typed.work.tool, args, fields),
            }),
          );
        } catch {
          return FAILED;
        }
      case "call": {
        const child = typed.work.call;
        const input = inputBound(child, argumentsFor(work, child, scope, renderBound));
        const { ok, failed } = this.workflow(child, input, hasHistory && work.history === true);
        return { ok: ok && parsed(ok), failed };
      }
      case "map":
        return this.#checked(this.#map(typed.work, place), fields);
      case "parallel": {
        const branches = Object.entries(typed.work.parallel).map(([name, branch]) => {
          const endings = this.#work(branch, place, false);
          const { writes } = new StateUpdate(scope).store(branch, endings.ok?.value ?? new Unknown(0));
          for (const [field, value] of Object.entries(writes)) {
            update?.write(field, endings.failed ? mergeValueBounds(scope[field], value) : value);
          }
          return itemOutcome({ name }, endings);
        });
        return this.#checked({ ok: listOutcome(branches) }, fields);
      }
      case "junction":
        return { ok: { tally: Tally.NONE, value: undefined } };
    }
  }

  /** A workflow that an agent calls, with input that is no longer than one of its replies. */
  #asTool({ call, maxUses = DEFAULTS.maxUses }: Work, reply: unknown): Tally {
    const child = call as Spec;
    const { mayFail, answer } = this.assume;
    const args = Object.entries(child.input).map(([name, type]) => [
      name,
      mayFail ? reply : answer({ [name]: isLoadedInput(type) ? SHORT_TYPES["string[]"] : type }),
    ]);
    return worstCaseTally(this.workflow(child, inputBound(child, Object.fromEntries(args)), false)).times(
      mayFail ? maxUses : 1,
    );
  }

  #map({ map, each, maxItems = DEFAULTS.maxItems }: WorkByKind["map"], place: Place): PlannedOutcomes {
    const { spec, scope } = place;
    const list = valueAt(scope, map) ?? [];
    const run = (item: unknown): PlannedOutcome =>
      itemOutcome(item, this.#work(each, { ...place, scope: { ...scope, item } }, true));
    if (!(list instanceof Unknown)) {
      if (!Array.isArray(list) || list.length > maxItems) return FAILED;
      if (!this.isRough) return { ok: listOutcome(list.map(run)) };
    }
    const { bytes, length } = boundsOf(list);
    // An append checks only its element, so the list's own limit says nothing of one that is appended to.
    const type = appendedFields(spec).has(map) ? undefined : typeAt({ ...spec.input, ...spec.state }, map);
    const count = Math.min(
      length,
      maxItems,
      (type && !isLoadedInput(type) ? type.maxItems : undefined) ?? Infinity,
    );
    // An item's cost grows no faster than its size, so items of equal size are the worst case.
    const { tally, value } = run(new Unknown(bytes / (count || 1)));
    const results = new UnknownResults([value], count);
    return { ...FAILED, ok: { tally: tally.times(count), value: results } };
  }

  /** A list of results fails its step only if its field has rules for it. */
  #checked({ ok, failed }: PlannedOutcomes, fields: Fields): PlannedOutcomes {
    const hasRules = Object.values(fields).some(
      ({ type: _a, description: _b, items = {}, ...rules }) => !isEmpty(rules) || !isEmpty(items),
    );
    return { ok, failed: hasRules && this.assume.mayFail && ok ? { ...ok, value: undefined } : failed };
  }

  /** Knows nothing of the state, and takes every spend to be followed by the heaviest stretch that it could be. */
  #count(spec: Spec, input: Scope, hasHistory: boolean): PlannedOutcomes {
    const unknown = Object.fromEntries(Object.keys(spec.state).map((name) => [name, new Unknown()]));
    const place = { spec, scope: { ...input, ...unknown }, hasHistory };
    const stretches = new Map<string, Tally>();
    const heaviest = (routes: Route[], budget?: string): Tally =>
      [
        ...new Set(routes.flatMap(({ spend, to }) => (spend === budget ? (stretches.get(to) ?? []) : []))),
      ].reduce((a, b) => a.max(b), Tally.NONE);
    for (const name of spendFreeOrder(spec).reverse()) {
      const node = spec.nodes[name] as Node;
      stretches.set(
        name,
        worstCaseTally(this.#work(node, place, false))
          .attributedTo(name)
          .plus(heaviest(routesOf(node))),
      );
    }
    const routes = Object.values(spec.nodes).flatMap(routesOf);
    const tally = Object.entries(spec.budgets).reduce(
      (sum, [budget, trips]) => sum.plus(heaviest(routes, budget).times(trips)),
      heaviest([{ to: spec.start }]),
    );
    const ending = { tally, value: new Unknown() };
    return { ok: ending, failed: ending };
  }

  #exert(effort: number): void {
    this.#effort += effort;
    if (this.#effort > MAX_EFFORT && !this.isRough) throw new TooManyPaths();
  }
}
