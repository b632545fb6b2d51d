import type { Hop } from "../transition.js";
import { type BatchProgress, describeBatchWait } from "./batch.js";
import type { Remedy } from "./remedy.js";
import type { Usage } from "./result.js";

/** What a run reports while it works. */
export type RunEvent =
  | { type: "start"; run: string; thread: string; workflow: string; provider: string; resumed: boolean }
  /** The run was handed to a worker. From now on, this process sees only its `node` and `outage` events. */
  | { type: "queued"; run: string }
  | ({ type: "warning" } & Warning)
  /** A request is waiting, will be retried, or goes to a fallback. Discard any text that it had streamed. */
  | { type: "delay"; kind: "retry" | "fallback" | "rate_limit"; path: string; message: string }
  /** The run has begun to wait for an endpoint that is down, or goes on again. */
  | ({ type: "outage"; state: "waiting" } & OutageNotice)
  | { type: "outage"; state: "over"; message: string }
  /** The run waits for a provider's batches. It is sent again whenever the provider has been asked. */
  | ({ type: "batch"; message: string } & BatchProgress)
  /** Slow work outside any model call, such as embedding documents, has got this far. */
  | { type: "progress"; message: string; done?: number; total?: number }
  | { type: "token"; path: string; agent: string; text: string }
  | TextEvent
  | { type: "node"; node: string }
  | ({ type: "route" } & Hop)
  | { type: "tool"; path: string; tool: string; ok: boolean }
  | { type: "model"; path: string; agent: string; usage: Usage }
  | { type: "item"; node: string; item: string; ok: boolean; done: number; failed: number; total: number };

/** Words that are meant for the user: a piece of the run's answer, or a whole question that the run waits on. */
export interface TextEvent {
  type: "text";
  kind: "answer" | "question";
  /** The agent that wrote the words, or the workflow's name if none did. */
  agent: string;
  text: string;
  /** If true, discard the answer so far. This text, which may be empty, takes its place. */
  replaces: boolean;
}

export interface Warning {
  message: string;
  remedy?: Remedy;
}

export interface OutageNotice {
  message: string;
  /** The endpoint's address, or the provider's name if it has none. */
  endpoint: string;
  model: string;
  /** When the run stops waiting, in ms since 1970. */
  expiresAt: number;
}

export function outageOver({ model }: Pick<OutageNotice, "model">): RunEvent {
  return { type: "outage", state: "over", message: `The model ${model} answers again.` };
}

export function batchEvent(progress: BatchProgress): RunEvent {
  return { type: "batch", message: describeBatchWait(progress), ...progress };
}

export type Emit = (event: RunEvent) => void;
