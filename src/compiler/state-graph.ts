import { Runnable } from "@langchain/core/runnables";
import {
  Annotation,
  type BaseChannel,
  type CompiledStateGraph,
  END,
  type LangGraphRunnableConfig,
  START,
  StateGraph,
} from "@langchain/langgraph";
import type { BaseCheckpointSaver } from "@langchain/langgraph-checkpoint";
import type { VisitNode } from "../nodes/step.js";
import type { Budgets } from "../spec/guards.js";
import type { Failure } from "../spec/run/result.js";
import type { Node, Spec } from "../spec/schema.js";
import type { Hop } from "../spec/transition.js";
import { appendedFields, initialScope, isTerminal, routesOf } from "../spec/traverse.js";
import type { Scope } from "../spec/values.js";
import { Field, ListField, overwrite } from "./channels.js";

/** A run's fields, and awf's own values beside them. No field's name can start with `$`. */
export interface State extends Scope {
  $route: Hop[];
  $failures: Failure[];
  $counts: { left: Budgets; visits: Readonly<Record<string, number>> };
}

export type Graph = CompiledStateGraph<State, Partial<State>, string>;
type Builder = StateGraph<unknown, State, Partial<State>, string>;

/** The state of a run before its first step. */
export function initialState(spec: Spec, input: Scope): State {
  const $counts = { left: spec.budgets, visits: {} };
  return { $failures: [], ...initialScope(spec, input), $route: [], $counts };
}

function listsOf(spec: Spec): Set<string> {
  return new Set([...appendedFields(spec), "$route", "$failures"]);
}

export interface Binding {
  input?: Scope;
  /** A subgraph uses its parent's, unless this is false. */
  checkpointer?: BaseCheckpointSaver | false;
}

/** What a graph is invoked with. Without it, the graph can still be drawn and its state read. */
export type GraphContext = { visit: VisitNode };

/** Builds a workflow's `StateGraph`: a LangGraph node for each of the spec's nodes, and a conditional edge for its routes. */
export function compile(spec: Spec, { input = {}, checkpointer }: Binding): Graph {
  const lists = listsOf(spec);
  const unset = Object.fromEntries(Object.keys(spec.input).map((name) => [name, undefined]));
  const channels: Record<string, BaseChannel> = {};
  for (const [name, value] of Object.entries({ ...unset, ...initialState(spec, input) })) {
    channels[name] = lists.has(name) ? new ListField(value) : new Field(value);
  }
  // LangGraph refuses a node with the name of a field.
  const idOf = (name: string): string => (isTerminal(name) ? END : name in channels ? `${name} node` : name);

  const builder = new StateGraph(Annotation.Root(channels)) as unknown as Builder;
  const nodes = reachable(spec);
  for (const [name, node] of nodes)
    builder.addNode(idOf(name), nodeFunction(name, lists), { subgraphs: subgraphsOf(node) });
  builder.addEdge(START, idOf(spec.start));
  for (const [name, node] of nodes) {
    // An edge cannot write state, so the route is chosen, and its budget spent, with the node's own writes.
    const targets = Object.fromEntries(routesOf(node).map(({ to }) => [to, idOf(to)]));
    builder.addConditionalEdges(idOf(name), new FollowRoute(), targets);
  }
  return builder.compile({ checkpointer, name: spec.name, description: spec.description }) as Graph;
}

/** LangGraph draws one subgraph for a node, and reads the state of one. A map's items have no state to read. */
function subgraphsOf({ call, each }: Node): Graph[] | undefined {
  if (typeof call === "object") return [compile(call, {})];
  return typeof each?.call === "object" ? [compile(each.call, { checkpointer: false })] : undefined;
}

/** A fork starts in the middle, and LangGraph refuses a node that nothing leads to. */
function reachable({ start, nodes }: Spec): [string, Node][] {
  const names = new Set([start]);
  for (const name of names) for (const { to } of nodes[name] ? routesOf(nodes[name]) : []) names.add(to);
  return Object.entries(nodes).filter(([name]) => names.has(name));
}

/** The conditional edge. A plain function would get a trace of its own, at a tenth of the cost of a whole step. */
class FollowRoute extends Runnable<State, string> {
  lc_namespace = ["awf"];

  async invoke({ $route }: State): Promise<string> {
    return $route.at(-1)?.to ?? END;
  }
}

function nodeFunction(
  name: string,
  lists: Set<string>,
): (state: State, config: LangGraphRunnableConfig) => Promise<Partial<State>> {
  return async ({ $route: _route, $failures: _failures, $counts, ...scope }, { context }) => {
    const count = ($counts.visits[name] ?? 0) + 1;
    const { visit } = context as GraphContext;
    const { writes, appends, failures, route, left } = await visit(name, scope, $counts.left, count);

    const update: Record<string, unknown> = {};
    for (const [field, value] of Object.entries(writes))
      update[field] = lists.has(field) ? overwrite(value) : value;
    for (const [field, value] of Object.entries(appends)) update[field] = [value];
    if (failures.length > 0) update.$failures = failures;
    return { ...update, $route: route, $counts: { left, visits: { ...$counts.visits, [name]: count } } };
  };
}
