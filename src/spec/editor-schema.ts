import { z } from "zod";
import type { JsonSchema } from "./data/fields.js";
import { specSchema, WORK_KEYS } from "./schema.js";

const CODE_KEYS = [...Object.keys(WORK_KEYS.code), "refinement", "refinements"];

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
      // Hide the keys that go with code, which a data file cannot have.
      if (jsonSchema.properties?.code ?? jsonSchema.properties?.refinements)
        for (const key of CODE_KEYS) delete jsonSchema.properties?.[key];
      const { short, description: _, ...long } = jsonSchema as JsonSchema & { short?: JsonSchema };
      if (!short) return;
      for (const key of ["short", ...Object.keys(long)]) delete jsonSchema[key];
      jsonSchema.anyOf = [short.isItem ? (long.items as JsonSchema) : short, long];
    },
  });
}
