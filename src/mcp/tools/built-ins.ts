import { workflowSignature } from "../../api/arguments.js";
import { BUILT_IN } from "../../graphs/catalog.js";
import type { JsonSchema } from "../../spec/data/fields.js";
import { mapFields } from "../../spec/data/fields.js";
import type { McpTool } from "../tool.js";
import { workflowTool } from "./workflows.js";

const SHORT: Partial<Record<string, string>> = { goal: "What to do", files: "Paths, for every agent" };

export function builtInTool(name: keyof typeof BUILT_IN): McpTool {
  const entry = BUILT_IN[name];
  const { description, fields, required } = workflowSignature(entry);
  return workflowTool(name, {
    description: `${description} Choose it for ${entry.when}.`,
    fields: mapFields(fields, terse),
    required,
  });
}

/** Many of the tools take agents, and the list has no room to explain their keys, or to show the rare ones, each time. */
function terse({ description, ...type }: JsonSchema, name: string): JsonSchema {
  const isSpared = (key: string, value: unknown): boolean =>
    key === "description" ? typeof value === "string" : key === "effort" || key === "vars";
  const bare = JSON.parse(JSON.stringify(type, (key, value) => (isSpared(key, value) ? undefined : value)));
  return { ...bare, description: SHORT[name] ?? description };
}
