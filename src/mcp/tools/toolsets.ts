import { signatureOf } from "../../api/arguments.js";
import { OPERATIONS, type OperationName } from "../../operations/all.js";
import { PAGE_FIELD, pagedText } from "../pages.js";
import { type McpTool, TOOLSETS, type Toolset, textReply } from "../tool.js";

/** An operation that is served as a tool. The `withheld` arguments are only for the operator. */
type ServedOperation = [operation: OperationName, does: McpTool["does"], ...withheld: string[]];

/** Nothing here lets a caller approve, change a price, or name a file or a port. */
const SERVED: Record<Toolset, Record<string, ServedOperation>> = {
  agents: {
    agent_list: ["agents", "reads"],
    agent_show: ["showAgent", "reads"],
    agent_save: ["saveAgent", "changes", "file", "project"],
    agent_delete: ["deleteAgent", "changes", "project"],
  },
  memory: {
    memory_list: ["memory", "reads"],
    memory_forget: ["forgetMemory", "changes"],
    block_list: ["blocks", "reads"],
    block_set: ["setBlock", "changes", "limit"],
    block_append: ["appendBlock", "adds"],
    block_replace: ["replaceInBlock", "changes"],
    docs_list: ["docs", "reads"],
  },
  threads: {
    thread_list: ["threads", "reads"],
    thread_history: ["history", "reads"],
    thread_set_model: ["setThreadModel", "adds"],
    thread_delete: ["deleteThread", "changes"],
  },
  usage: { usage: ["usage", "reads"] },
  limits: { limits: ["limits", "reads"] },
  prices: { price_list: ["prices", "reads"] },
  models: { model_list: ["models", "reads"] },
  health: { health: ["doctor", "runs", "discover", "ports"] },
};

export const TOOLSET_TOOLS: McpTool[] = TOOLSETS.flatMap((toolset) =>
  Object.entries(SERVED[toolset]).map(([name, served]) => ({ ...operationTool(name, served), toolset })),
);

function operationTool(name: string, [operation, does, ...withheld]: ServedOperation): McpTool {
  const { description, input } = OPERATIONS[operation];
  const { fields, required } = signatureOf(input);
  for (const field of withheld) delete fields[field];
  return {
    name,
    description: `${description}.`,
    fields: { ...fields, ...(does === "reads" && PAGE_FIELD) },
    required,
    does,
    async call({ page, ...args }, { api, dueAt }) {
      const signal = AbortSignal.timeout(Math.max(0, Math.round(dueAt() - performance.now())));
      const text = JSON.stringify(await api.perform(operation, args, { signal }));
      return textReply(does === "reads" ? pagedText(text, page) : text);
    },
  };
}
