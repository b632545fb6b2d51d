/** Providers take one plain object schema for a tool, and refuse the whole request for any other. The tool still checks its input. */
import type { JsonSchema } from "../spec/data/fields.js";
import { addTo, mapValues } from "../spec/objects.js";
import { canonicalJson, isRecord } from "../spec/values.js";
import type { ToolSpec } from "./model.js";

const NOT_AT_TOP = ["anyOf", "oneOf", "allOf", "$ref", "enum", "const", "not"];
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

export function withAcceptedSchema(tool: ToolSpec): ToolSpec {
  const schema = withItems(tool.parameters) as JsonSchema;
  // A schema that needs no change keeps its keys and their order, so that prompt caches and signed reasoning still fit.
  const isPlain = schema.type === "object" && NOT_AT_TOP.every((key) => !(key in schema));
  return { ...tool, parameters: isPlain ? schema : asOneObject(schema) };
}

function asOneObject(schema: JsonSchema): JsonSchema {
  const { properties, required } = shapeOf(schema, schema, new Set());
  const byName = new Map<string, unknown[]>();
  for (const [name, type] of properties) addTo(byName, name, type);
  const merged = mapValues(Object.fromEntries(byName), (types) => {
    const distinct = [...new Map(types.map((type) => [canonicalJson(type), type])).values()];
    return distinct.length === 1 ? distinct[0] : { anyOf: distinct };
  });
  const rest = Object.fromEntries(Object.entries(schema).filter(([key]) => !NOT_AT_TOP.includes(key)));
  const description = [schema.description, choiceNote(schema)].filter(Boolean).join(" ") || undefined;
  return withMovedReferences({ ...rest, type: "object", description, properties: merged, required }, schema);
}

/** Says which properties each alternative needs, which the merged schema cannot. */
function choiceNote(schema: JsonSchema): string | undefined {
  const seen = new Set<unknown>();
  const needs = listOf(schema.anyOf ?? schema.oneOf).map((part) =>
    shapeOf(part, schema, seen).required.join(" and "),
  );
  return new Set(needs).size > 1 && needs.every(Boolean)
    ? `Give ${[...new Set(needs)].join(", or ")}.`
    : undefined;
}

/** A reference into a union at the top would lead nowhere, so that part of the union becomes a definition. */
function withMovedReferences(merged: Record<string, unknown>, original: JsonSchema): JsonSchema {
  const move = (text: string): string =>
    text.replace(/"\$ref":"#\/(anyOf|oneOf|allOf)\/(\d+)/g, '"$$ref":"#/$$defs/$1$2');
  const text = JSON.stringify(merged);
  if (move(text) === text) return merged;
  const parts = NESTED.list.flatMap((key) =>
    listOf(original[key]).map((part, index) => [`${key}${index}`, part]),
  );
  return JSON.parse(
    move(JSON.stringify({ ...merged, $defs: { ...original.$defs, ...Object.fromEntries(parts) } })),
  );
}

/** Each part is read once, however many references lead to it. */
function shapeOf(schema: unknown, root: JsonSchema, seen: Set<unknown>): ObjectShape {
  if (!isRecord(schema) || seen.has(schema)) return { properties: [], required: [] };
  seen.add(schema);
  const shapesOf = (parts: unknown): ObjectShape[] => listOf(parts).map((part) => shapeOf(part, root, seen));
  const all = [shapeOf(targetOf(schema.$ref, root), root, seen), ...shapesOf(schema.allOf)];
  const any = [...shapesOf(schema.anyOf), ...shapesOf(schema.oneOf)];
  const inEvery = (any[0]?.required ?? []).filter((name) =>
    any.every(({ required }) => required.includes(name)),
  );
  return {
    properties: [
      ...Object.entries(isRecord(schema.properties) ? schema.properties : {}),
      ...[...all, ...any].flatMap(({ properties }) => properties),
    ],
    required: [
      ...new Set([
        ...listOf(schema.required).map(String),
        ...all.flatMap(({ required }) => required),
        ...inEvery,
      ]),
    ],
  };
}

function targetOf(reference: unknown, root: JsonSchema): unknown {
  if (typeof reference !== "string" || !reference.startsWith("#/")) return undefined;
  const keys = reference
    .slice(2)
    .split("/")
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  return keys.reduce<unknown>((part, key) => Reflect.get(Object(part), key), root);
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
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
