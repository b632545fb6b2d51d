import { CATALOG_OPERATIONS } from "./catalog.js";
import { WATCHING_OPERATIONS } from "./inspection.js";
import { JOB_OPERATIONS } from "./jobs.js";
import { MEMORY_OPERATIONS } from "./memory.js";
import { MODEL_OPERATIONS } from "./models.js";
import { PEOPLE_OPERATIONS } from "./people.js";
import { RUN_OPERATIONS } from "./runs.js";
import { THREAD_OPERATIONS } from "./threads.js";
import { TOOL_OPERATIONS } from "./tools.js";

export type { Caller, Operation } from "./operation.js";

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
