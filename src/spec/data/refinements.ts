/**
 * zod's refinements and overwrites, such as `.refine()` and `.trim()`, have no JSON Schema. A schema that has any is
 * kept as the workflow's own code, and a value passes through it before it is checked against the stored type.
 */
import { z } from "zod";
import { AwfError, describeIssues, type ErrorCode, messageOf } from "../errors.js";
import { createTimeLimiter, TIME_LIMIT } from "../time-limit.js";
import { isRecord } from "../values.js";
import type { Fields, JsonSchema } from "./fields.js";
import { patternsIn } from "./patterns.js";

/** In a spec's `refinements`, the key for those of the input object as a whole. No field can have this name. */
export const WHOLE_INPUT = "$input";

/** Finds a workflow's own code by name, among the tools of a run. */
export type CodeLookup = (name: string) => object | undefined;

export type Checked = { value: unknown } | { problem: string };
export type Refiner = (value: unknown) => Checked;

interface Refinement {
  name: string;
  /** The part of the schema that applies, if not all of it: a list's element, or an object's own checks. */
  part?: "element" | "checks";
}

/** A symbol keeps the mark out of the JSON that a model or a person is shown. */
const REFINEMENT = Symbol("refinement");
type MarkedType = JsonSchema & { [REFINEMENT]?: Refinement };

/** Marks a type with the code that refines its values, if there is any. */
export function withRefinement(
  type: JsonSchema,
  name: string | undefined,
  part?: Refinement["part"],
): JsonSchema {
  return name === undefined ? type : ({ ...type, [REFINEMENT]: { name, part } } as MarkedType);
}

export function isRefined(type: JsonSchema): boolean {
  return REFINEMENT in type;
}

/** Returns the function that refines a value of a type. It passes on any value of a type with no mark. */
export function refinerOf(type: MarkedType, lookUp: CodeLookup): Refiner {
  const refinement = type[REFINEMENT];
  if (!refinement) return (value) => ({ value });
  // zod matches patterns with JavaScript's own engine, which a value can keep busy for hours.
  const limit = patternsIn(type).length > 0 ? createTimeLimiter() : undefined;
  const tooSlow = (): Checked => ({ problem: `matching its patterns took longer than ${TIME_LIMIT}` });
  let schema: z.ZodType | undefined;
  return (value) => {
    const own = (schema ??= schemaOf(refinement, lookUp));
    return limit ? limit(() => parseWith(own, value), tooSlow) : parseWith(own, value);
  };
}

/** Refines each of an object's keys that is a field. */
export function fieldsRefiner(fields: Fields, lookUp: CodeLookup): Refiner {
  const refiners = Object.entries(fields).flatMap(([name, type]) =>
    isRefined(type) ? [{ name, refine: refinerOf(type, lookUp) }] : [],
  );
  return (given) => {
    if (refiners.length === 0 || !isRecord(given)) return { value: given };
    const value = { ...given };
    const problems: string[] = [];
    for (const { name, refine } of refiners.filter((field) => given[field.name] !== undefined)) {
      const checked = refine(given[name]);
      if ("problem" in checked) problems.push(`${name}: ${checked.problem}`);
      else value[name] = checked.value;
    }
    return problems.length > 0 ? { problem: problems.join("; ") } : { value };
  };
}

/** Refines a step's result, which is the value of its only field, or an object with all of its fields. */
export function resultRefiner(fields: Fields, lookUp: CodeLookup): Refiner {
  const [only = {}, other] = Object.values(fields);
  return other ? fieldsRefiner(fields, lookUp) : refinerOf(only, lookUp);
}

/** Returns the value, or throws an error whose message starts with `what`. */
export function valueOrThrow(checked: Checked, code: ErrorCode, what: string): unknown {
  if ("problem" in checked) throw new AwfError(code, `${what}: ${checked.problem.replace(/\.$/, "")}.`);
  return checked.value;
}

function schemaOf({ name, part }: Refinement, lookUp: CodeLookup): z.ZodType {
  const schema: z.ZodType | undefined = Reflect.get(lookUp(name) ?? {}, "ownCode");
  if (!schema) throw new AwfError("missing", `This process does not have the code ${name}.`);
  if (part === "checks")
    return z.any().check(...((schema._zod.def.checks ?? []) as z.core.$ZodCheck<unknown>[]));
  return part === "element" ? elementOf(schema) : schema;
}

/** Looks through wrappers such as `optional` and `default`. */
function elementOf(list: z.ZodType): z.ZodType {
  const { element, innerType } = list._zod.def as { element?: z.ZodType; innerType?: z.ZodType };
  return element ?? (innerType ? elementOf(innerType) : z.unknown());
}

/** A refinement that throws, as `new URL(text)` does, has refused its value. */
function parseWith(schema: z.ZodType, value: unknown): Checked {
  try {
    const { data, error } = schema.safeParse(value);
    return error ? { problem: describeIssues(error) } : { value: data };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}
