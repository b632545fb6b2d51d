import { BUILT_IN } from "../../graphs/catalog.js";
import type { McpTool } from "../tool.js";
import { builtInTool } from "./built-ins.js";
import { DIRECT_TOOLS } from "./direct.js";
import { RUN_TOOLS } from "./runs.js";
import { TOOLSET_TOOLS } from "./toolsets.js";
import { GENERAL_TOOLS } from "./workflows.js";

const WORKFLOWS = Object.keys(BUILT_IN) as (keyof typeof BUILT_IN)[];
const OTHERS = [...RUN_TOOLS, ...GENERAL_TOOLS, ...DIRECT_TOOLS, ...TOOLSET_TOOLS];

/** The tools that do not depend on the user's files. */
export function fixedTools(): McpTool[] {
  return [...WORKFLOWS.map(builtInTool), ...OTHERS];
}

export function fixedTool({ name, workflow }: Pick<McpTool, "name" | "workflow">): McpTool {
  return OTHERS.find((tool) => tool.name === name) ?? builtInTool(workflow as (typeof WORKFLOWS)[number]);
}
