import type { ActiveRun } from "../runs/active-run.js";
import type { Result } from "../spec/run/result.js";
import { ACCOUNT_OPERATIONS } from "./accounts.js";
import { PEOPLE_OPERATIONS } from "./answers.js";
import { CATALOG_OPERATIONS } from "./catalog.js";
import { EVALUATION_OPERATIONS } from "./evaluation.js";
import { INSPECTION_OPERATIONS } from "./inspection.js";
import { JOB_OPERATIONS } from "./jobs.js";
import { MEMORY_OPERATIONS } from "./memory.js";
import { MODEL_OPERATIONS } from "./models.js";
import { PRICE_OPERATIONS } from "./prices.js";
import { RUN_OPERATIONS } from "./runs.js";
import { THREAD_OPERATIONS } from "./threads.js";
import { TOOL_OPERATIONS } from "./tools.js";

/** Every operation, declared once. The runtime's methods, the commands and the MCP tools are derived from this table. */
export const OPERATIONS = {
  ...RUN_OPERATIONS,
  ...EVALUATION_OPERATIONS,
  ...PEOPLE_OPERATIONS,
  ...CATALOG_OPERATIONS,
  ...MODEL_OPERATIONS,
  ...PRICE_OPERATIONS,
  ...ACCOUNT_OPERATIONS,
  ...TOOL_OPERATIONS,
  ...INSPECTION_OPERATIONS,
  ...THREAD_OPERATIONS,
  ...MEMORY_OPERATIONS,
  ...JOB_OPERATIONS,
};

export type Operations = typeof OPERATIONS;
export type OperationName = keyof Operations;
type Returned<Name extends OperationName> = ReturnType<Operations[Name]["perform"]>;
export type OutputOf<Name extends OperationName> =
  Returned<Name> extends ActiveRun ? Result : Awaited<Returned<Name>>;
/** The operations that execute a run. */
export type RunOperationName = {
  [Name in OperationName]: Returned<Name> extends ActiveRun ? Name : never;
}[OperationName];
