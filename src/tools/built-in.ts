import type { Documents } from "../memory/documents.js";
import type { Tool } from "../spec/tool.js";
import type { Facts } from "../store/facts.js";
import { ASK_PERSON } from "./ask-person.js";
import { calculator } from "./calculator.js";
import { draftBrief } from "./draft-brief.js";
import { knowledgeSearch } from "./knowledge.js";
import { memoryTools } from "./memory.js";

/** What the tools of one run, or of one direct call, can reach. */
export interface Reach {
  docs: readonly string[];
  namespace: string;
  vault: readonly string[];
  vaultWrite: boolean;
}

export function builtInTools(documents: Documents, facts: () => Facts, { docs, namespace }: Reach): Tool[] {
  return [
    knowledgeSearch(documents, docs),
    calculator,
    draftBrief,
    ...memoryTools(facts, namespace),
    ASK_PERSON,
  ];
}
