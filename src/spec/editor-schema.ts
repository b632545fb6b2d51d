import { z } from "zod";
import type { JsonSchema } from "./data/fields.js";
import { specSchema } from "./schema.js";

/** The JSON Schema of a workflow file, including the shorthands that the parser accepts. */
export function editorSchema(): JsonSchema {
  const fileSchema = specSchema.extend({ $schema: z.string().optional() }).meta({ title: "An awf workflow" });
  return z.toJSONSchema(fileSchema, {
    io: "input",
    target: "draft-7",
    unrepresentable: "any",
    override({ jsonSchema }) {
      // Hide `endpoint`, which only an agent's own file may set.
      if (jsonSchema.properties?.system) delete jsonSchema.properties.endpoint;
      const { short, description: _, ...long } = jsonSchema as JsonSchema & { short?: JsonSchema };
      if (!short) return;
      for (const key of ["short", ...Object.keys(long)]) delete jsonSchema[key];
      jsonSchema.anyOf = [short.isItem ? (long.items as JsonSchema) : short, long];
    },
  });
}
