/** The hooks through which logs and traces observe a run. Calls replayed from the journal are not reported. */
import type { Tokens } from "./result.js";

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

export interface ActResult {
  error?: { code: string; message: string };
  /** A reply's text and calls, or a tool's result. */
  result?: unknown;
  /** A node's next node, a reply's finish reason, or an approval's status. */
  outcome?: string;
  tokens?: Tokens;
  usd?: number | null;
}

/** Receives the raw bodies of a provider's requests and replies. */
export type Tap = (direction: "request" | "reply", body: unknown) => void;

export interface ActHandle {
  end(ending: ActResult): void;
  /** Runs `work` in this act's trace context, so that the spans it creates are children of this act's span. */
  within?<T>(work: () => T): T;
  tap?: Tap;
}

export type Probe = (act: Act) => ActHandle;
