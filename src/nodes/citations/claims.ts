/** Finds the claims in a reply and in its type. A claim is an object whose type has a text named `source`. */

import { elementTypeOf, type Fields, type JsonSchema, variantsOf } from "../../spec/data/fields.js";
import { mapValues } from "../../spec/objects.js";
import { NO_SOURCE } from "../../spec/run/sources.js";
import { isRecord, type Scope } from "../../spec/values.js";

function claimFields(type: JsonSchema): Fields | undefined {
  const fields = type.properties as Fields | undefined;
  return fields?.source && variantsOf(fields.source).some((one) => one.type === "string" && !one.enum)
    ? fields
    : undefined;
}

/** The schema as a model gets it: a claim must have every key, and its source is one of `ids`, if those are given. */
export function citingSchema(type: JsonSchema, ids: string[] | undefined): JsonSchema {
  const inner = (part: unknown): JsonSchema => citingSchema(part as JsonSchema, ids);
  if (type.anyOf) return { ...type, anyOf: type.anyOf.map(inner) };
  if (type.oneOf) return { ...type, oneOf: type.oneOf.map(inner) };
  if (isRecord(type.items)) return { ...type, items: inner(type.items) };
  if (!type.properties) return type;
  const properties: Fields = mapValues(type.properties, inner);
  if (!claimFields(type)) return { ...type, properties };
  // Code sets `unsupported`, so the model is asked for it only if the reply is invalid without it.
  const { unsupported: _, ...others } = properties;
  const asked = type.required?.includes("unsupported") ? properties : others;
  if (ids) asked.source = { type: "string", enum: [...ids, NO_SOURCE] };
  return { ...type, properties: asked, required: Object.keys(asked) };
}

export interface Visitor {
  claim(claim: Scope, fields: Fields): unknown;
  prose(text: string): string;
}

/** Replaces each claim of a reply, and each text outside the claims. */
export function mapReply(value: unknown, declared: JsonSchema, visitor: Visitor): unknown {
  const variants = variantsOf(declared);
  if (typeof value === "string") return variants.some((one) => one.enum) ? value : visitor.prose(value);
  if (Array.isArray(value)) {
    const type = elementTypeOf(variants.find((one) => one.type === "array") ?? {});
    return value.map((element) => mapReply(element, type, visitor));
  }
  if (!isRecord(value)) return value;
  const fields = "source" in value ? variants.map(claimFields).find(Boolean) : undefined;
  if (fields) return visitor.claim(value, fields);
  const typeOf = (key: string): JsonSchema =>
    (variants.find(({ properties }) => properties?.[key])?.properties?.[key] ?? {}) as JsonSchema;
  return mapValues(value, (part, key) => mapReply(part, typeOf(key), visitor));
}
