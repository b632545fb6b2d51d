import type { Problem } from "./check.js";
import { choices } from "./errors.js";
import type { Fields } from "./fields.js";
import { type Guard, readsOf } from "./guards.js";
import { type Node, offeredTools, type Spec, WORK_KEYS, type Work } from "./schema.js";
import { pathsIn } from "./template.js";

type Path = Problem["path"];

/** Checks that one node's keys go together, and that it names only fields and budgets that exist. */
export function checkNode(spec: Spec, name: string, node: Node): Problem[] {
  const at = ["nodes", name];
  const fields = { ...spec.input, ...spec.state };
  const problems = [
    ...checkWork(node, fields, at),
    ...checkWrites(node, spec, at),
    ...checkGuard(node.when, spec, [...at, "when"]),
    ...checkReads(pathsIn(node.set), fields, [...at, "set"]),
  ];
  if (node.each) {
    problems.push(...checkWork(node.each, { ...fields, item: {} }, [...at, "each"]));
    if (!hasWork(node.each)) problems.push(bad([...at, "each"], "Give it an agent or a tool."));
  }
  for (const key of ["next", "onError"] as const) {
    for (const [index, { when, spend, why, overrides }] of (node[key] ?? []).entries()) {
      const path = [...at, key, index];
      problems.push(
        ...checkGuard(when, spec, path),
        ...checkBudget(spend, spec, path),
        ...checkReads([...pathsIn(why), ...(overrides === undefined ? [] : [overrides])], fields, path),
      );
    }
  }
  return problems;
}

function bad(path: Path, message: string): Problem {
  return { code: "bad_node", path, message };
}

function hasWork(work: Work): boolean {
  return Object.keys(WORK_KEYS).some((kind) => kind in work);
}

function* checkWork(work: Work, fields: Fields, at: Path): Iterable<Problem> {
  const kinds = Object.keys(WORK_KEYS).filter((kind) => kind in work);
  if (kinds.length > 1) yield bad(at, `A node does one thing. Keep one of ${kinds.join(" and ")}.`);
  for (const [kind, keys] of Object.entries(WORK_KEYS)) {
    for (const key of Object.keys(keys)) {
      if (key in work && !(kind in work)) yield bad([...at, key], `"${key}" needs "${kind}" beside it.`);
    }
  }
  if (work.agent !== undefined && work.prompt === undefined) yield bad(at, "An agent needs a prompt.");
  if (work.map !== undefined) {
    if (!work.each) yield bad(at, 'A map needs "each": the work for one item.');
    yield* checkReads([work.map], fields, [...at, "map"]);
    yield* checkList(work.map, fields, [...at, "map"]);
  }
  // A named agent brings tools of its own, which only the runtime knows.
  if (work.tools || typeof work.agent === "object") {
    for (const tool of (work.requires ?? []).filter((name) => !offeredTools(work).includes(name))) {
      yield bad([...at, "requires"], `The agent is not given "${tool}". Add it to tools.`);
    }
  }
  for (const key of ["prompt", "args"] as const) yield* checkReads(pathsIn(work[key]), fields, [...at, key]);
  if (typeof work.agent === "object") yield* checkReads(pathsIn(work.agent.system), fields, [...at, "agent"]);
}

function* checkWrites(node: Node, { input, state }: Spec, at: Path): Iterable<Problem> {
  const { writes = [], appends, set = {} } = node;
  if (node.writes && appends !== undefined) yield bad(at, 'Keep one of "writes" and "appends".');
  if ((node.writes ?? appends) !== undefined && !hasWork(node)) {
    yield bad(at, 'A junction has no result to store. Use "set", or give it an agent or a tool.');
  }
  if (node.map !== undefined && writes.length > 1) yield bad([...at, "writes"], "A map writes one list.");
  if (node.optional && !node.onError)
    yield bad(at, 'An optional node needs "onError" to say where to go on.');
  const targets = { writes, appends: appends === undefined ? [] : [appends], set: Object.keys(set) };
  for (const [key, names] of Object.entries(targets)) {
    for (const name of names.filter((field) => !Object.hasOwn(state, field))) {
      const wrong = Object.hasOwn(input, name)
        ? `The input "${name}" cannot change`
        : `There is no field "${name}"`;
      yield {
        code: "unknown_field",
        path: [...at, key],
        message: `${wrong}. ${choices(Object.keys(state))}`,
      };
    }
  }
  if (appends !== undefined) yield* checkList(appends, state, [...at, "appends"]);
}

function* checkList(name: string, fields: Fields, path: Path): Iterable<Problem> {
  const type = fields[name]?.type;
  if (type !== undefined && type !== "array")
    yield { code: "bad_type", path, message: `"${name}" must be a list.` };
}

function* checkReads(paths: string[], fields: Fields, path: Path): Iterable<Problem> {
  for (const name of new Set(paths.map((read) => read.replace(/\..*/, "")))) {
    if (Object.hasOwn(fields, name)) continue;
    yield {
      code: "unknown_field",
      path,
      message: `There is no field "${name}". ${choices(Object.keys(fields))}`,
    };
  }
}

function* checkBudget(name: string | undefined, { budgets }: Spec, path: Path): Iterable<Problem> {
  if (name === undefined || Object.hasOwn(budgets, name)) return;
  yield {
    code: "unknown_budget",
    path,
    message: `There is no budget "${name}". ${choices(Object.keys(budgets))}`,
  };
}

function* checkGuard(guard: Guard | undefined, spec: Spec, path: Path): Iterable<Problem> {
  for (const read of guard ? readsOf(guard) : []) {
    if ("budget" in read) yield* checkBudget(read.budget, spec, path);
    else yield* checkReads([read.path], { ...spec.input, ...spec.state }, path);
  }
}
