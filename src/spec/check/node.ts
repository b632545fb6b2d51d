import { elementTypeOf, type JsonSchema, typeAt } from "../data/fields.js";
import { placeholderPaths, renderJson } from "../data/template.js";
import { choices } from "../errors.js";
import { type Guard, leafTestsOf } from "../guards.js";
import { kindsOf } from "../kinds.js";
import type { Node, Spec, Work } from "../schema.js";
import { type Path, resultFields } from "../traverse.js";
import { checkList, checkName, checkReads, checkValue } from "./fields.js";
import { type Problem, problemAt } from "./problem.js";
import { resultMismatch } from "./results.js";
import { badNode } from "./work.js";

type Assignments = Pick<Work, "writes" | "appends" | "set" | "add">;

/** Checks the fields that a node writes, and that its routes name only fields and budgets that exist. */
export function* checkNode(spec: Spec, name: string, node: Node): Iterable<Problem> {
  const at = ["nodes", name];
  const { writes = [], appends } = node;
  if (node.writes && appends !== undefined) yield badNode(at, 'Keep one of "writes" and "appends".');
  if ((node.writes ?? appends) !== undefined && kindsOf(node).length === 0) {
    yield badNode(at, 'A junction has no result to store. Use "set", or give it an agent or a tool.');
  }
  if ((node.map ?? node.parallel) !== undefined) {
    if (writes.length > 1) yield badNode([...at, "writes"], "Its result is one list. Name one field.");
    for (const [field, type] of Object.entries(resultFields(node, spec)))
      yield* checkResults(field, type, at);
    const mismatch = resultMismatch(spec, name, at);
    if (mismatch?.isCertain) yield mismatch.problem;
  }
  if (node.optional && !node.onError)
    yield badNode(at, 'An optional node needs "onError" to say which node comes next.');
  yield* checkWrites(node, spec, at);
  yield* checkBranches(node, spec, at);
  yield* checkGuard(node.when, spec, [...at, "when"]);

  for (const key of ["next", "onError"] as const) {
    for (const [index, route] of (node[key] ?? []).entries()) {
      const path = [...at, key, index];
      yield* checkGuard(route.when, spec, path);
      yield* checkBudget(route.spend, spec, path);
      yield* checkWrites(route, spec, path);
      const reads = placeholderPaths(route.why).concat(route.overrides ?? []);
      yield* checkReads(reads, { ...spec.input, ...spec.state }, path);
    }
  }
}

function* checkResults(field: string, { type = "array", ...list }: JsonSchema, at: Path): Iterable<Problem> {
  if (type === "array" && (elementTypeOf(list).type ?? "object") === "object") return;
  const message = `"${field}" takes a list of { item, ok, value, error }. Give it the type { type: array }.`;
  yield problemAt(at, "bad_type", message);
}

function* checkBranches({ parallel, writes = [] }: Node, spec: Spec, at: Path): Iterable<Problem> {
  if (parallel && Object.keys(parallel).length === 0)
    yield badNode([...at, "parallel"], "Give it some work.");
  const written = new Set(writes);
  for (const [name, branch] of Object.entries(parallel ?? {})) {
    const path = [...at, "parallel", name];
    yield* checkWrites(branch, spec, path);
    for (const field of branch.writes ?? []) {
      if (written.has(field))
        yield badNode([...path, "writes"], `"${field}" is written twice at once. Use another field.`);
      written.add(field);
    }
  }
}

function* checkWrites(work: Assignments, { input, state, refinements }: Spec, at: Path): Iterable<Problem> {
  const { writes = [], appends = [], set = {}, add = {} } = work;
  const targets = { writes, appends: [appends].flat(), set: Object.keys(set), add: Object.keys(add) };
  for (const [key, names] of Object.entries(targets)) {
    for (const name of names) {
      const path = [...at, key];
      if (Object.hasOwn(input, name)) {
        yield problemAt(path, "unknown_field", `The input "${name}" cannot change. Write a field of state.`);
      } else {
        yield* checkName(name, state, path);
      }
      if ((key === "appends" || key === "add") && state[name] && state[name].type !== "array") {
        const message = `"${name}" must be a list. Give it the type string[] or { type: array }.`;
        yield problemAt(path, "bad_type", message);
      }
    }
  }
  for (const [key, templates] of Object.entries({ set, add })) {
    yield* checkReads(placeholderPaths(templates), { ...input, ...state }, [...at, key]);
    for (const [name, template] of Object.entries(templates)) {
      // An overwrite, such as trim, may yet make the value fit.
      if (placeholderPaths(template).length > 0 || refinements?.[name]) continue;
      const type = typeAt(state, key === "add" ? `${name}.0` : name);
      yield* checkValue(renderJson(template, {}), name, type, [...at, key]);
    }
  }
}

function* checkBudget(name: string | undefined, { budgets }: Spec, path: Path): Iterable<Problem> {
  if (name === undefined || Object.hasOwn(budgets, name)) return;
  const advice =
    Object.keys(budgets).length > 0 ? choices(Object.keys(budgets), name) : 'Declare it under "budgets".';
  yield { code: "unknown_budget", path, message: `There is no budget "${name}". ${advice}` };
}

function* checkGuard(guard: Guard | undefined, spec: Spec, path: Path): Iterable<Problem> {
  const fields = { ...spec.input, ...spec.state };
  for (const test of guard ? leafTestsOf(guard) : []) {
    if ("left" in test) {
      yield* checkBudget(test.left, spec, path);
    } else if ("same" in test) {
      yield* checkReads([...test.same], fields, path);
    } else {
      const { field, is = null, in: among = [] } = test;
      yield* checkReads(typeof among === "string" ? [field, among] : [field], fields, path);
      if (typeof among === "string") yield* checkList(among, fields, path);
      for (const value of typeof among === "string" ? [is] : [is, ...among]) {
        yield* checkValue(value, field, typeAt(fields, field), path);
      }
    }
  }
}
