import { hashOf } from "../../files/hash.js";
import type { StoredReply } from "../../models/gateway/stored-reply.js";
import type { ModelRequest } from "../../models/model.js";
import { AwfError } from "../../spec/errors.js";
import { oneLine, plural } from "../../spec/values.js";
import { pathOfCall } from "../../store/runs/journal.js";
import type { ExecutorDeps, Step } from "../step.js";

/** A reply, with an id that is the same whenever the step runs again. */
export type IdentifiedReply = StoredReply & { id: string };

/** Sends a code node's requests through the gateway during one step, and holds them to `maxCalls`. */
export class ModelCalls {
  readonly #counts = new Map<string, number>();
  readonly #name: string;
  /** The paths that count against `maxCalls`: this attempt's requests, and the replies that earlier attempts got. */
  readonly #counted: Set<string>;

  constructor(
    private readonly deps: ExecutorDeps<"code">,
    private readonly step: Step,
    fieldsHash: string,
  ) {
    // A restarted run may bring other fields to this step. That is new work, with a `maxCalls` of its own.
    this.#name = `model~${fieldsHash.slice(0, 4)}`;
    const earlier = deps.services.gateway.deps.journal
      .earlierCalls(step.path)
      .filter(({ path, state }) => state === "ok" && path.startsWith(`${step.path}/${this.#name}~`));
    this.#counted = new Set(earlier.map(({ path }) => path));
  }

  /** A request's path comes from its content, so that a rerun finds its reply in whichever order it asks. */
  async ask(request: ModelRequest): Promise<IdentifiedReply> {
    const { step, deps } = this;
    const { gateway, streamsToObserver = false } = deps.services;
    const knownTools = request.tools.map(({ name }) => name);
    const messages = request.messages.map((message) => ({ ...message, echo: undefined }));
    const path = pathOfCall(
      step.path,
      this.#name,
      [messages, knownTools, request.schema, request.mayCall],
      this.#counts,
    );
    this.#count(path);
    const reply = await gateway.ask(request, {
      path,
      knownTools,
      agent: step.node,
      choice: { model: deps.work.model, effort: deps.work.effort },
      holdBack: step.holdBack,
      streamsToObserver: streamsToObserver && !step.isItem,
    });
    if (reply.cutOff) throw cutOffError(reply, step.node);
    if (!reply.refusal) return { ...reply, id: hashOf(`${gateway.deps.journal.run}/${path}`) };
    const quote = reply.text && ` It said: ${oneLine(reply.text, 200)}`;
    throw new AwfError("bad_reply", `The reply to ${step.node} is not whole: ${reply.refusal}.${quote}`);
  }

  #count(path: string): void {
    const { maxCalls = 0 } = this.deps.work;
    if (this.#counted.has(path) || this.#counted.size < maxCalls) return void this.#counted.add(path);

    const subject = `The code node ${this.step.node}`;
    if (maxCalls === 0)
      throw new AwfError(
        "too_many_calls",
        `${subject} has no model. Give it maxCalls, the maximum number of calls that it may make.`,
      );
    const asked = [...this.#counts.values()].reduce((sum, count) => sum + count, 0);
    const cause =
      asked > maxCalls
        ? ""
        : " It ran before with other prompts, and those replies count too. Keep the time and random values out of its prompts.";
    const message = `${subject} needs more than the ${plural(maxCalls, "model call")} of its maxCalls.${cause}`;
    throw new AwfError("too_many_calls", message);
  }
}

function cutOffError({ limit, lowered }: StoredReply, node: string): AwfError {
  const message = `A reply to ${node} was cut off at ${plural(limit, "token")}`;
  if (!lowered) return new AwfError("cut_off", `${message}, or where the model's context ends.`);
  const code = lowered === "account" ? "account" : "cap";
  return new AwfError(code, `${message}, which is all that was left under the ${code}.`);
}
