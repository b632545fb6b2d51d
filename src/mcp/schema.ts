/** Hosts take only a plain part of JSON Schema, and their models do not always send what it asks for. */
import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import type { Signature } from "../runtime/arguments.js";
import { AwfError, choices } from "../spec/errors.js";
import { elementOf, type Fields, type JsonSchema } from "../spec/fields.js";
import { clip, isRecord, jsonIn, limitPassed } from "../spec/values.js";

const MAX_DEPTH = 64;
const MAX_DESCRIPTION = 500;
/** A higher limit only keeps out nonsense, and is not worth a model's attention. */
const MAX_SHOWN_LIMIT = 100;

export function inputSchemaOf({ fields, required }: Signature): Tool["inputSchema"] {
  return { type: "object", properties: mapFields(fields, plain), ...(required.length > 0 && { required }) };
}

export function mapFields(fields: object, change: (type: JsonSchema, name: string) => JsonSchema): Fields {
  return Object.fromEntries(
    Object.entries(fields).map(([name, type]) => [name, change(isRecord(type) ? type : {}, name)]),
  );
}

/** The types that a value can have, apart from null. */
function variantsOf(type: JsonSchema): JsonSchema[] {
  const kinds = Array.isArray(type.type) ? (type.type as JsonSchema["type"][]) : undefined;
  const variants = type.anyOf ?? type.oneOf ?? kinds?.map((kind) => ({ ...type, type: kind }));
  return variants ? variants.flatMap(variantsOf) : type.type === "null" ? [] : [type];
}

/** Only the keywords that every host takes. The whole type is still checked when the tool is called. */
function plain(given: JsonSchema): JsonSchema {
  const variants = variantsOf(given).map(
    ({
      type,
      enum: choice,
      const: only,
      maximum = Infinity,
      properties = {},
      required,
      ...rest
    }): JsonSchema => ({
      type,
      enum: choice ?? (only === undefined ? undefined : [only]),
      ...(maximum <= MAX_SHOWN_LIMIT && { maximum }),
      ...(type === "array" && { items: plain(elementOf(rest)) }),
      ...(Object.keys(properties).length > 0 && { properties: mapFields(properties, plain), required }),
    }),
  );
  return {
    ...(variants.length > 1 ? { anyOf: variants } : variants[0]),
    description: given.description && clip(given.description, MAX_DESCRIPTION),
    default: given.default === "" ? undefined : (given.default ?? undefined),
  };
}

/** A call's arguments as the tool means them. It refuses one that the tool does not have. */
export function readArguments(
  tool: string,
  { fields, required }: Signature,
  given: object,
): Record<string, unknown> {
  if (limitPassed(given, { depth: MAX_DEPTH }))
    throw new AwfError("bad_input", `The arguments nest more than ${MAX_DEPTH} deep.`);
  const entries = Object.entries(given).flatMap(([name, value]) => {
    const type = Object.hasOwn(fields, name) ? fields[name] : undefined;
    if (!type)
      throw new AwfError(
        "bad_input",
        `${tool} has no argument "${name}". ${choices(Object.keys(fields), name)}`,
      );
    return !required.includes(name) && isLeftOut(value, type) ? [] : [[name, decoded(value, type)]];
  });
  return Object.fromEntries(entries);
}

/** Some models fill every argument, and send an empty one for none. */
function isLeftOut(value: unknown, type: JsonSchema): boolean {
  const takesEmptyText = ({ type: kind, minLength, enum: choice }: JsonSchema): boolean =>
    kind === "string" && !minLength && !choice;
  if (value === "") return !variantsOf(type).some(takesEmptyText);
  return value === null || (Array.isArray(value) && value.length === 0 && type.minItems !== undefined);
}

/** Reads JSON text where the type wants something else than text. */
function decoded(value: unknown, type: JsonSchema): unknown {
  const variants = variantsOf(type);
  const of = (kind: string): JsonSchema | undefined => variants.find((variant) => variant.type === kind);
  if (Array.isArray(value)) return value.map((element) => decoded(element, elementOf(of("array") ?? {})));
  if (isRecord(value)) {
    const types = mapFields(of("object")?.properties ?? {}, (inner) => inner);
    return Object.fromEntries(
      Object.entries(value).map(([key, part]) => [key, decoded(part, types[key] ?? {})]),
    );
  }
  if (typeof value !== "string" || variants.some((variant) => variant.type === undefined)) return value;
  if (of("string") && !of("object")) return value;
  const json = jsonIn(value);
  if (Array.isArray(json) ? of("array") : isRecord(json))
    return of("array") && isRecord(json) ? decoded([json], type) : decoded(json, type);
  if (of("string")) return value;
  return of("array") && !/^\s*\[\s*["'{]/.test(value) ? decoded([value], type) : (json ?? value);
}
