import type { Seeker } from "../memory/retrieve.js";
import type { ToolContext } from "../spec/tool.js";

/** What awf's own tools know of a call, and a user's do not. */
export interface Origin {
  /** Unset outside a run. */
  run?: { id: string; thread: string };
  /** Unset where a search may not ask models. */
  seeker?: Seeker;
}

export const ORIGIN = Symbol("origin");

export function originOf(context: ToolContext): Origin {
  return Reflect.get(context, ORIGIN) ?? {};
}

/** The tools that ask the embedding and reranking models, and how many of an agent's calls in one step may. */
export const SEARCHES = { tools: ["knowledge_search", "memory_recall"], aStep: 4 };
