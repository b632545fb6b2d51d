import type { RunnableConfig } from "@langchain/core/runnables";
import type { GraphStream } from "../compiler/client-stream.js";
import type { Emit } from "../spec/run/events.js";
import type { Result } from "../spec/run/result.js";
import type { Decision, Resolution, Waiting } from "../spec/run/waiting.js";

/** How a caller in this process follows a run. */
export interface Observer {
  /** Cancels the run. */
  signal?: AbortSignal;
  /** While the run waits for a batch, `signal` ends only the wait, and the batch goes on. */
  leavesBatch?: boolean;
  /** Called as things happen. */
  onEvent?: Emit;
  /** Streams replies, so that `onEvent` gets their text as it comes. Those of a map's items are left out. */
  tokens?: boolean;
  /** Gives `onEvent` the words that are meant for the user, as `text` events. */
  streamText?: boolean;
  /** Called with the run's id once the run is stored, even if another process works on it. */
  onRun?: (id: string) => void;
  onResult?: (result: Result) => void;
  /** Asks a person who is present, so that the run need not stop to wait. */
  askUser?: AskUser;
  /** Callbacks, tags and the like for LangGraph. */
  config?: RunnableConfig;
  stream?: GraphStream;
}

/**
 * Puts a request to a person, and returns `undefined` to leave it open. `refusal` says why their last answer was
 * not accepted, and `signal` fires if the request is settled elsewhere or the run is cancelled.
 */
export type AskUser = (
  waiting: Waiting,
  context: { refusal?: string; signal: AbortSignal },
) => Promise<Answer | undefined>;

/** A person's answer to one request. */
export type Answer = {
  id: string;
  /** Who gave it. By default, the user of this process. */
  by?: string;
} & (
  | { kind: "question"; value: unknown }
  | { kind: "approval"; value: Decision }
  | { kind: "resolution"; value: Resolution }
);
