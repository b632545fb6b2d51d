/** Works out what a workflow will return after a node, while parts of that node's result are still unknown. */

import { placeholderPaths, render } from "../data/template.js";
import { StateUpdate } from "../data/update.js";
import { evaluateGuard, leafTestsOf } from "../guards.js";
import { kindsOf } from "../kinds.js";
import { mapValues } from "../objects.js";
import { Unknown } from "../plan/unknown.js";
import type { Node, Route, Spec } from "../schema.js";
import { outputOf } from "../traverse.js";
import type { Scope } from "../values.js";

/** A node of a workflow. */
export interface Place {
  spec: Spec;
  node: Node;
}

/** Junctions can form a loop, so only this many are followed. */
const MAX_JUNCTIONS = 100;

/**
 * Returns the node with these names and the nodes that called its workflow, innermost first. The list is empty for
 * a step whose result never becomes the output directly: a branch, or a workflow that an agent calls as a tool.
 */
export function placesOf(root: Spec, names: readonly string[]): Place[] {
  const places: Place[] = [];
  let spec: Spec | string | undefined = root;
  for (const name of names) {
    if (typeof spec !== "object" || !Object.hasOwn(spec.nodes, name)) return [];
    const node = spec.nodes[name] as Node;
    places.unshift({ spec, node });
    spec = node.call;
  }
  return places;
}

/**
 * Returns each output that the run may end with, if the first of `places` has this result. An `Unknown` that is
 * only copied keeps its identity, so the caller can recognise it. The set has `undefined` if the run may instead
 * go on to more work, or end without being done.
 */
export function possibleOutputs(places: readonly Place[], scope: Scope, result: unknown): Set<unknown> {
  let results = new Set([result]);
  for (const [index, place] of places.entries()) {
    const { input, state } = place.spec;
    const fields = index === 0 ? scope : mapValues({ ...input, ...state }, () => new Unknown());
    const outputs = [...results].flatMap((one) =>
      one === undefined ? [one] : outputsAfter(place, fields, one),
    );
    results = new Set(outputs);
  }
  return results;
}

function outputsAfter({ spec, node }: Place, scope: Scope, result: unknown): unknown[] {
  let junctions = 0;
  const assign = (fields: Scope, work: Node | Route): Scope =>
    new StateUpdate(fields, renderIfFixed).assign(work).scope;
  const leave = ({ next }: Node, fields: Scope): unknown[] =>
    possibleRoutes(next, fields).flatMap((route) => enter(route.to, assign(fields, route)));
  const enter = (name: string, fields: Scope): unknown[] => {
    if (name === "done") return [outputOf(spec, fields)];
    const next = spec.nodes[name];
    // Any further work could reject or replace the result, even a tool that only checks it.
    if (!next || kindsOf(next).length > 0 || ++junctions > MAX_JUNCTIONS) return [undefined];
    return [...(next.when ? leave(next, fields) : []), ...leave(next, assign(fields, next))];
  };
  return leave(node, assign(new StateUpdate(scope).store(node, result).scope, node));
}

function renderIfFixed(template: string): unknown {
  return placeholderPaths(template).length > 0 ? new Unknown() : render(template, {});
}

/** A step does not know what is left of the budgets, so a route that depends on one may or may not match. */
function possibleRoutes(routes: readonly Route[], scope: Scope): Route[] {
  const possible: Route[] = [];
  for (const route of routes) {
    const { when, spend } = route;
    const readsBudget = when !== undefined && leafTestsOf(when).some((test) => "left" in test);
    const truth = readsBudget ? undefined : !when || evaluateGuard(when, scope, {});
    if (truth !== false) possible.push(route);
    if (truth && spend === undefined) break;
  }
  return possible;
}
