import type { z } from "zod";
import { AwfError, choices } from "../spec/errors.js";
import type { Workflow } from "../spec/workflow.js";
import { mapReduce, mapReduceOptions } from "./map-reduce.js";
import { supervisor, supervisorOptions } from "./supervisor.js";

/** A function from options to a workflow, with the schema that gives it flags and MCP arguments. */
export interface Entry {
  options: z.ZodObject;
  build(options: object): Workflow;
}

export const DEFAULT_WORKFLOW = "supervisor";

export const CATALOG: Readonly<Record<string, Entry>> = {
  supervisor: { options: supervisorOptions, build: supervisor },
  "map-reduce": { options: mapReduceOptions, build: mapReduce },
};

export function entryOf(name: string): Entry {
  const entry = Object.hasOwn(CATALOG, name) ? CATALOG[name] : undefined;
  if (!entry)
    throw new AwfError("not_found", `There is no workflow "${name}". ${choices(Object.keys(CATALOG))}`);
  return entry;
}
