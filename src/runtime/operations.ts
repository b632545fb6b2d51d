import { CATALOG_OPERATIONS } from "./operations/catalog.js";
import { JOB_OPERATIONS } from "./operations/jobs.js";
import { MEMORY_OPERATIONS } from "./operations/memory.js";
import { MODEL_OPERATIONS } from "./operations/models.js";
import { PEOPLE_OPERATIONS } from "./operations/people.js";
import { RUN_OPERATIONS } from "./operations/runs.js";
import { THREAD_OPERATIONS } from "./operations/threads.js";
import { TOOL_OPERATIONS } from "./operations/tools.js";
import { WATCHING_OPERATIONS } from "./operations/watching.js";

export type { Caller, Operation } from "./operations/operation.js";

/** Every operation, once. The runtime's methods, the commands and the MCP tools are views of this table. */
export const OPERATIONS = {
  ...RUN_OPERATIONS,
  ...PEOPLE_OPERATIONS,
  ...CATALOG_OPERATIONS,
  ...MODEL_OPERATIONS,
  ...TOOL_OPERATIONS,
  ...WATCHING_OPERATIONS,
  ...THREAD_OPERATIONS,
  ...MEMORY_OPERATIONS,
  ...JOB_OPERATIONS,
};

export type Operations = typeof OPERATIONS;
export type OperationName = keyof Operations;
export type OutputOf<Name extends OperationName> = Awaited<ReturnType<Operations[Name]["perform"]>>;
