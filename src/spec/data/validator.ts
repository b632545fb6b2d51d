/** Turns a JSON Schema into a zod schema that no value can keep busy for long. */
import { z } from "zod";
import { createTimeLimiter, TIME_LIMIT } from "../time-limit.js";
import { clip } from "../values.js";
import { compilePatterns } from "./patterns.js";

/** Each part of a value may be tried against every alternative of its type. */
const MAX_UNTIMED_ALTERNATIVES = 200;

export function boundedValidator(type: z.core.JSONSchema.JSONSchema): z.ZodType {
  const validator = z.fromJSONSchema(type);
  const patterns = compilePatterns(type);
  const tests = new Map(
    patterns.flatMap(({ pattern, test }) => (test ? [[new RegExp(pattern).source, test]] : [])),
  );
  let alternatives = 0;
  forEachDefinition(validator, (definition) => {
    if (definition.type === "union") alternatives += definition.options?.length ?? 0;
    if (definition.type === "intersection") alternatives++;
    // zod has no option for another engine. Its expression stays, for messages and for the schema that a model sees.
    const test = definition.format === "regex" && definition.pattern && tests.get(definition.pattern.source);
    if (test) Object.assign(definition.pattern as RegExp, { test });
  });

  const slow = patterns.find(({ obstacle }) => obstacle);
  if (slow) return withTrialRun(validator, `Matching the pattern ${clip(slow.pattern, 200)}`);
  if (alternatives > MAX_UNTIMED_ALTERNATIVES)
    return withTrialRun(validator, "Trying its type's alternatives");
  return validator;
}

type Definition = { type?: string; format?: string; pattern?: RegExp; options?: unknown[] };

/** Visits the definition of a zod schema, and those of the schemas and checks inside it. */
function forEachDefinition(part: unknown, visit: (definition: Definition) => void): void {
  if (typeof part !== "object" || part === null) return;
  const definition =
    part instanceof z.core.$ZodType || part instanceof z.core.$ZodCheck ? part._zod.def : undefined;
  if (definition) visit(definition as Definition);
  for (const inner of Object.values(definition ?? part)) forEachDefinition(inner, visit);
}

/** Refuses a value whose validation does not end within the time limit. */
function withTrialRun(validator: z.ZodType, what: string): z.ZodType {
  const limit = createTimeLimiter();
  return z.preprocess((value, context) => {
    limit<unknown>(
      () => validator.safeParse(value),
      () => context.addIssue(`${what} took longer than ${TIME_LIMIT}`),
    );
    return value;
  }, validator);
}
