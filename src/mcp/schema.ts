/** Hosts take only a plain part of JSON Schema. */

import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import type { Signature } from "../api/arguments.js";
import { elementTypeOf, type JsonSchema, mapFields, variantsOf } from "../spec/data/fields.js";
import { clip } from "../spec/values.js";

const MAX_DESCRIPTION = 500;
/** A higher limit only keeps out nonsense, and is not worth a model's attention. */
const MAX_SHOWN_LIMIT = 100;

export function inputSchemaOf({ fields, required }: Signature): Tool["inputSchema"] {
  return { type: "object", properties: mapFields(fields, plain), ...(required.length > 0 && { required }) };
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
      ...(type === "array" && { items: plain(elementTypeOf(rest)) }),
      ...(Object.keys(properties).length > 0 && { properties: mapFields(properties, plain), required }),
    }),
  );
  return {
    ...(variants.length > 1 ? { anyOf: variants } : variants[0]),
    description: given.description && clip(given.description, MAX_DESCRIPTION),
    default: given.default === "" ? undefined : (given.default ?? undefined),
  };
}
