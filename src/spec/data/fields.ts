import { z } from "zod";
import { AwfError, messageOf } from "../errors.js";
import { mapValues } from "../objects.js";
import { isRecord, valueAt } from "../values.js";
import { boundedValidator } from "./validator.js";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Field types by name. A field with a `default` is optional, and `default: null` leaves it unset. */
export type Fields = Record<string, JsonSchema>;

export const SHORT_TYPES = {
  string: { type: "string" },
  number: { type: "number" },
  boolean: { type: "boolean" },
  "string[]": { type: "array", items: { type: "string" } },
} as const satisfies Fields;

/** A schema from the user's copy of zod, whose types are not assignable to those of awf's copy. */
export interface AnyZod<Output = unknown> {
  _zod: { output: Output };
}

/** Throws for zod before 4.3, whose schemas lose types or descriptions when converted to JSON Schema. */
export function isZod(value: unknown): value is z.ZodType {
  if (!isRecord(value) || typeof value.safeParse !== "function") return false;
  const { major = 3, minor = 0 } = (value as Partial<z.ZodType>)._zod?.version ?? {};
  if (major * 100 + minor >= 403) return true;
  const message = `This schema comes from zod ${major === 3 ? 3 : `${major}.${minor}`}, and awf takes 4.3 or later. Run: npm install zod@4`;
  throw new AwfError("bad_workflow", message);
}

/** Converts a zod schema's input type. With `whole`, throws for a rule that JSON Schema cannot express. */
export function toJsonSchema(
  schema: z.ZodType,
  { whole = false, onRefinement }: { whole?: boolean; onRefinement?: () => void } = {},
): JsonSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: whole ? "throw" : "any",
    override({ zodSchema }) {
      const lost = whole && unsupportedRule(zodSchema, onRefinement);
      if (lost) throw new Error(lost);
    },
  });
  return json;
}

type ZodCheck = { check: string; format?: string; pattern?: RegExp; fn?: object };

/** Explains which rule of a zod schema would be lost, if one would. With `onRefinement`, refinements are kept. */
function unsupportedRule({ _zod: { def } }: z.core.$ZodType, onRefinement?: () => void): string | undefined {
  const checks: ZodCheck[] = (def.checks ?? []).map(({ _zod }) => _zod.def);
  const hasFlags = checks.some(
    ({ format, pattern }) => format === "regex" && /[ims]/.test(pattern?.flags ?? ""),
  );
  if (hasFlags) return "a pattern cannot keep its flags";
  if (["pipe", "catch"].includes(def.type) || "coerce" in def)
    return "transforms, coercion and catch are code that changes a value's type, which a run cannot store";
  if (!checks.some(({ check }) => /custom|overwrite/.test(check))) return undefined;
  if (!onRefinement) return "refinements are code, which only input, a field of state and returns can have";
  if (checks.some(({ fn }) => fn?.constructor.name === "AsyncFunction"))
    return "a refinement cannot be async";
  onRefinement();
  return undefined;
}

/** Takes a schema that has refinements. `field` is unset for those of the object that holds the fields. */
type KeepRefined = (schema: z.ZodType, field?: string) => void;

/** Turns the zod schemas among a workflow's `input` or `state` into JSON Schemas. */
export function storableFields(declared: unknown, where: string, keep?: KeepRefined): unknown {
  const shape = isZod(declared) && "shape" in declared ? declared.shape : declared;
  if (!isRecord(shape)) return shape;
  // The state is written a field at a time, so only the input can be refined as a whole.
  const keepWhole = where === "input" && keep ? () => keep(declared as z.ZodType) : undefined;
  const lost = isZod(declared) && unsupportedRule(declared, keepWhole);
  if (lost)
    throw new AwfError(
      "bad_workflow",
      `${where} cannot be stored with a run, since it has no JSON Schema: ${lost}.`,
    );
  return mapValues(shape, (type, name) => {
    if (!isZod(type)) return type;
    try {
      const json = toJsonSchema(type, { whole: true, onRefinement: keep && (() => keep(type, name)) });
      return where === "input" && type._zod.optin ? { default: null, ...json } : json;
    } catch (error) {
      throw new AwfError("bad_workflow", `${where}.${name} has no JSON Schema: ${messageOf(error)}.`);
    }
  });
}

const MAX_REFERENCES = 1000;

