/** Reads the `schema` option, which says what fields a model fills for each item. */
import { z } from "zod";
import {
  type AnyZod,
  allowsNull,
  elementTypeOf,
  type Fields,
  inlineRefs,
  isZod,
  type JsonSchema,
  mapFields,
  objectSchemaOf,
  toJsonSchema,
  validatorOf,
} from "../../spec/data/fields.js";
import { AwfError, choices, messageOf } from "../../spec/errors.js";
import { mapValues } from "../../spec/objects.js";
import { isRecord } from "../../spec/values.js";

const EXAMPLE = '"topic: billing|bug|other, urgent: boolean, due: date?"';
const SCHEMA_FILE = /^[^:\n]*\.(json|ya?ml)$|^[A-Za-z]:[/\\].*\.(json|ya?ml)$/i;
/** A name, a type and a description in brackets, of which the last two are optional. */
const FIELD = /^([^:()]+?)\s*(?::\s*([^()]*?))?\s*(?:\((.*)\))?$/s;

const TYPES: Fields = {
  string: { type: "string" },
  number: { type: "number" },
  integer: { type: "integer" },
  boolean: { type: "boolean" },
  date: { type: "string", format: "date" },
};
const ALIASES: Partial<Record<string, string>> = {
  text: "string",
  int: "integer",
  float: "number",
  bool: "boolean",
};

export const schemaOption = z
  .custom<string | JsonSchema | Record<string, string> | AnyZod>(
    (value) => typeof value === "string" || isRecord(value),
  )
  .meta({ anyOf: [{ type: "string" }, { type: "object" }], format: "schema" })
  .describe(`The fields to fill, such as ${EXAMPLE}, or a JSON Schema or its file`);

export function namesSchemaFile(value: unknown): value is string {
  return typeof value === "string" && SCHEMA_FILE.test(value);
}

export interface RowType {
  /** The type of one row, which is an object. */
  row: JsonSchema;
  /** Whether the schema is a list of such rows. */
  isList: boolean;
  /** The user's zod schema, if it has refinements, which JSON Schema cannot express. */
  refined?: z.ZodType;
}

export function rowTypeOf(schema: z.output<typeof schemaOption>): RowType {
  try {
    let refined: z.ZodType | undefined;
    const onRefinement = (): void => void (refined = schema as z.ZodType);
    const type = inlineRefs(
      isZod(schema) ? toJsonSchema(schema, { whole: true, onRefinement }) : jsonSchemaOf(schema),
    );
    const isList = type.type === "array";
    const row = isList ? elementTypeOf(type) : type;
    if (Object.keys(row.properties ?? {}).length === 0)
      throw new Error(`it must name some fields, such as ${EXAMPLE}`);
    validatorOf(row);
    return { row: { ...row, type: "object", additionalProperties: false }, isList, refined };
  } catch (error) {
    throw new AwfError(
      "bad_input",
      `Bad schema: ${messageOf(error).replace(/\.$/, "")}${messageOf(error).endsWith("?") ? "" : "."}`,
    );
  }
}

/** A part of a long item may say nothing of a field, so there every field can be null. */
export function partTypeOf({ properties = {} }: JsonSchema): JsonSchema {
  return objectSchemaOf(mapFields(properties, orNull));
}

function orNull({ description, ...type }: JsonSchema): JsonSchema {
  return {
    ...(allowsNull(type) ? type : { anyOf: [type, { type: "null" }] }),
    ...(description && { description }),
  };
}

/** Takes the short form, a JSON Schema, or an object with a short form or a JSON Schema for each field. */
function jsonSchemaOf(given: string | object): JsonSchema {
  if (namesSchemaFile(given)) throw new Error(`in code, give what ${given} holds, and not its path`);
  if (typeof given === "string" && /^\s*[{[]/.test(given))
    throw new Error("it starts like JSON, and is not valid JSON");
  if (typeof given === "string") return objectSchemaOf(fieldsIn(given));
  const { properties, items, $ref } = given as JsonSchema;
  if (isRecord(properties) || $ref || ((given as JsonSchema).type === "array" && isRecord(items)))
    return given as JsonSchema;
  return objectSchemaOf(
    mapValues(given, (type: unknown, name) => {
      if (Array.isArray(type) && type.every((one) => typeof one === "number"))
        return { type: "number", enum: type };
      if (Array.isArray(type)) return { type: "string", enum: type.map(String) };
      return isRecord(type) ? type : (Object.values(fieldsIn(`field: ${String(type)}`, name))[0] ?? {});
    }),
  );
}

function fieldsIn(text: string, knownName?: string): Fields {
  const entries = (text.match(/(?:\([^()]*\)|[^,\n])+/g) ?? [])
    .filter((part) => part.trim())
    .map((part): [string, JsonSchema] => {
      const [, name, type = "", description] = FIELD.exec(part.trim()) ?? [];
      if (!name || name.includes("|"))
        throw new Error(`"${part.trim()}" is not a name and a type, as in ${EXAMPLE}`);
      const isOptional = name.endsWith("?") || type.endsWith("?");
      const field = knownName ?? name.replace(/\?$/, "");
      const own = {
        ...typeNamed(type.replace(/\?$/, "").trim(), field),
        ...(description && { description }),
      };
      return [field, isOptional ? orNull(own) : own];
    });
  const [repeated] =
    entries.find(([name], index) => entries.findIndex(([other]) => other === name) < index) ?? [];
  if (repeated !== undefined) throw new Error(`it has the field "${repeated}" twice`);
  if (knownName && entries.length > 1)
    throw new Error(`the choices of "${knownName}" go between bars, as in a|b`);
  return Object.fromEntries(entries);
}

function typeNamed(text: string, field: string): JsonSchema {
  if (text.endsWith("[]")) return { type: "array", items: typeNamed(text.slice(0, -2).trim(), field) };
  if (text.includes("|"))
    return { type: "string", enum: [...new Set(text.split("|").flatMap((one) => one.trim() || []))] };
  const word = text.toLowerCase() || "string";
  const name = Object.hasOwn(ALIASES, word) ? (ALIASES[word] as string) : word;
  if (Object.hasOwn(TYPES, name)) return TYPES[name] as JsonSchema;
  throw new Error(
    `"${text}", for ${field}, is not a type or a list of choices such as a|b. ${choices(Object.keys(TYPES), word)}`,
  );
}
