import { workflowSignature } from "../../api/arguments.js";
import { Workflows } from "../../catalog/workflows.js";
import type { Settings } from "../../settings/settings.js";
import { untilAborted } from "../../spec/async.js";
import { clip } from "../../spec/values.js";
import type { McpTool } from "../tool.js";
import { workflowTool } from "./workflows.js";

const MAX_DESCRIPTION = 1000;
/** A module can wait for something that never comes. */
const LOAD_MS = 10_000;

/** One of the user's workflows as a tool. Nothing for a file that cannot be used, of which `workflow_list` says why. */
export async function ownTool(settings: Settings, name: string): Promise<McpTool | undefined> {
  const signature = await untilAborted(new Workflows(settings).get(name), AbortSignal.timeout(LOAD_MS)).then(
    workflowSignature,
    () => undefined,
  );
  const description = clip(signature?.description || `Runs the user's workflow ${name}.`, MAX_DESCRIPTION);
  return signature && workflowTool(name, { ...signature, description });
}
