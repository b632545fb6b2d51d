/** Checks that the list which a map or a parallel node writes can hold its results. */
import { elementTypeOf, fitsType, type JsonSchema, typeOfResult, variantsOf } from "../data/fields.js";
import type { Node, Spec, Work } from "../schema.js";
import { type Path, resultFields, routesOf } from "../traverse.js";
import { isRecord } from "../values.js";
import { itemTypeOf } from "./fields.js";
import { type Problem, problemAt } from "./problem.js";

const KEYS = ["item", "ok", "value", "error"];

/** `isCertain` is set if no run in which the node has a result can end `done`. Others may have worked so far. */
export function resultMismatch(
  spec: Spec,
  name: string,
  at: Path,
): { problem: Problem; isCertain: boolean } | undefined {
  const node = spec.nodes[name] as Node;
  const [[field, list] = []] = Object.entries(resultFields(node, spec));
  if (!list || !(node.each ?? node.parallel)) return undefined;
  const [element, other] = variantsOf(list).flatMap((one) => variantsOf(elementTypeOf(one)));
  if (!element || other) return undefined;
  const ofSuccess = successMismatch(element, node, spec);
  const why = ofSuccess ?? failureMismatch(element);
  if (!why) return undefined;
  const message = `"${field}" cannot hold the results of ${name}: ${why}. Each is { item, ok, value, error }, as mapResults() declares them.`;
  const isCertain = ofSuccess !== undefined && !node.when && !node.onError && !canEndWithout(spec, name);
  return { problem: problemAt(at, "bad_results", message), isCertain };
}

function successMismatch(element: JsonSchema, node: Node, spec: Spec): string | undefined {
  const { properties = {}, required = [], additionalProperties } = element;
  const extra = required.find((key) => !KEYS.includes(key) && !("default" in propertyOf(element, key)));
  if (extra) return `it requires "${extra}", which a result does not have`;
  const lacking = additionalProperties === false && KEYS.find((key) => !Object.hasOwn(properties, key));
  if (lacking && !element.patternProperties) return `it does not allow "${lacking}"`;
  if (!fitsType(null, propertyOf(element, "error")))
    return '"error" is null on success, so it must be nullable';
  if (!fitsType(true, propertyOf(element, "ok"))) return '"ok" is a boolean';
  const works: Work[] = node.each ? [node.each] : Object.values(node.parallel ?? {});
  const item = node.each ? itemTypeOf(node, spec) : { type: "object" as const };
  const values = works.map((work) => kindMismatch("value", valueTypeOf(work, spec), element));
  return kindMismatch("item", item, element) ?? values.find(Boolean);
}

function failureMismatch(element: JsonSchema): string | undefined {
  if (!fitsType(null, propertyOf(element, "value")))
    return '"value" is null on failure, so it must be nullable';
  if (!fitsType(false, propertyOf(element, "ok"))) return '"ok" is false on failure';
  return kindMismatch("error", { type: "string" }, element);
}

/** The type of one item's or branch's result, as far as the spec tells it. */
function valueTypeOf(work: Work, spec: Spec): JsonSchema {
  const { agent, call } = work;
  const declared = typeOfResult(resultFields(work, spec));
  if (declared) return declared;
  if (typeof call === "object" && call.output.length === 1) return call.state[call.output[0] ?? ""] ?? {};
  // A named agent's file may give it a format.
  return agent?.format ?? (agent?.system === undefined ? {} : { type: "string" });
}

function kindMismatch(key: string, given: JsonSchema, element: JsonSchema): string | undefined {
  const [kinds, wanted] = [kindsIn(given), kindsIn(propertyOf(element, key))];
  if (!kinds || !wanted || kinds.some((kind) => wanted.includes(kind))) return undefined;
  return `"${key}" has the type ${kinds.join(" or ")}, and is declared as ${wanted.join(" or ")}`;
}

/** The JSON types that a schema allows, or undefined if it allows any. */
function kindsIn(type: JsonSchema): string[] | undefined {
  const kinds = variantsOf(type).map((variant) => (variant.type === "integer" ? "number" : variant.type));
  if (fitsType(null, type)) kinds.push("null");
  return kinds.every((kind) => typeof kind === "string") ? kinds : undefined;
}

function propertyOf({ properties = {} }: JsonSchema, key: string): JsonSchema {
  return isRecord(properties[key]) ? properties[key] : {};
}

function canEndWithout({ start, nodes }: Spec, avoided: string): boolean {
  const reached = new Set([start]);
  for (const name of reached) {
    if (name === avoided || !Object.hasOwn(nodes, name)) continue;
    for (const { to } of routesOf(nodes[name] as Node)) reached.add(to);
  }
  return reached.has("done");
}
