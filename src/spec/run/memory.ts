export interface Message {
  role: "user" | "assistant";
  content: string;
}

export interface Known {
  id: number;
  /** The day that it was stored. */
  on: string;
  text: string;
}

/** What an agent is told of the past, apart from what is looked up for its run. */
export interface Memory {
  /** The thread's window. */
  history: Message[];
  /** The thread's blocks that are not empty, by name. */
  blocks: Record<string, string>;
  /** The namespace's top facts. */
  facts: Known[];
  /** Whether there is anything to look up: facts, or turns before the window. */
  mayRecall: boolean;
  recalled?: Recalled;
}

/** What bears on a run's input. */
export interface Recalled {
  turns: { turn: number; text: string }[];
  facts: Known[];
}

export const NO_MEMORY: Memory = { history: [], blocks: {}, facts: [], mayRecall: false };
