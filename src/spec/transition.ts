import { type Budgets, holds } from "./guards.js";
import type { Route, Spec } from "./schema.js";
import { render } from "./template.js";
import { asText, isEmpty, oneLine, type Scope, valueAt } from "./values.js";

/** One line of a run's route log. */
export interface Hop {
  from: string;
  to: string;
  /** The route's `why`, or else what made it match. Empty for a node with a single way on. */
  why: string;
  /** What a model proposed, where the edges decided otherwise. */
  overridden?: string;
  /** Why the step failed, where this is an `onError` route. */
  error?: string;
}

export interface Transition {
  hop: Hop;
  left: Budgets;
}

const MAX_WHY = 300;

/** Takes the first route whose guard holds and whose budget is not empty. Pure: all routing is here. */
export function transition(from: string, routes: readonly Route[], scope: Scope, left: Budgets): Transition {
  let emptyBudget: string | undefined;
  for (const { to, when, spend, why, overrides } of routes) {
    if (when && !holds(when, scope, left)) continue;
    if (spend !== undefined && !left[spend]) {
      emptyBudget ??= spend;
      continue;
    }
    const reason = why === undefined ? defaultWhy({ to, when, spend }, emptyBudget) : render(why, scope);
    const hop: Hop = { from, to, why: oneLine(reason, MAX_WHY) };
    const proposal = overrides === undefined ? undefined : valueAt(scope, overrides);
    if (!isEmpty(proposal)) hop.overridden = oneLine(asText(proposal), MAX_WHY);
    return { hop, left: spend === undefined ? left : { ...left, [spend]: (left[spend] ?? 0) - 1 } };
  }
  throw new Error(`The last route of "${from}" is conditional, which check() refuses.`);
}

function defaultWhy({ when, spend }: Route, emptyBudget: string | undefined): string {
  if (when) return `when ${JSON.stringify(when).replaceAll('"', "").replace(/[:,]/g, "$& ")}`;
  if (emptyBudget !== undefined) return `the budget ${emptyBudget} is spent`;
  return spend === undefined ? "" : `spends ${spend}`;
}

/** The most steps of a checked workflow: between two spends, no node is visited twice. */
export function maxSteps(spec: Spec): number {
  const trips = Object.values(spec.budgets).reduce((sum, size) => sum + size, 0);
  return (trips + 1) * Object.keys(spec.nodes).length;
}