/** Inlines each `$ref`, so that the type stays valid when it is nested in a list's or a reply's schema. */
export function inlineRefs({ $defs, definitions, $schema: _, ...type }: JsonSchema): JsonSchema {
  let count = 0;
  const expand = (part: unknown, ancestors: string[]): unknown => {
    if (Array.isArray(part)) return part.map((element) => expand(element, ancestors));
    if (!isRecord(part)) return part;
    const { $ref, ...rest } = part;
    if (typeof $ref !== "string") return mapValues(part, (value) => expand(value, ancestors));
    if ($ref === "#" || ancestors.includes($ref)) throw new Error("a type cannot hold itself");
    if (++count > MAX_REFERENCES) throw new Error(`it follows more than ${MAX_REFERENCES} references`);
    const target = valueAt({ $defs, definitions }, $ref.slice(2).replaceAll("/", "."));
    if (!isRecord(target)) throw new Error(`${$ref} is not among its $defs`);
    return expand({ ...target, ...rest }, [...ancestors, $ref]);
  };
  return expand(type, []) as JsonSchema;
}

export function validatorOf({ default: _, ...type }: JsonSchema): z.ZodType {
  return boundedValidator(type);
}

/** Whether a value fits a type. Returns true for an invalid type, which is reported separately. */
export function fitsType(value: unknown, type: JsonSchema): boolean {
  try {
    return validatorOf(type).safeParse(value).success;
  } catch {
    return true;
  }
}

/** The type at a dotted path: `{}` if the type is not declared, and undefined if the path cannot exist. */
export function typeAt(fields: Fields, path: string): JsonSchema | undefined {
  return path.split(".").reduce<JsonSchema | undefined>((type, key) => {
    if (!type || isLoadedInput(type)) return type && {};
    if (type.type === "array")
      return key === "length" ? { type: "integer" } : /^\d+$/.test(key) ? elementTypeOf(type) : undefined;
    const { properties = {}, additionalProperties } = type;
    if (Object.hasOwn(properties, key)) return isRecord(properties[key]) ? properties[key] : {};
    const isClosed = type.type === "object" ? additionalProperties === false : typeof type.type === "string";
    return isClosed ? undefined : {};
  }, objectSchemaOf(fields));
}

/** Whether an input names files or items to load. Nodes see the loaded content, not the names. */
export function isLoadedInput({ format }: JsonSchema): boolean {
  return format === "items" || format === "files";
}

/** Corrects the letter case of enum values, which is not worth asking the model to repair its reply. */
export function withDeclaredCase(value: unknown, type: JsonSchema): unknown {
  if (typeof value === "string") {
    const declared = [type, ...(type.anyOf ?? [])].flatMap((variant) => variant.enum ?? []);
    const fold = (choice: unknown): string => String(choice).trim().toLowerCase();
    if (declared.includes(value)) return value;
    return declared.find((choice) => fold(choice) === fold(value)) ?? value;
  }
  if (Array.isArray(value)) return value.map((element) => withDeclaredCase(element, elementTypeOf(type)));
  if (!isRecord(value)) return value;
  const typeOf = (key: string): JsonSchema => (isRecord(type.properties?.[key]) ? type.properties[key] : {});
  return mapValues(value, (part, key) => withDeclaredCase(part, typeOf(key)));
}

/** The type of a result: the type of its only field, or an object with all of its fields. */
export function typeOfResult(fields: Fields): JsonSchema | undefined {
  const types = Object.values(fields);
  return types.length > 1 ? { ...objectSchemaOf(fields), additionalProperties: true } : types[0];
}

/** Whether a type is absent or any string. A constraint must be sent to the model, and can force a repair. */
export function isFreeText(schema: JsonSchema): boolean {
  const { type = "string", description: _a, title: _b, default: _c, ...rules } = schema;
  return type === "string" && Object.keys(rules).length === 0;
}

export function isRequired(type: JsonSchema): boolean {
  return !("default" in type);
}

export function elementTypeOf(list: JsonSchema): JsonSchema {
  return isRecord(list.items) ? list.items : {};
}

export function objectSchemaOf(fields: Fields, required: string[] = Object.keys(fields)): JsonSchema {
  return { type: "object", properties: fields, required, additionalProperties: false };
}

/** The members of a union type, without null. */
export function variantsOf(type: JsonSchema): JsonSchema[] {
  const kinds = Array.isArray(type.type) ? (type.type as JsonSchema["type"][]) : undefined;
  const variants = type.anyOf ?? type.oneOf ?? kinds?.map((kind) => ({ ...type, type: kind }));
  return variants ? variants.flatMap(variantsOf) : type.type === "null" ? [] : [type];
}

export function allowsNull(type: JsonSchema): boolean {
  return [type.type].flat().includes("null") || (type.anyOf ?? type.oneOf ?? []).some(allowsNull);
}

export function mapFields(fields: object, change: (type: JsonSchema, name: string) => JsonSchema): Fields {
  return mapValues(fields, (type, name) => change(isRecord(type) ? type : {}, name));
}
