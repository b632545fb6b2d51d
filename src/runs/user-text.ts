/** Makes a run's `text` events add up to its answer, whatever happened on the way. */

import type { Emit, RunEvent, TextEvent } from "../spec/run/events.js";
import type { Result } from "../spec/run/result.js";
import { extractJsonObject, isRecord } from "../spec/values.js";
import { latestReplies } from "../store/runs/calls.js";
import type { Store } from "../store/store.js";

/** How many of a run's latest replies are searched for the agent that wrote its output. */
const REPLIES_SEARCHED = 50;

/**
 * Stands between a run and one listener. Agents send each attempt at an answer from its start, and this passes on
 * only what the listener does not have yet. When the run stops, `finish` sends whatever is still missing.
 */
export class UserText {
  /** The answer as the listener has it. */
  #shown = "";
  /** The current attempt, for as long as it only repeats the start of what is shown. */
  #repeated: string | undefined;

  constructor(
    private readonly store: Store,
    private readonly emit: Emit = () => {},
  ) {}

  readonly onEvent = (event: RunEvent): void => {
    if (event.type !== "text") return this.emit(event);
    if (event.replaces) this.#repeated = "";
    if (this.#repeated === undefined) {
      this.#shown += event.text;
      return this.emit(event);
    }
    this.#repeated += event.text;
    return this.#shown.startsWith(this.#repeated) ? undefined : this.#show(this.#repeated, event.agent);
  };

  /** Sends the rest of the answer, or withdraws a text that did not become the answer. Then sends open questions. */
  async finish(result: Result): Promise<void> {
    const { status, code, output, waiting } = result;
    if (status === "running") return;
    const hasEnded = status === "done" || status === "partial" || code === "budget";
    // A run that was stopped on the way may have a draft as its output. That counts only if it is shown already.
    const answer = hasEnded || (output === this.#shown && status !== "waiting") ? textOf(output) : "";
    if (answer !== this.#shown) {
      const agent = await this.#agentOf(result, ({ text }) => answer !== "" && hasWritten(text, answer));
      await afterTheRun(() => this.#show(answer, agent));
    }
    for (const request of status === "waiting" ? waiting : []) {
      if (request.kind !== "question") continue;
      const agent = await this.#agentOf(result, ({ path }) => stepOf(path) === stepOf(request.path));
      const event: TextEvent = {
        type: "text",
        kind: "question",
        agent,
        text: request.question,
        replaces: false,
      };
      await afterTheRun(() => this.emit(event));
    }
  }

  #show(answer: string, agent: string): void {
    const replaces = !answer.startsWith(this.#shown);
    const text = replaces ? answer : answer.slice(this.#shown.length);
    [this.#shown, this.#repeated] = [answer, undefined];
    return this.emit({ type: "text", kind: "answer", agent, text, replaces });
  }

  /** The journal knows the agent even if another process ran it. The workflow stands for words that no agent wrote. */
  async #agentOf(
    { run, workflow }: Result,
    isSource: (reply: { path: string; text: string }) => boolean,
  ): Promise<string> {
    const replies = await latestReplies(this.store.db, run, REPLIES_SEARCHED).catch(() => []);
    return replies.find(isSource)?.agent ?? workflow;
  }
}

/** A list or an object is data for a program, and has no text for a person. */
function textOf(output: unknown): string {
  return typeof output === "string" ? output : typeof output === "number" ? String(output) : "";
}

function hasWritten(reply: string, answer: string): boolean {
  const holds = (value: unknown): boolean =>
    isRecord(value) ? Object.values(value).some(holds) : textOf(value) === answer;
  return reply === answer || holds(extractJsonObject(reply));
}

/** An agent's requests and its tool calls are directly below its step. */
function stepOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/") + 1);
}

/** A listener that throws stops its run. This run has stopped already, and its caller must still get the result. */
async function afterTheRun(send: () => unknown): Promise<void> {
  try {
    await send();
  } catch {}
}
