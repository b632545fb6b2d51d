/**
 * Providers limit the requests or tokens that may wait in their queue, and do not say how much room is left.
 * These functions learn that from which batches are taken and which are refused.
 */
import type { RoundState } from "../../store/runs/run.js";

const MAX_WAIT_MS = 600_000;
const GIVE_UP_MS = 86_400_000;

/** Whether this is the code with which OpenAI's form refuses a batch for the sake of its queue. Anthropic answers 429. */
export function isQueueFullCode(code: unknown): boolean {
  return code === "token_limit_exceeded" || code === "request_limit_exceeded";
}

interface Refusal {
  message: string;
  /** The size of the batch, if a smaller one might have been taken. */
  size?: number;
  /** How many of the run's requests the provider has in its queue. */
  queued: number;
}

/** With some of the run's requests in the queue, the next try waits for those. With none, it is half the size. */
export function afterRefusal(
  state: RoundState,
  { message, size, queued }: Refusal,
  retryDelay: number,
): RoundState {
  const now = Date.now();
  const { count = 0, since = now } = state.refusal ?? {};
  if (queued === 0 && now - since > GIVE_UP_MS)
    return {
      ...state,
      isSending: false,
      stop: { code: "endpoint", message: `The provider has not accepted a batch for a day. ${message}` },
    };
  const waitMs =
    size !== undefined && queued > 0 ? MAX_WAIT_MS : Math.min(MAX_WAIT_MS, retryDelay * 1000 * 2 ** count);
  return {
    ...state,
    maxSize: size === undefined ? state.maxSize : queued || Math.ceil(size / 2),
    refusal: { message, count: count + 1, since, retryAt: now + waitMs },
  };
}

/** What is in the queue is known to fit, so the size doubles again for as long as batches are taken. */
export function withQueued(state: RoundState, queued: number): RoundState {
  return state.maxSize !== undefined && queued > state.maxSize ? { ...state, maxSize: queued } : state;
}
