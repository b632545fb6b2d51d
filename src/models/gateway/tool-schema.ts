/** Providers take one plain object schema for a tool, and refuse the whole request for any other. The tool still checks its input. */
import type { JsonSchema } from "../../spec/data/fields.js";
import { addTo, mapValues } from "../../spec/objects.js";
import { canonicalJson, isRecord, valueAt } from "../../spec/values.js";

const NOT_AT_TOP = ["anyOf", "oneOf", "allOf", "$ref", "enum", "const", "not"];
/** How many unions and references within one another are followed. */
const MAX_DEPTH = 5;

/** The keywords whose values are schemas, lists of schemas, and schemas by name. */
const NESTED = {
  one: ["items", "additionalProperties"],
  list: ["anyOf", "oneOf", "allOf"],
  named: ["properties", "$defs", "definitions"],
};

interface ObjectShape {
  /** Each way in which a property is declared. */
  properties: [name: string, schema: unknown][];
  required: string[];
}

/** A schema that needs no change keeps its keys and their order, so that prompt caches and signed reasoning still fit. */
export function acceptedSchema(given: JsonSchema): JsonSchema {
  const schema = withItems(given) as JsonSchema;
  if (schema.type === "object" && NOT_AT_TOP.every((key) => !(key in schema))) return schema;

  const { properties, required } = shapeOf(schema, schema, 0);
  const byName = new Map<string, unknown[]>();
  for (const [name, type] of properties) addTo(byName, name, type);
  const merged = mapValues(Object.fromEntries(byName), (types) => {
    const distinct = [...new Map(types.map((type) => [canonicalJson(type), type])).values()];
    return distinct.length === 1 ? distinct[0] : { anyOf: distinct };
  });
  const choices = (schema.anyOf ?? schema.oneOf ?? []).map((part) =>
    shapeOf(part, schema, 1).required.join(" and "),
  );
  const note =
    new Set(choices).size > 1 && choices.every(Boolean)
      ? `Give ${[...new Set(choices)].join(", or ")}.`
      : undefined;
  const rest = Object.entries(schema).filter(([key]) => !NOT_AT_TOP.includes(key));
  const description = [schema.description, note].filter(Boolean).join(" ") || undefined;
  return {
    ...Object.fromEntries(rest),
    type: "object",
    description,
    properties: merged,
    required,
  } as JsonSchema;
}

function shapeOf(schema: unknown, root: JsonSchema, depth: number): ObjectShape {
  if (!isRecord(schema) || depth > MAX_DEPTH) return { properties: [], required: [] };
  const shapesOf = (parts: unknown): ObjectShape[] =>
    Array.isArray(parts) ? parts.map((part) => shapeOf(part, root, depth + 1)) : [];
  const target =
    typeof schema.$ref === "string"
      ? [valueAt(root, schema.$ref.replace(/^#\//, "").replaceAll("/", "."))]
      : [];
  const [all, any] = [
    [...shapesOf(target), ...shapesOf(schema.allOf)],
    [...shapesOf(schema.anyOf), ...shapesOf(schema.oneOf)],
  ];
  const inEvery = (any[0]?.required ?? []).filter((name) =>
    any.every(({ required }) => required.includes(name)),
  );
  const own = Array.isArray(schema.required) ? schema.required.map(String) : [];
  return {
    properties: [
      ...Object.entries(isRecord(schema.properties) ? schema.properties : {}),
      ...[...all, ...any].flatMap(({ properties }) => properties),
    ],
    required: [...new Set([...own, ...all.flatMap(({ required }) => required), ...inEvery])],
  };
}

/** OpenAI refuses an array that does not say what its items are. */
function withItems(schema: unknown): unknown {
  if (!isRecord(schema)) return schema;
  const copy = mapValues(schema, (value, key) => {
    if (NESTED.one.includes(key)) return withItems(value);
    if (NESTED.list.includes(key) && Array.isArray(value)) return value.map(withItems);
    return NESTED.named.includes(key) && isRecord(value) ? mapValues(value, withItems) : value;
  });
  return [schema.type].flat().includes("array") && schema.items === undefined ? { ...copy, items: {} } : copy;
}
