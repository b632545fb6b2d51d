import { workflowSignature } from "../../api/arguments.js";
import { BUILT_IN } from "../../graphs/all.js";
import { type JsonSchema, mapFields } from "../../spec/data/fields.js";
import type { McpTool } from "../tool.js";
import { DIRECT_TOOLS } from "./direct.js";
import { RUN_TOOLS } from "./runs.js";
import { TOOLSET_TOOLS } from "./toolsets.js";
import { GENERAL_TOOLS, workflowTool } from "./workflows.js";

type BuiltInName = keyof typeof BUILT_IN;

const OTHERS = [...RUN_TOOLS, ...GENERAL_TOOLS, ...DIRECT_TOOLS, ...TOOLSET_TOOLS];
const SHORT: Partial<Record<string, string>> = { goal: "What to do", files: "Paths, for every agent" };

/** The tools that do not depend on the user's files. */
export function fixedTools(): McpTool[] {
  return [...(Object.keys(BUILT_IN) as BuiltInName[]).map(builtInTool), ...OTHERS];
}

export function fixedTool({ name, workflow }: Pick<McpTool, "name" | "workflow">): McpTool {
  return OTHERS.find((tool) => tool.name === name) ?? builtInTool(workflow as BuiltInName);
}

function builtInTool(name: BuiltInName): McpTool {
  const entry = BUILT_IN[name];
  const { description, fields, required } = workflowSignature(entry);
  return workflowTool(name, {
    description: `${description} Choose it for ${entry.when}.`,
    fields: mapFields(fields, shorten),
    required,
  });
}

/** Drops nested descriptions and rarely used agent keys. Many tools take agents, and the list has no room for repeats. */
function shorten({ description, ...type }: JsonSchema, name: string): JsonSchema {
  const isDropped = (key: string, value: unknown): boolean =>
    key === "description" ? typeof value === "string" : key === "effort" || key === "vars";
  const bare = JSON.parse(JSON.stringify(type, (key, value) => (isDropped(key, value) ? undefined : value)));
  return { ...bare, description: SHORT[name] ?? description };
}
