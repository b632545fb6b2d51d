import { elementTypeOf, type JsonSchema, mapFields, variantsOf } from "../spec/data/fields.js";
import { AwfError, choices } from "../spec/errors.js";
import { namesTable } from "../spec/tables/typed-rows.js";
import { exceededLimit, isEmpty, isRecord, tryParseJson } from "../spec/values.js";
import type { Signature } from "./arguments.js";

const MAX_DEPTH = 64;

/** Coerces arguments to a tool's types, since models and forms do not always follow a schema. Unknown ones are refused. */
export function readArguments(
  tool: string,
  { fields, required }: Signature,
  given: object,
): Record<string, unknown> {
  if (exceededLimit(given, { depth: MAX_DEPTH }))
    throw new AwfError("bad_input", `The arguments nest more than ${MAX_DEPTH} deep.`);
  const entries = Object.entries(given).flatMap(([name, value]) => {
    const type = Object.hasOwn(fields, name) ? fields[name] : undefined;
    if (type) return !required.includes(name) && isLeftOut(value, type) ? [] : [[name, decoded(value, type)]];
    const advice = choices(Object.keys(fields), name);
    throw new AwfError("bad_input", `${tool} has no argument "${name}". ${advice}`);
  });
  return Object.fromEntries(entries);
}

/** Some models fill in every argument, and send an empty value for those that they mean to omit. */
function isLeftOut(value: unknown, type: JsonSchema): boolean {
  const takesEmptyText = ({ type: kind, minLength, enum: choice }: JsonSchema): boolean =>
    kind === "string" && !minLength && !choice;
  if (value === "") return !variantsOf(type).some(takesEmptyText);
  return value === null || (Array.isArray(value) && value.length === 0 && type.minItems !== undefined);
}

/** Parses a string as JSON where the type expects something other than a string. */
function decoded(value: unknown, type: JsonSchema): unknown {
  // A list of items can have a million parts, and none has a type.
  if (isEmpty(type) || namesTable(type, value)) return value;
  const variants = variantsOf(type);
  const of = (kind: string): JsonSchema | undefined => variants.find((variant) => variant.type === kind);
  if (Array.isArray(value)) return value.map((element) => decoded(element, elementTypeOf(of("array") ?? {})));
  if (isRecord(value)) {
    const types = mapFields(of("object")?.properties ?? {}, (inner) => inner);
    return Object.fromEntries(
      Object.entries(value).map(([key, part]) => [key, decoded(part, types[key] ?? {})]),
    );
  }
  if (typeof value !== "string" || variants.some((variant) => variant.type === undefined)) return value;
  if (of("string") && !of("object")) return value;
  const json = tryParseJson(value);
  if (Array.isArray(json) ? of("array") : isRecord(json))
    return of("array") && isRecord(json) ? decoded([json], type) : decoded(json, type);
  if (of("string")) return value;
  return of("array") && !/^\s*\[\s*["'{]/.test(value) ? decoded([value], type) : (json ?? value);
}
