import type { ToolRunnableConfig } from "@langchain/core/tools";
import type { SearchContext } from "../memory/retrieve.js";
import type { ToolContext } from "../spec/tool.js";

/** Call context that only awf's built-in tools and its wrapper of LangChain's receive. */
export interface CallOrigin {
  /** Unset outside a run. */
  run?: { id: string; thread: string };
  /** Unset if a search may not use the embedding and reranking models. */
  searchContext?: SearchContext;
  /** Set if a code node's own graph makes the call. */
  callerConfig?: ToolRunnableConfig;
}

export const ORIGIN = Symbol("origin");

export function originOf(context: ToolContext): CallOrigin {
  return Reflect.get(context, ORIGIN) ?? {};
}

/** The tools that use the search models, and how many of an agent's calls per step may use them. */
export const MODEL_SEARCHES = { tools: ["knowledge_search", "vault_search", "memory_recall"], perStep: 4 };
