/** How logs and traces learn of the work that a run really does. What its journal answers is not told again. */

export type Act = { path: string } & (
  | { kind: "node"; node: string }
  | {
      kind: "model";
      agent: string;
      provider: string;
      model: string;
      url?: string;
      outputLimit: number;
      messages: { role: string; content: string }[];
    }
  | { kind: "tool"; tool: string; args: unknown }
  | { kind: "approval"; tool: string; args: unknown; askedAt?: number }
);

export interface ActEnd {
  error?: { code: string; message: string };
  /** A reply's text and calls, or a tool's result. */
  result?: unknown;
  /** Where a node went on to, why a reply ended, or what became of an approval. */
  outcome?: string;
  tokens?: {
    inputTokens: number;
    outputTokens: number;
    cacheReadTokens?: number;
    cacheWriteTokens?: number;
    reasoningTokens?: number;
  };
  usd?: number | null;
}

/** Told what went to a provider and what came back, as it was on the wire. */
export type Tap = (direction: "request" | "reply", body: unknown) => void;

export interface Probed {
  end(ending: ActEnd): void;
  /** Does work as part of this act, so that the work's own spans nest in its. */
  within?<T>(work: () => T): T;
  tap?: Tap;
}

export type Probe = (act: Act) => Probed;
