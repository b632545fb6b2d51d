/** Workflows as the models of an OpenAI-compatible endpoint. */

import type { ServerResponse } from "node:http";
import { perform } from "../../api/api.js";
import { workflowSignature } from "../../api/arguments.js";
import type { Engine } from "../../api/open.js";
import { outputText } from "../../api/result-text.js";
import type { Caller } from "../../operations/operation.js";
import { start } from "../../runs/start.js";
import { AwfError, asAwfError } from "../../spec/errors.js";
import type { Result, Usage } from "../../spec/run/result.js";
import { isUnsettled } from "../../spec/run/result.js";
import { departure, readObject, sendEvent, sendJson, statusOf } from "../exchange.js";
import { Refusal } from "../guard.js";
import type { Handler } from "../listen.js";
import { isStalled, questionOf, startFrom, textField } from "../message.js";
import type { ChatRequest } from "./chat-request.js";
import { readChatRequest } from "./chat-request.js";

/** A chat client keeps nothing but the text of a reply, so that is where a run that goes on is named. */
const markOf = (run: string, request = ""): string => `[run ${run} waits on ${request}]`;
const MARK = /\[run ([\da-f]{12}) waits on (\w*)\]\s*$/;

export function openaiFront(guest: () => Promise<Engine>): Handler {
  return async (request, response, { pathname }) => {
    try {
      const engine = await guest();
      if (pathname === "/v1/chat/completions")
        return await complete(engine, readChatRequest(await readObject(request)), response);
      const models = await modelsOf(engine);
      const found =
        pathname === "/v1/models"
          ? { object: "list", data: models }
          : models.find(({ id }) => pathname === `/v1/models/${encodeURIComponent(id)}`);
      if (!found)
        throw new AwfError(
          "not_found",
          "There is no such model or route. This serves /v1/models and /v1/chat/completions.",
        );
      sendJson(response, 200, found);
    } catch (thrown) {
      const error = asAwfError(thrown);
      fail(response, thrown instanceof Refusal ? thrown.status : statusOf(error), error);
    }
  };
}

/** The workflows that a text alone can start. */
async function modelsOf({
  catalog,
}: Engine): Promise<{ id: string; object: "model"; created: number; owned_by: string }[]> {
  const names = (await catalog.list()).flatMap(({ name, error }) => (error ? [] : [name]));
  const entries = await Promise.all(names.map(async (name) => ({ name, entry: await catalog.get(name) })));
  return entries
    .filter(
      ({ entry }) =>
        textField(entry) && workflowSignature(entry).required.every((field) => field === textField(entry)),
    )
    .map(({ name }) => ({ id: name, object: "model", created: 0, owned_by: "awf" }));
}

/** A client that leaves, as by its stop button, cancels the run. */
async function complete(engine: Engine, chat: ChatRequest, response: ServerResponse): Promise<void> {
  const head = { id: "", created: Math.floor(Date.now() / 1000), model: chat.workflow };
  const sendChunk = (delta: object | null, rest: object = {}, finish_reason: string | null = null): void =>
    sendEvent(response, {
      ...head,
      object: "chat.completion.chunk",
      choices: delta ? [{ index: 0, delta, finish_reason }] : [],
      ...rest,
    });
  const onRun = (run: string): void => {
    head.id = `chatcmpl-${run}`;
    if (chat.isStreamed && !response.headersSent) sendChunk({ role: "assistant", content: "" });
  };
  const { result, before, remark } = await runFor(engine, chat, { signal: departure(response), onRun });

  const { output, route: _route, ...awf } = result;
  const { status, code, reason } = result;
  if (output === null && status !== "waiting")
    return fail(response, 422, {
      code: code ?? status,
      message: `The run ${result.run} is ${status}. ${reason}`,
    });
  const [prompt_tokens, completion_tokens] = [
    result.usage.inputTokens - before.inputTokens,
    result.usage.outputTokens - before.outputTokens,
  ];
  const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
  const finish_reason = status === "done" || status === "waiting" ? "stop" : "length";
  const content = [remark, replyOf(result)].filter(Boolean).join("\n\n");
  if (!chat.isStreamed) {
    const choices = [
      { index: 0, message: { role: "assistant", content, refusal: null }, logprobs: null, finish_reason },
    ];
    return sendJson(response, 200, { ...head, object: "chat.completion", choices, usage, awf });
  }
  sendChunk({ content });
  sendChunk({}, { awf }, finish_reason);
  if (chat.wantsUsage) sendChunk(null, { usage });
  sendEvent(response, "[DONE]");
  response.end();
}

/** Goes on with the run that the last reply left waiting, or else starts one. `before` is what it had used until now. */
async function runFor(
  engine: Engine,
  { workflow, text, conversation, args }: ChatRequest,
  caller: Caller,
): Promise<{ result: Result; before: Pick<Usage, "inputTokens" | "outputTokens">; remark?: string }> {
  const [, run = "", asked] = MARK.exec(conversation.turns.at(-1)?.answered ?? "") ?? [];
  const stored = await engine.store.runs.find(run);
  if (!stored || (stored.resumable && !isUnsettled(stored) && stored.status !== "partial")) {
    const request = startFrom(engine, await engine.catalog.get(workflow), text, args);
    const result = await engine.track(() => start(engine, { ...request, conversation }, caller));
    return { result, before: { inputTokens: 0, outputTokens: 0 } };
  }
  const known = await perform(engine, "wait", { run }, caller);
  caller.onRun?.(run);
  const before = known.usage;
  // A request that is sent again must not answer the next question.
  if (asked && questionOf(known)?.id === asked) {
    try {
      return { before, result: await perform(engine, "answer", { id: asked, text }, caller) };
    } catch (error) {
      if (!(error instanceof AwfError) || error.code !== "bad_input") throw error;
      return { before, result: known, remark: error.message };
    }
  }
  const wasQuestion = (await engine.store.inbox.get(asked ?? "").catch(() => undefined))?.kind === "question";
  const result = isStalled(known) ? await perform(engine, "resume", { run }, caller) : known;
  return {
    before,
    result,
    remark: wasQuestion ? "That question had been answered, and its first answer stands." : undefined,
  };
}

/** Work that is short of done says so, since a chat client shows no status. */
function replyOf(result: Result): string {
  const { run, status, reason, output } = result;
  if (status === "waiting")
    return `${questionOf(result)?.question ?? `${reason}\nThen send any message.`}\n\n${markOf(run, (questionOf(result) ?? result.waiting[0])?.id)}`;
  return status === "done"
    ? outputText(output)
    : `${outputText(output)}\n\n[run ${run} is ${status}. ${reason}]`;
}

/** Clients retry a failure unless they are told not to, and each try would be a run. */
function fail(
  response: ServerResponse,
  status: number,
  { code, message }: { code: string; message: string },
): void {
  const error = { message, type: status < 500 ? "invalid_request_error" : "server_error", param: null, code };
  if (!response.headersSent)
    return sendJson(response.setHeader("x-should-retry", "false"), status, { error });
  sendEvent(response, { error });
  response.end();
}
