import type { StoredReply } from "../../models/gateway/stored-reply.js";
import type { ChatMessage, ModelRequest } from "../../models/model.js";
import { BYTES_PER_TOKEN, DENSE_BYTES_PER_TOKEN, maxPromptTokens } from "../../models/model.js";
import { MAX_RESULT_LENGTH } from "../../tools/paging.js";

/** The share of a model's room at which a transcript is shortened. */
const NEARLY_FULL = 0.8;

const SUMMARISE = `Your context is nearly full, so the tool calls and results above will be replaced by your notes.
Write those notes now: what you have found, with exact names, numbers and sources, what you have done, and what is left.`;
const DROPPED = "[This result was dropped to make room.]";

/** A shorter result would say too little to be worth its turn. */
const LEAST_RESULT_LENGTH = 1000;

/** The most characters for the result of each of a reply's calls, so that all fit the window beside the next reply. */
export function resultLength({ window, tokens, limit, toolCalls }: StoredReply): number {
  if (!window || !tokens) return MAX_RESULT_LENGTH;
  const free = window - tokens.inputTokens - tokens.outputTokens - Math.min(limit, window / 4);
  const share = Math.floor((free * DENSE_BYTES_PER_TOKEN) / toolCalls.length);
  return Math.max(LEAST_RESULT_LENGTH, Math.min(MAX_RESULT_LENGTH, share));
}

/** The messages of one tool loop. They are only added to until they near the model's window, so each request starts as the last did. */
export class Transcript {
  /** Each is a reply with the results of its calls, and is kept or dropped whole. */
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
   * Makes room before the next request, if that needs it. The first time, the rounds before the last are summarised.
   * After that, or with no way to summarise, they lose their results. It goes by the last reply alone, so a resume does the same.
   */
  async makeRoom(
    { tokens, room }: StoredReply,
    summarise?: (messages: ChatMessage[]) => Promise<string>,
  ): Promise<void> {
    const [middle, last = []] = [this.#rounds.slice(0, -1), this.#rounds.at(-1)];
    const before = [...this.first.messages, ...this.#notes, ...middle.flat()];
    const bytes = maxPromptTokens({ ...this.first, messages: this.messages });
    const perByte = tokens
      ? tokens.inputTokens / maxPromptTokens({ ...this.first, messages: before })
      : 1 / BYTES_PER_TOKEN;
    if (middle.length === 0 || bytes * perByte < NEARLY_FULL * room) return;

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
      const emptied = (message: ChatMessage): ChatMessage =>
        message.role === "tool" ? { ...message, content: DROPPED } : message;
      this.#rounds = [...middle.map((round) => round.map(emptied)), last];
    }
  }
}
