import { z } from "zod";
import { contextSchema } from "../settings/run-context.js";
import type { Fields } from "../spec/data/fields.js";
import { inputsOf } from "../spec/data/input.js";
import { mapValues } from "../spec/objects.js";
import { STATUSES } from "../spec/run/result.js";
import type { Spec } from "../spec/schema.js";
import type { declareSchemas } from "./internals.js";

/** What a workflow's graph takes, holds and gives, for LangGraph's clients to show. Nothing is validated with these. */
export function schemasOf(spec: Spec): Parameters<typeof declareSchemas>[1] {
  const input = shapeOf(inputsOf(spec));
  const fields = { ...input, ...shapeOf(spec.state) };
  const list = z.array(z.looseObject({}));
  const output = z.object({
    run: z.string(),
    thread: z.string(),
    workflow: z.string(),
    account: z.string().optional(),
    status: z.enum(STATUSES),
    code: z.string().nullable(),
    reason: z.string().nullable(),
    remedy: z.looseObject({ action: z.string() }).nullable(),
    resumable: z.boolean(),
    output: z.union([...spec.output.map((name) => fields[name] ?? z.unknown()), z.null()]),
    sources: list.optional(),
    table: z.looseObject({}).optional(),
    sample: z.looseObject({}).optional(),
    batch: z.looseObject({}).optional(),
    openBatches: z.array(z.string()).optional(),
    route: list,
    usage: z.record(z.string(), z.number().nullable()),
    provider: z.string(),
    failures: list,
    effects: list,
    warnings: z.array(z.string()),
    waiting: list,
  });
  const { properties } = z.toJSONSchema(contextSchema.extend({ data: z.unknown() }), {
    io: "input",
    unrepresentable: "any",
  });
  const context = z.object(shapeOf(properties as Fields)).partial();
  return { input: z.object(input), state: z.object(fields), output, context };
}

/** Each type is carried as metadata, which zod writes into its JSON Schema as it is. */
function shapeOf(fields: Fields): Record<string, z.ZodType> {
  return mapValues(fields, (type) => z.unknown().meta(type as z.GlobalMeta));
}
