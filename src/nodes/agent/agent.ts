import type { ModelCallOptions } from "../../models/gateway/gateway.js";
import type { StoredReply } from "../../models/gateway/stored-reply.js";
import type { ChatMessage, ModelRequest } from "../../models/model.js";
import { AwfError } from "../../spec/errors.js";
import { NO_MEMORY } from "../../spec/run/memory.js";
import { oneLine, plural } from "../../spec/values.js";
import type { Executor, Setup, Step } from "../step.js";
import { briefingFor, TOOL_LOOP } from "./briefing.js";
import { Toolkit } from "./toolkit.js";
import { resultLength, Transcript } from "./transcript.js";

const SWALLOWED = "Nothing of that reply came through. Call a tool by its exact name, or give your answer.";

/** A model and tool loop of at most `maxTurns` replies, and one more to repair a reply that does not fit. */
export function agentExecutor(setup: Setup<"agent">): Executor {
  const { work, fields, services } = setup;
  const { gateway, gate, files } = services;
  const { agent, requires = [] } = work;
  const briefing = briefingFor(work, fields, (name) => gate.describe(name));
  const { shape, form, maxTurns, offered, firstRequest } = briefing;

  return async (step) => {
    const { scope, holdBack } = step;
    const who = agent.name ?? step.node;
    const remembers = work.history ?? !("item" in scope);
    const memory = (remembers && (await services.remember?.(step.path))) || NO_MEMORY;
    const first = firstRequest(scope, { memory, files });
    const transcript = new Transcript(first);
    const toolkit = new Toolkit(setup, briefing, step);

    let turn = 0;
    const send = (
      request: ModelRequest,
      more: Pick<ModelCallOptions, "streamsToObserver" | "keepsCutOff">,
    ): Promise<StoredReply> =>
      gateway.ask(request, {
        agent: who,
        choice: agent,
        knownTools: toolkit.known,
        ...more,
        path: `${step.path}/${++turn}`,
        holdBack,
      });
    const summarise = async (messages: ChatMessage[]): Promise<string> => {
      const notes = await send(
        { ...first, messages, tools: offered, schema: undefined },
        { streamsToObserver: false, keepsCutOff: true },
      );
      return notes.cutOff || notes.refusal ? "" : notes.text;
    };
    const ask = async (mayCall: boolean): Promise<StoredReply> => {
      const request = { ...first, messages: transcript.messages, tools: offered, mayCall };
      const reply = await send(request, {
        streamsToObserver: services.streamsToObserver === true && !step.isItem,
      });
      if (reply.cutOff) throw cutOff(reply, who, shape.schema ? undefined : step);
      if (reply.refusal) {
        const words = reply.text && ` It said: ${oneLine(reply.text, 200)}`;
        throw new AwfError("bad_reply", `The reply of ${who} is not whole: ${reply.refusal}.${words}`);
      }
      return reply;
    };

    // The last turn allows no calls, so that the loop ends in an answer.
    const nextTurn = async (): Promise<StoredReply> => {
      const reply = await ask(turn + 1 < maxTurns);
      if (!reply.isSwallowed || turn >= maxTurns) return reply;
      transcript.add({ role: "assistant", content: "(nothing)" }, { role: "user", content: SWALLOWED });
      return nextTurn();
    };

    let reply = await nextTurn();
    while (reply.toolCalls.length > 0) {
      if (turn >= maxTurns || reply.toolCalls.length > TOOL_LOOP.callsATurn) {
        const limits = `${plural(maxTurns, "turn")} of at most ${TOOL_LOOP.callsATurn} tool calls`;
        throw new AwfError("bad_reply", `The agent ${who} gave no answer within ${limits}.`);
      }
      // The ids are awf's own, so that a request's hash never depends on a provider's.
      const toolCalls = reply.toolCalls.map((call, index) => ({
        ...call,
        id: `call${10_000 + turn * 100 + index}`,
      }));
      const results = await toolkit.callAll(toolCalls, resultLength(reply));
      transcript.add(
        { role: "assistant", content: reply.text, toolCalls, echo: reply.echo },
        ...toolCalls.map(({ id }, index) => ({
          role: "tool" as const,
          id,
          content: results[index] as string,
        })),
      );
      // A summary takes one of the turns, and so adds nothing to the plan.
      await transcript.makeRoom(reply, turn + 1 < maxTurns ? summarise : undefined);
      reply = await nextTurn();
    }

    const unmet = requires.filter((name) => !toolkit.succeeded.has(name));
    if (unmet.length > 0) {
      throw new AwfError(
        "requires",
        `The agent ${who} answered without a successful call of ${unmet.join(", ")}.`,
      );
    }
    let reading = shape.read(reply.text);
    if ("problem" in reading && form) {
      transcript.add(
        { role: "assistant", content: reply.text || "(nothing)" },
        { role: "user", content: `That reply cannot be used: ${reading.problem}. ${form}` },
      );
      reading = shape.read((await ask(false)).text);
    }
    if ("value" in reading) return reading.value;
    throw new AwfError("bad_reply", `The reply of ${who} cannot be used: ${reading.problem}.`);
  };
}

/** The error for a reply that hit its limit. A step that wanted text keeps what came. */
function cutOff({ text, limit, lowered }: StoredReply, who: string, step: Step | undefined): AwfError {
  if (step && text) step.report.partial = text;
  const message = `The reply of ${who} was cut off at ${plural(limit, "token")}`;
  return lowered
    ? new AwfError("cap", `${message}, which is all that the cap left.`)
    : new AwfError("cut_off", `${message}, or where the model's context ends.`);
}
