import { DocumentIndexes } from "../../memory/documents.js";
import { withTimeout } from "../../spec/async.js";
import type { Fields } from "../../spec/data/fields.js";
import { AwfError } from "../../spec/errors.js";
import { pick } from "../../spec/objects.js";
import { parametersOf, type Tool } from "../../spec/tool.js";
import { asText } from "../../spec/values.js";
import { builtInTools, type ToolScope } from "../../tools/built-in/all.js";
import type { ToolStores } from "../../tools/built-in/stores.js";
import { vaultsOf, vaultTools } from "../../tools/local/vault.js";
import { approvalForm, decisionIn } from "../forms.js";
import { PAGE_FIELD, pagedText } from "../pages.js";
import { type Arguments, type Call, type McpTool, textReply } from "../tool.js";
import { RUN_FIELDS } from "./options.js";

/** The built-in tools that a host's model may call directly, with extra arguments for what a run would have fixed. */
const SERVED: Partial<Record<string, Fields>> = {
  knowledge_search: { ...pick(RUN_FIELDS, ["docs"]), ...PAGE_FIELD },
  calculator: {},
  draft_brief: PAGE_FIELD,
  memory_recall: { ...pick(RUN_FIELDS, ["namespace"]), ...PAGE_FIELD },
  memory_store: pick(RUN_FIELDS, ["namespace"]),
  vault_list: PAGE_FIELD,
  vault_read: PAGE_FIELD,
  vault_search: PAGE_FIELD,
  vault_write: {},
  vault_append: {},
  vault_set_property: {},
};

const EMPTY_SCOPE = { docs: [], namespace: "", vault: [], vaultWrite: false };

// Only the signatures of these instances are used. A call goes to the runtime's instance of the tool.
export const DIRECT_TOOLS = builtInTools({} as ToolStores, EMPTY_SCOPE)
  .filter(({ name }) => SERVED[name])
  .map(directTool);

export function directVaultTools(scope: ToolScope): McpTool[] {
  return vaultTools(vaultsOf(scope, []), new DocumentIndexes("")).map(directTool);
}

function directTool(tool: Tool): McpTool {
  const { name, description, effect } = tool;
  const { properties, required = [] } = parametersOf(tool);
  return {
    name,
    description,
    fields: { ...(properties as Fields), ...SERVED[name] },
    required,
    isDirect: true,
    does: effect === "none" ? "reads" : /^vault_(write|set)/.test(name) ? "changes" : "adds",
    call: async ({ page, ...args }, call) =>
      textReply(pagedText(asText(await callAsking(name, args, call)), page)),
  };
}

/** Calls a tool, and asks the host's user if the call needs approval. */
async function callAsking(tool: string, given: Arguments, { host, signal, dueAt }: Call): Promise<unknown> {
  const { docs, namespace, ...args } = given;
  const api = await host.api({ readsPaths: docs !== undefined });
  const call = (approve: boolean): Promise<unknown> =>
    api.perform("callTool", { tool, args, docs, namespace, approve });
  return call(false).catch(async (error: AwfError) => {
    if (error.code !== "approval") throw error;
    // There is no run to store a late answer, so the form is withdrawn at the call's deadline.
    const response = await withTimeout(dueAt() - performance.now(), signal, (due) =>
      host.showForm(approvalForm({ tool, args: given }), due),
    );
    const decision = decisionIn(response);
    if (!decision) throw error;
    if (decision.approved) return call(true);
    throw new AwfError("denied", `The user denied this call. ${decision.reason ?? ""}`.trim());
  });
}
