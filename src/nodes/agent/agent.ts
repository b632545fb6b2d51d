import type { ModelCallOptions } from "../../models/gateway/gateway.js";
import type { StoredReply } from "../../models/gateway/stored-reply.js";
import type { ChatMessage, ModelRequest } from "../../models/model.js";
import { typeOfResult } from "../../spec/data/fields.js";
import type { Checked } from "../../spec/data/refinements.js";
import { pathsCutBy } from "../../spec/data/template.js";
import { AwfError, asAwfError, errorScopeOf } from "../../spec/errors.js";
import { NO_MEMORY } from "../../spec/run/memory.js";
import { asText, oneLine, plural } from "../../spec/values.js";
import { Citations } from "../citations/citations.js";
import { idsOf, repairPrompt } from "../citations/prompt.js";
import type { Executor, ExecutorDeps } from "../step.js";
import { liveText } from "./live-text.js";
import { prepareAgent, TOOL_LOOP } from "./prepare.js";
import { Toolkit } from "./toolkit.js";
import { maxResultLength, Transcript } from "./transcript.js";

const RETRY_PROMPT =
  "Nothing of that reply came through. Call a tool by its exact name, or give your answer.";

/** Runs an agent's tool loop for at most `maxTurns` replies, plus one to repair an invalid answer. */
export function agentExecutor(deps: ExecutorDeps<"agent">): Executor {
  const { work, fields, services } = deps;
  const { gateway, gate } = services;
  const { agent, requires = [], cites } = work;
  const prepared = prepareAgent(work, fields, (name) => gate.describe(name));
  const { shape, formatPrompt, maxTurns, offered, firstRequest, schemaFor } = prepared;
  const inputNames = deps.inputs.filter((name) => name !== "files");

  return async (step) => {
    const { scope, holdBack, files = services.files } = step;
    const agentName = agent.name ?? step.node;
    const usesMemory = work.history ?? !("item" in scope);
    const memory = (usesMemory && (await services.loadMemory?.(step.path))) || NO_MEMORY;
    const given = (): string => inputNames.map((name) => asText(scope[name])).join("\n");
    const citations = cites ? new Citations(step, typeOfResult(fields) ?? {}, files, given()) : undefined;
    const first = firstRequest(scope, { memory, files }, citations);
    for (const path of pathsCutBy(scope, work.maxBytes))
      await gateway.warn(
        `The step ${step.node} was shown only the first ${plural(work.maxBytes?.[path] ?? 0, "byte")} of ${path}.`,
      );
    const transcript = new Transcript(first);
    const toolkit = new Toolkit(deps, prepared, step);
    const streamsToObserver = services.streamsToObserver === true && !step.isItem;
    const caller = { agent: agentName, choice: agent, holdBack, streamsToObserver };
    // The check may yet take a source out of the text, so that is sent only once it is whole.
    const readLive = citations ? undefined : liveText(services, step, { agent: agentName, shape });

    let turn = 0;
    const send = (request: ModelRequest, options: Partial<ModelCallOptions> = {}): Promise<StoredReply> => {
      const path = `${step.path}/${++turn}`;
      return gateway.ask(request, { path, knownTools: toolkit.known, ...caller, ...options });
    };
    const summarise = async (messages: ChatMessage[]): Promise<string> => {
      const request = { ...first, messages, tools: offered, schema: undefined };
      const notes = await send(request, { streamsToObserver: false, keepsCutOff: true });
      return notes.cutOff || notes.refusal ? "" : notes.text;
    };
    const askModel = async (mayCall: boolean): Promise<StoredReply> => {
      // An answer is refused while a required tool has not been called, so such a turn is not shown.
      const mayAnswer = requires.every((name) => toolkit.succeeded.has(name));
      const listen = readLive && mayAnswer ? () => readLive(mayCall) : undefined;
      const schema = citations ? schemaFor(idsOf(citations.passages)) : first.schema;
      const reply = await send(
        { ...first, schema, messages: transcript.messages, tools: offered, mayCall },
        { listen },
      );
      // Only a text answer is still useful when it is truncated.
      if (reply.cutOff && reply.text && !shape.schema)
        step.progress.partial = citations?.check(reply.text).value ?? reply.text;
      if (reply.cutOff) throw cutOffError(reply, agentName);
      if (!reply.refusal) return reply;
      const quote = reply.text && ` It said: ${oneLine(reply.text, 200)}`;
      throw new AwfError("bad_reply", `The reply of ${agentName} is not whole: ${reply.refusal}.${quote}`);
    };

    // The last turn allows no calls, so that the loop ends in an answer.
    const nextTurn = async (): Promise<StoredReply> => {
      const reply = await askModel(turn + 1 < maxTurns);
      if (!reply.isSwallowed || turn >= maxTurns) return reply;
      transcript.add({ role: "assistant", content: "(nothing)" }, { role: "user", content: RETRY_PROMPT });
      return nextTurn();
    };

    let reply = await nextTurn();
    while (reply.toolCalls.length > 0) {
      if (turn >= maxTurns || reply.toolCalls.length > TOOL_LOOP.maxCallsPerTurn) {
        const limits = `${plural(maxTurns, "turn")} of at most ${TOOL_LOOP.maxCallsPerTurn} tool calls`;
        throw new AwfError("bad_reply", `The agent ${agentName} gave no answer within ${limits}.`);
      }
      // awf generates the ids, so that a request's hash never depends on a provider's ids.
      const firstId = 10_000 + turn * 100;
      const toolCalls = reply.toolCalls.map((call, index) => ({ ...call, id: `call${firstId + index}` }));
      const results = await toolkit.callAll(toolCalls, maxResultLength(reply));
      transcript.add({ role: "assistant", content: reply.text, toolCalls, echo: reply.echo }, ...results);
      // A summary uses up one of the turns, so it stays within the plan's bound.
      await transcript.makeRoom(reply, turn + 1 < maxTurns ? summarise : undefined);
      reply = await nextTurn();
    }

    const unmet = requires.filter((name) => !toolkit.succeeded.has(name));
    if (unmet.length > 0) {
      const message = `The agent ${agentName} answered without a successful call of ${unmet.join(", ")}.`;
      throw new AwfError("requires", message);
    }
    const repair = async (content: string): Promise<Checked> => {
      transcript.add({ role: "assistant", content: reply.text || "(nothing)" }, { role: "user", content });
      return shape.read((await askModel(false)).text);
    };
    const read = shape.read(reply.text);
    const parsed =
      "problem" in read && formatPrompt
        ? await repair(`That reply cannot be used: ${read.problem}. ${formatPrompt}`)
        : read;
    if ("problem" in parsed)
      throw new AwfError("bad_reply", `The reply of ${agentName} cannot be used: ${parsed.problem}.`);
    if (!citations) return parsed.value;

    const checked = citations.check(parsed.value);
    if (cites === "filter") return citations.filter(checked);
    // A step has one repair, whether for its form or for its citations. With no passage to cite, it could not help.
    const canRepair = parsed === read && citations.passages.length > 0;
    if (checked.faults.length === 0 || !canRepair) return citations.accept(checked);
    const repaired = await repair(repairPrompt(checked)).catch(asProblem);
    return citations.accept("value" in repaired ? citations.check(repaired.value) : checked);
  };
}

/** If the repair of its citations fails, the first reply still stands. What stops the whole run is thrown on. */
function asProblem(thrown: unknown): Checked {
  const error = asAwfError(thrown);
  if (errorScopeOf(error) !== "step") throw thrown;
  return { problem: error.message };
}

function cutOffError({ limit, lowered }: StoredReply, agentName: string): AwfError {
  const message = `The reply of ${agentName} was cut off at ${plural(limit, "token")}`;
  if (!lowered) return new AwfError("cut_off", `${message}, or where the model's context ends.`);
  const code = lowered === "account" ? "account" : "cap";
  return new AwfError(code, `${message}, which is all that was left under the ${code}.`);
}
