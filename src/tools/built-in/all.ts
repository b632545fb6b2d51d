import type { Tool } from "../../spec/tool.js";
import { ASK_PERSON } from "./ask-person.js";
import { calculator } from "./calculator.js";
import { draftBrief } from "./draft-brief.js";
import { knowledgeSearch } from "./knowledge.js";
import { memoryTools } from "./memory.js";
import type { ToolStores } from "./stores.js";
import { threadTools } from "./thread.js";

/** The data that the tools of one run, or of one direct call, can access. */
export interface ToolScope {
  docs: readonly string[];
  namespace: string;
  vault: readonly string[];
  vaultWrite: boolean;
}

export function builtInTools(stores: ToolStores, { docs, namespace }: ToolScope): Tool[] {
  const stateful = [...memoryTools(stores, namespace), ...threadTools(stores)];
  return [knowledgeSearch(stores, docs), calculator, draftBrief, ...stateful, ASK_PERSON];
}
