import { render } from "./data/template.js";
import { AwfError } from "./errors.js";
import { type Budgets, describeGuard, evaluateGuard } from "./guards.js";
import type { Route, Spec } from "./schema.js";
import { outputOf, routesOf } from "./traverse.js";
import { asText, isBlank, isEmpty, oneLine, type Scope, valueAt } from "./values.js";

/** One line of a run's route log. */
export interface Hop {
  from: string;
  to: string;
  /** The route's `why`, or else what made the route match. Empty for a node with only one route. */
  why: string;
  /** What a model proposed, if the route overrode the proposal. */
  overridden?: string;
  /** Why the step failed, if this is an `onError` route. */
  error?: string;
  /** For a step of a called workflow, the node that called it. */
  within?: string;
}

interface Transition {
  route: Route;
  left: Budgets;
  /** An empty budget that kept an earlier route from matching. */
  emptyBudget?: string;
}

type Transitions = [Transition, ...Transition[]];

const MAX_WHY = 300;

/**
 * Returns the first route whose guard holds and whose budget is not empty. All routing goes through this pure
 * function. While planning, the result also has each earlier route whose guard cannot be decided yet.
 */
export function transitions(routes: readonly Route[], scope: Scope, left: Budgets): Transitions {
  const candidates: Transition[] = [];
  let emptyBudget: string | undefined;
  for (const route of routes) {
    const { when, spend } = route;
    const truth = when ? evaluateGuard(when, scope, left) : true;
    if (truth === false) continue;
    if (spend !== undefined && !left[spend]) {
      emptyBudget ??= spend;
      continue;
    }
    const after = spend === undefined ? left : { ...left, [spend]: (left[spend] ?? 0) - 1 };
    candidates.push({ route, emptyBudget, left: after });
    if (truth) break;
  }
  // `check` guarantees that the last route always matches, so the list is never empty.
  return candidates as Transitions;
}

export function hopOf(from: string, { route, emptyBudget }: Transition, scope: Scope): Hop {
  const { to, why, overrides } = route;
  const reason = why === undefined ? defaultWhy(route, emptyBudget) : render(why, scope);
  const hop: Hop = { from, to, why: oneLine(reason, MAX_WHY) };
  const proposal = overrides === undefined ? undefined : valueAt(scope, overrides);
  if (!isEmpty(proposal)) hop.overridden = oneLine(asText(proposal), MAX_WHY);
  return hop;
}

function defaultWhy({ when, spend }: Route, emptyBudget: string | undefined): string {
  if (when) return describeGuard(when);
  if (emptyBudget !== undefined) return `the budget ${emptyBudget} is spent`;
  return spend === undefined ? "" : `spends ${spend}`;
}

/** The budget whose end sent a workflow's last hop to `exhausted`, if there is one. */
export function spentBudget(spec: Spec, { from, to }: Hop, left: Budgets): string | undefined {
  const node = to === "exhausted" ? spec.nodes[from] : undefined;
  return (node ? routesOf(node) : []).findLast(({ spend }) => spend && left[spend] === 0)?.spend;
}

/**
 * Given a workflow's last hop, returns the error that keeps it from being `done`, or undefined.
 * A calling workflow may put the message into a prompt, so rewording it would make stored runs pay again.
 */
export function incompleteError(spec: Spec, last: Hop, scope: Scope, left: Budgets): AwfError | undefined {
  const { from, to, why, error } = last;
  const ending = `It ended at ${from}${why && `: ${why.replace(/\.$/, "")}`}.`;
  if (to === "failed") return new AwfError("failed", error ? `${ending} ${error}` : ending);
  if (to === "exhausted") {
    const spent = spentBudget(spec, last, left);
    return new AwfError("budget", spent ? `${ending} Run it again with a larger ${spent}.` : ending);
  }
  if (!isBlank(outputOf(spec, scope))) return undefined;
  return new AwfError("empty", `It reached done with nothing in ${spec.output.join(" or ")}.`);
}

/** An upper bound on a checked workflow's steps. Between two budget spends, no node is visited twice. */
export function maxSteps(spec: Spec): number {
  const trips = Object.values(spec.budgets).reduce((sum, size) => sum + size, 0);
  return (trips + 1) * Object.keys(spec.nodes).length;
}
