import { choices, nearest } from "../errors.js";
import { type Route, type Spec, TERMINALS } from "../schema.js";
import { isTerminal, routesOf } from "../traverse.js";
import { type Problem, problemAt } from "./problem.js";

/** Checks that targets exist, nodes are reachable and have a default route, and cycles spend a budget. */
export function* checkGraph(spec: Spec): Iterable<Problem> {
  yield* checkRoutes(spec);
  if (Object.hasOwn(spec.nodes, spec.start)) {
    yield* checkReachability(spec);
  } else {
    const message = `There is no node "${spec.start}". ${choices(Object.keys(spec.nodes), spec.start)}`;
    yield { code: "unknown_target", path: ["start"], message };
  }
  yield* checkCycles(spec);
}

function* checkRoutes({ nodes }: Spec): Iterable<Problem> {
  const targets = [...Object.keys(nodes), ...TERMINALS];
  for (const [name, node] of Object.entries(nodes)) {
    if (isTerminal(name))
      yield problemAt(["nodes", name], "reserved_name", `"${name}" ends a run. Rename this node.`);
    for (const key of ["next", "onError"] as const) {
      const routes = node[key] ?? [];
      for (const [index, { to, when, spend }] of routes.entries()) {
        const path = ["nodes", name, key, index];
        const isLast = index === routes.length - 1;
        const alwaysMatches = when === undefined && spend === undefined;
        if (!targets.includes(to))
          yield problemAt(path, "unknown_target", `There is no node "${to}". ${choices(targets, to)}`);
        if (isLast && !alwaysMatches) {
          const message =
            "The last route must have no when and no spend. Add one, such as { to: exhausted }.";
          yield { code: "no_last_route", path, message };
        }
        if (alwaysMatches && !isLast) {
          const message =
            'This route always matches, so the routes after it never do. Add "when" or "spend" to it, or move it to the end.';
          yield { code: "unreachable_route", path, message };
        }
      }
    }
  }
}

function successors({ nodes }: Spec, name: string, keep = (_: Route): boolean => true): Set<string> {
  const node = Object.hasOwn(nodes, name) ? nodes[name] : undefined;
  return new Set((node ? routesOf(node) : []).filter(keep).map(({ to }) => to));
}

function* checkReachability(spec: Spec): Iterable<Problem> {
  const reached = new Set([spec.start]);
  const names = Object.keys(spec.nodes);
  for (const name of reached) {
    // Follow a misspelt target to the likely node, so that the nodes after it are not reported too.
    for (const next of successors(spec, name))
      reached.add(isTerminal(next) || names.includes(next) ? next : (nearest(next, names) ?? next));
  }
  for (const name of names.filter((node) => !reached.has(node)))
    yield problemAt(["nodes", name], "unreachable_node", "No route leads here. Add one, or remove the node.");
}

function checkCycles(spec: Spec): Problem[] {
  const problems: Problem[] = [];
  const visited = new Set<string>();
  const visit = (name: string, ancestors: string[]): void => {
    if (ancestors.includes(name)) {
      const cycle = [...ancestors.slice(ancestors.indexOf(name)), name].join(" → ");
      const message = `The cycle ${cycle} could run forever. Make one of its routes spend a budget.`;
      problems.push({ code: "unbounded_cycle", path: ["nodes", name], message });
    } else if (!visited.has(name)) {
      for (const next of successors(spec, name, ({ spend }) => spend === undefined))
        visit(next, [...ancestors, name]);
      visited.add(name);
    }
  };
  for (const name of Object.keys(spec.nodes)) visit(name, []);
  return problems;
}
