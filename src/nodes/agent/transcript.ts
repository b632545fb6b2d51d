import type { StoredReply } from "../../models/gateway/stored-reply.js";
import type { ChatMessage, ModelRequest } from "../../models/model.js";
import { BYTES_PER_TOKEN, DENSE_BYTES_PER_TOKEN, maxPromptTokens } from "../../models/model.js";
import { MAX_RESULT_LENGTH } from "../../tools/paging.js";

/** A transcript is shortened once it fills this fraction of the tokens available to the prompt. */
const NEARLY_FULL = 0.8;

const SUMMARISE = `Your context is nearly full, so the tool calls and results above will be replaced by your notes.
Write those notes now: what you have found, with exact names, numbers and sources, what you have done, and what is left.`;
const DROPPED = "[This result was dropped to make room.]";

type Summariser = (messages: ChatMessage[]) => Promise<string>;

/** A shorter result would say too little to be worth its turn. */
const MIN_RESULT_LENGTH = 1000;

/** The length limit of each tool result, so that all of them and the next reply fit the context window. */
export function maxResultLength({ window, tokens, limit, toolCalls }: StoredReply): number {
  if (!window || !tokens) return MAX_RESULT_LENGTH;
  const free = window - tokens.inputTokens - tokens.outputTokens - Math.min(limit, window / 4);
  const share = Math.floor((free * DENSE_BYTES_PER_TOKEN) / toolCalls.length);
  return Math.max(MIN_RESULT_LENGTH, Math.min(MAX_RESULT_LENGTH, share));
}

/** A tool loop's messages. They are append-only until the window is nearly full, to keep a stable prefix. */
export class Transcript {
  /** A round is a reply and the results of its tool calls. It is kept or dropped as a whole. */
  #rounds: ChatMessage[][] = [];
  #notes: ChatMessage[] = [];
  #hasAskedForNotes = false;

  constructor(private readonly first: ModelRequest) {}

  get messages(): ChatMessage[] {
    return [...this.first.messages, ...this.#notes, ...this.#rounds.flat()];
  }

  add(...round: ChatMessage[]): void {
    this.#rounds.push(round);
  }

  /**
   * Shortens the transcript if it is nearly full. The first time, it summarises all rounds but the last. After
   * that, or without `summarise`, it drops their tool results. It uses only the token counts of the last
   * reply, so a resumed run makes the same decision.
   */
  async makeRoom({ tokens, room }: StoredReply, summarise?: Summariser): Promise<void> {
    const [middle, last = []] = [this.#rounds.slice(0, -1), this.#rounds.at(-1)];
    const before = [...this.first.messages, ...this.#notes, ...middle.flat()];
    const bytesOf = (messages: ChatMessage[]): number => maxPromptTokens({ ...this.first, messages });
    const tokensPerByte = tokens ? tokens.inputTokens / bytesOf(before) : 1 / BYTES_PER_TOKEN;
    if (middle.length === 0 || bytesOf(this.messages) * tokensPerByte < NEARLY_FULL * room) return;

    const notes = this.#hasAskedForNotes
      ? ""
      : await summarise?.([...before, { role: "user", content: SUMMARISE }]);
    this.#hasAskedForNotes = true;
    if (notes) {
      this.#notes = [
        { role: "assistant", content: `My notes on the work so far:\n${notes}` },
        { role: "user", content: "Go on." },
      ];
      this.#rounds = [last];
    } else {
      const emptied = (message: ChatMessage): ChatMessage => {
        if (message.role === "user" && message.images) return { role: "user", content: DROPPED };
        return message.role === "tool" ? { ...message, content: DROPPED } : message;
      };
      this.#rounds = [...middle.map((round) => round.map(emptied)), last];
    }
  }
}
