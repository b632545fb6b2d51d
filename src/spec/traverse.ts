import { elementTypeOf, type Fields, type JsonSchema } from "./data/fields.js";
import { withRefinement } from "./data/refinements.js";
import { initialCitationState } from "./run/sources.js";
import {
  type Agent,
  type Node,
  type Route,
  type Spec,
  TERMINALS,
  type Terminal,
  type Work,
} from "./schema.js";
import { isBlank, isEmpty, type Scope } from "./values.js";

/** The keys that lead to a part of a spec. */
export type Path = (string | number)[];

export function isTerminal(target: string): target is Terminal {
  return (TERMINALS as readonly string[]).includes(target);
}

export function routesOf(node: Node): Route[] {
  return [...node.next, ...(node.onError ?? [])];
}

export interface PlacedWork {
  work: Work;
  /** The workflow that the work belongs to. */
  spec: Spec;
  at: Path;
}

/** Lists a workflow's nodes, and within them each map's `each`, each branch and each workflow used as a tool. */
export function ownWork(spec: Spec, root: Path = []): PlacedWork[] {
  const inside = (work: Work, at: Path): PlacedWork[] => [
    { work, spec, at },
    ...(work.each ? inside(work.each, [...at, "each"]) : []),
    ...(["parallel", "workflows"] as const).flatMap((key) =>
      Object.entries<Work>(work[key] ?? {}).flatMap(([name, part]) => inside(part, [...at, key, name])),
    ),
  ];
  return Object.entries(spec.nodes).flatMap(([name, node]) => inside(node, [...root, "nodes", name]));
}

/** Like `ownWork`, but also descends into inline child workflows. */
export function allWork(spec: Spec, root: Path = []): PlacedWork[] {
  return ownWork(spec, root).flatMap((placed) => {
    const { call } = placed.work;
    return typeof call === "object" ? [placed, ...allWork(call, [...placed.at, "call"])] : [placed];
  });
}

/** The tools that an agent may call in this piece of work. */
export function offeredTools({ agent, tools }: Work): string[] {
  return tools ?? agent?.tools ?? [];
}

/** The names of the tools and of the workflows that an agent may call. */
export function callablesOf(work: Work): string[] {
  return [...new Set([...offeredTools(work), ...Object.keys(work.workflows ?? {})])];
}

export function toolsOf(work: Work): string[] {
  return work.tool === undefined ? offeredTools(work) : [work.tool];
}

/** The fields, with their types, that a piece of work must produce. */
export function resultFields({ writes = [], appends, returns, refinement }: Work, spec: Spec): Fields {
  if (returns) return { result: withRefinement(returns, refinement) };
  if (appends !== undefined) return { [appends]: writtenType(spec, appends, true) };
  return Object.fromEntries(writes.map((field) => [field, writtenType(spec, field)]));
}

/** The type of a value that is written to a field of the state, or added to it, with the mark of its refinements. */
export function writtenType({ state, refinements = {} }: Spec, field: string, isAdded = false): JsonSchema {
  const type = state[field] ?? {};
  return isAdded
    ? withRefinement(elementTypeOf(type), refinements[field], "element")
    : withRefinement(type, refinements[field]);
}

export function appendedFields({ nodes }: Spec): Set<string> {
  return new Set(
    Object.values(nodes).flatMap(({ appends, add = {} }) => Object.keys(add).concat(appends ?? [])),
  );
}

/** The fields before the first step. For a fork, `input` also holds the state to start from. */
export function initialScope(spec: Spec, input: Scope): Scope {
  const lists = appendedFields(spec);
  const defaults = Object.entries(spec.state).map(([name, type]) => [
    name,
    type.default ?? (lists.has(name) ? [] : undefined),
  ]);
  return { ...Object.fromEntries(defaults), ...initialCitationState(spec), ...input };
}

/** Returns the first declared output that is not empty, or else the first empty list or object, or null. */
export function outputOf({ output }: Spec, fields: Scope): unknown {
  const values = output.map((name) => fields[name]);
  return values.find((value) => !isEmpty(value)) ?? values.find((value) => !isBlank(value)) ?? null;
}

/** Sorts the nodes topologically by the routes that spend no budget. `check` ensures that those have no cycle. */
export function spendFreeOrder({ nodes }: Spec): string[] {
  const finished = new Set<string>();
  const visit = (name: string): void => {
    const node = nodes[name];
    if (!node || finished.has(name)) return;
    for (const { to, spend } of routesOf(node)) if (spend === undefined) visit(to);
    finished.add(name);
  };
  Object.keys(nodes).forEach(visit);
  return [...finished].reverse();
}

/** The distinct tools that a workflow or its inline children name. */
export function toolNames(spec: Spec): string[] {
  return [...new Set(allWork(spec).flatMap(({ work }) => toolsOf(work)))];
}

/** Each place where a workflow or its inline children name code of their own. */
export function codeUses(spec: Spec, root: Path = []): { name: string; at: Path }[] {
  const ofFields = Object.values(spec.refinements ?? {}).map((name) => ({
    name,
    at: [...root, "refinements"],
  }));
  const ofWork = ownWork(spec, root).flatMap(({ work, at }) => [
    ...(["code", "refinement"] as const).flatMap((key) => {
      const name = work[key];
      return name === undefined ? [] : [{ name, at: [...at, key] }];
    }),
    ...(typeof work.call === "object" ? codeUses(work.call, [...at, "call"]) : []),
  ]);
  return [...ofFields, ...ofWork];
}

/** The part of a piece of work that chooses its model, or undefined if the work calls none. */
export function modelChooserOf(work: Work): Pick<Agent, "model" | "effort" | "endpoint"> | undefined {
  return work.agent ?? (work.maxCalls === undefined ? undefined : work);
}
