import type { Signature } from "../api/arguments.js";
import { elementTypeOf, type JsonSchema, mapFields, variantsOf } from "../spec/data/fields.js";
import { clip, isEmpty } from "../spec/values.js";
import type { InputSchema } from "./protocol.js";

const MAX_DESCRIPTION = 500;
/** A higher maximum only guards against absurd values, and is not worth showing to a model. */
const MAX_SHOWN_LIMIT = 100;

/** Some hosts refuse an empty schema, so a list of anything is shown as one of the usual items. */
const ANY_ITEM: JsonSchema = { anyOf: [{ type: "string" }, { type: "object" }] };

export function inputSchemaOf({ fields, required }: Signature): InputSchema {
  const properties = mapFields(fields, simplify);
  return { type: "object", properties, ...(required.length > 0 && { required }) };
}

/** Keeps only the JSON Schema keywords that every host accepts. A call is still checked against the full type. */
function simplify(given: JsonSchema): JsonSchema {
  const variants = variantsOf(given).map((variant): JsonSchema => {
    const { type, maximum = Infinity, properties = {}, required } = variant;
    return {
      type,
      enum: variant.enum ?? (variant.const === undefined ? undefined : [variant.const]),
      ...(maximum <= MAX_SHOWN_LIMIT && { maximum }),
      ...(type === "array" && {
        items: simplify(isEmpty(elementTypeOf(variant)) ? ANY_ITEM : elementTypeOf(variant)),
      }),
      ...(Object.keys(properties).length > 0 && { properties: mapFields(properties, simplify), required }),
    };
  });
  return {
    ...(variants.length > 1 ? { anyOf: variants } : variants[0]),
    description: given.description && clip(given.description, MAX_DESCRIPTION),
    default: given.default === "" ? undefined : (given.default ?? undefined),
  };
}
