export interface Message {
  role: "user" | "assistant";
  content: string;
}

export interface DatedFact {
  id: number;
  /** The date on which the fact was stored. */
  on: string;
  text: string;
}

/** The conversation history, blocks and facts that an agent is shown. */
export interface Memory {
  /** The thread's recent messages. */
  history: Message[];
  /** The thread's blocks that are not empty, by name. */
  blocks: Record<string, string>;
  /** The namespace's top facts. */
  facts: DatedFact[];
  /** Whether there is anything to look up: facts, or turns older than `history`. */
  mayRecall: boolean;
  recalled?: Recalled;
  /** The calls that needed approval in the thread's other unfinished runs. Unset if there are none. */
  pending?: PendingCall[];
}

export interface PendingCall {
  /** The id of the approval. */
  id: string;
  run: string;
  tool: string;
  args: unknown;
  status: "pending" | "approved" | "denied" | "expired";
}

/** The older turns and the facts that a search found relevant to a run's input. */
export interface Recalled {
  turns: { turn: number; text: string }[];
  facts: DatedFact[];
}

export const NO_MEMORY: Memory = { history: [], blocks: {}, facts: [], mayRecall: false };
