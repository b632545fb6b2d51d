import { z } from "zod";
import { AwfError, messageOf } from "./errors.js";
import { isRecord } from "./values.js";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Field types by name. A field with a `default` is optional, and `default: null` leaves it unset. */
export type Fields = Record<string, JsonSchema>;

export const SHORT_TYPES = {
  string: { type: "string" },
  number: { type: "number" },
  boolean: { type: "boolean" },
  "string[]": { type: "array", items: { type: "string" } },
} as const satisfies Fields;

export function isZod(value: unknown): value is z.ZodType {
  return isRecord(value) && "_zod" in value;
}

/** What a zod schema accepts, as a JSON Schema. With `whole`, a rule that would be lost is an error. */
export function toJsonSchema(schema: z.ZodType, { whole = false } = {}): JsonSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: whole ? "throw" : "any",
    override({ zodSchema }) {
      const { type, checks = [] } = zodSchema._zod.def;
      const isCode = type === "pipe" || checks.some(({ _zod }) => /custom|overwrite/.test(_zod.def.check));
      if (whole && isCode) throw new Error("refinements and transforms are code, which a run cannot store");
    },
  });
  return json;
}

/** Turns the zod schemas among a workflow's `input` or `state` into JSON Schemas. */
export function storableFields(declared: unknown, where: "input" | "state"): unknown {
  const shape = isZod(declared) && "shape" in declared ? declared.shape : declared;
  if (!isRecord(shape)) return shape;
  const entries = Object.entries(shape).map(([name, type]) => {
    if (!isZod(type)) return [name, type];
    try {
      const json = toJsonSchema(type, { whole: true });
      return [name, where === "input" && type._zod.optin ? { default: null, ...json } : json];
    } catch (error) {
      throw new AwfError("bad_workflow", `${where}.${name} has no JSON Schema: ${messageOf(error)}.`);
    }
  });
  return Object.fromEntries(entries);
}

export function validatorOf({ default: _, ...type }: JsonSchema): z.ZodType {
  return z.fromJSONSchema(type);
}

export function isRequired(type: JsonSchema): boolean {
  return !("default" in type);
}

export function elementOf(list: JsonSchema): JsonSchema {
  return isRecord(list.items) ? list.items : {};
}

/** An object with exactly these fields. */
export function objectOf(fields: Fields, required: string[] = Object.keys(fields)): JsonSchema {
  return { type: "object", properties: fields, required, additionalProperties: false };
}
