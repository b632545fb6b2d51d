/** Ways to read a spec. */
import { elementTypeOf, type Fields } from "./data/fields.js";
import { type Node, type Route, type Spec, TERMINALS, type Terminal, type Work } from "./schema.js";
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
  /** The workflow that it is part of. */
  spec: Spec;
  at: Path;
}

/** A workflow's own work: each node's, each map's for an item, each branch's, and each call that an agent may make. */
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

/** The same, with the work of the workflows that are written into it. */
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

/** The same, with the workflows that it may call as tools. */
export function callablesOf(work: Work): string[] {
  return [...new Set([...offeredTools(work), ...Object.keys(work.workflows ?? {})])];
}

export function toolsOf(work: Work): string[] {
  return work.tool === undefined ? offeredTools(work) : [work.tool];
}

/** The fields, with their types, that a piece of work must give a result for. */
export function resultFields({ writes = [], appends, returns }: Work, { state }: Spec): Fields {
  if (returns) return { result: returns };
  if (appends !== undefined) return { [appends]: elementTypeOf(state[appends] ?? {}) };
  return Object.fromEntries(writes.map((field) => [field, state[field] ?? {}]));
}

export function appendedFields({ nodes }: Spec): Set<string> {
  return new Set(
    Object.values(nodes).flatMap(({ appends, add = {} }) => Object.keys(add).concat(appends ?? [])),
  );
}

/** The fields before the first step. A fork's input has the state that it starts from. */
export function initialScope(spec: Spec, input: Scope): Scope {
  const lists = appendedFields(spec);
  const defaults = Object.entries(spec.state).map(([name, type]) => [
    name,
    type.default ?? (lists.has(name) ? [] : undefined),
  ]);
  return { ...Object.fromEntries(defaults), ...input };
}

/** The first of the declared outputs that is not empty, or failing that an empty list. */
export function outputOf({ output }: Spec, fields: Scope): unknown {
  const values = output.map((name) => fields[name]);
  return values.find((value) => !isEmpty(value)) ?? values.find((value) => !isBlank(value)) ?? null;
}

/** The nodes, each before those that can follow it without a spend. `check` has made sure that there is such an order. */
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

/** The tools that a workflow names anywhere, each once. */
export function toolNames(spec: Spec): string[] {
  return [...new Set(allWork(spec).flatMap(({ work }) => toolsOf(work)))];
}
