import { DocumentIndexes } from "../../memory/documents.js";
import type { Fields } from "../../spec/data/fields.js";
import { AwfError } from "../../spec/errors.js";
import { pick } from "../../spec/objects.js";
import { parametersOf, type Tool } from "../../spec/tool.js";
import { asText } from "../../spec/values.js";
import { builtInTools, type ToolScope } from "../../tools/built-in/all.js";
import type { ToolStores } from "../../tools/built-in/stores.js";
import { vaultsOf, vaultTools } from "../../tools/local/vault.js";
import { decide } from "../elicit.js";
import { PAGE_FIELD, pagedText } from "../pages.js";
import { type Arguments, type Call, type McpTool, textReply } from "../tool.js";
import { RUN_FIELDS } from "./options.js";

/** The built-in tools that a host's model may call itself, each with what it may choose that inside a run is fixed. */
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

const NO_REACH = { docs: [], namespace: "", vault: [], vaultWrite: false };

// These tools are only read for their signatures. A call goes to the runtime's own.
export const DIRECT_TOOLS = builtInTools({} as ToolStores, NO_REACH)
  .filter(({ name }) => SERVED[name])
  .map(served);

export function directVaultTools(reach: ToolScope): McpTool[] {
  return vaultTools(vaultsOf(reach, []), new DocumentIndexes("")).map(served);
}

function served(tool: Tool): McpTool {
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

/** A call that needs approval is put to the host's user. */
async function callAsking(tool: string, given: Arguments, { host, signal, dueAt }: Call): Promise<unknown> {
  const { docs, namespace, ...args } = given;
  const api = await host.api({ readsPaths: docs !== undefined });
  const call = (approve: boolean): Promise<unknown> =>
    api.perform("callTool", { tool, args, docs, namespace, approve });
  return call(false).catch(async (error: AwfError) => {
    // No run would keep a later answer, so the form goes when the call is due.
    const due = AbortSignal.timeout(Math.max(1, Math.round(dueAt() - performance.now())));
    const decision =
      error.code === "approval" &&
      (await decide(host, { tool, args: given }, AbortSignal.any([signal, due])));
    if (!decision) throw error;
    if (decision.approved) return call(true);
    throw new AwfError("denied", `The user denied this call. ${decision.reason ?? ""}`.trim());
  });
}
