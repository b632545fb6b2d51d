import { z } from "zod";
import { AwfError, messageOf } from "./errors.js";
import { isRecord, valueAt } from "./values.js";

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
      const lost = whole && whatIsLost(zodSchema);
      if (lost) throw new Error(lost);
    },
  });
  return json;
}

/** The rule of a zod schema that its JSON Schema would not have. */
function whatIsLost({ _zod: { def } }: z.core.$ZodType): string | undefined {
  const checks = (def.checks ?? []).map(({ _zod }) => _zod.def);
  if (
    checks.some(
      (check) =>
        "pattern" in check &&
        /[ims]/.test((check.pattern as RegExp)?.flags ?? "") &&
        "format" in check &&
        check.format === "regex",
    )
  ) {
    return "a pattern cannot keep its flags";
  }
  const isCode =
    ["pipe", "catch"].includes(def.type) ||
    "coerce" in def ||
    checks.some(({ check }) => /custom|overwrite/.test(check));
  return isCode
    ? "refinements, transforms, coercion and catch are code, which a run cannot store"
    : undefined;
}

/** Turns the zod schemas among a workflow's `input` or `state` into JSON Schemas. */
export function storableFields(declared: unknown, where: "input" | "state"): unknown {
  const shape = isZod(declared) && "shape" in declared ? declared.shape : declared;
  if (!isRecord(shape)) return shape;
  const lost = isZod(declared) && whatIsLost(declared);
  if (lost) throw new AwfError("bad_workflow", `${where} has no JSON Schema: ${lost}.`);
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

const MAX_REFERENCES = 1000;

/** Writes out each `$ref`, so that the type means the same inside a list or a reply. */
export function withoutReferences({ $defs, definitions, $schema: _, ...type }: JsonSchema): JsonSchema {
  let count = 0;
  const expand = (part: unknown, trail: string[]): unknown => {
    if (Array.isArray(part)) return part.map((element) => expand(element, trail));
    if (!isRecord(part)) return part;
    const { $ref, ...rest } = part;
    if (typeof $ref !== "string") {
      return Object.fromEntries(Object.entries(part).map(([key, value]) => [key, expand(value, trail)]));
    }
    if ($ref === "#" || trail.includes($ref)) throw new Error("a type cannot hold itself");
    if (++count > MAX_REFERENCES) throw new Error(`it follows more than ${MAX_REFERENCES} references`);
    const target = valueAt({ $defs, definitions }, $ref.slice(2).replaceAll("/", "."));
    if (!isRecord(target)) throw new Error(`${$ref} is not among its $defs`);
    return expand({ ...target, ...rest }, [...trail, $ref]);
  };
  return expand(type, []) as JsonSchema;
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
