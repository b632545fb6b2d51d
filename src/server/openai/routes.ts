/** Serves workflows as the models of an OpenAI-compatible endpoint. */

import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import type { Api } from "../../api/api.js";
import { workflowSignature } from "../../api/arguments.js";
import { outputText, paragraphs } from "../../api/result-text.js";
import type { ActiveRun } from "../../runs/active-run.js";
import type { Observer } from "../../runs/observer.js";
import { AwfError, asAwfError } from "../../spec/errors.js";
import { isUnfinished, type Result, type Usage } from "../../spec/run/result.js";
import { type App, disconnection, type HttpContext, readObject, sendEvents, statusOf } from "../http.js";
import { messageFor, questionOf, startFromMessage, textField } from "../message.js";
import { type ChatRequest, readChatRequest } from "./chat-request.js";

/** A chat client sends back only the text of earlier replies, so a waiting run's id goes into that text. */
const markOf = (run: string, request = ""): string => `[run ${run} waits on ${request}]`;
const MARK = /\[run ([\da-f]{12}) waits on (\w*)\]\s*$/;

export function openaiRoutes(guest: () => Promise<Api>): App {
  const routes: App = new Hono();
  const unknown = (): never => {
    throw new AwfError(
      "not_found",
      "There is no such model or route. This serves /v1/models and /v1/chat/completions.",
    );
  };
  routes.all("/chat/completions", async (c) =>
    complete(c, await guest(), readChatRequest(await readObject(c))),
  );
  routes.all("/models", async (c) => c.json({ object: "list", data: await modelsOf(await guest()) }));
  routes.all("/models/:id", async (c) =>
    c.json((await modelsOf(await guest())).find(({ id }) => id === c.req.param("id")) ?? unknown()),
  );
  routes.all("/:other{.*}", unknown);
  routes.onError((error, c) => {
    const { status, body } = failureOf(error);
    // Clients retry a failure unless they are told not to, and each retry would start another run.
    return c.json(body, status, { "x-should-retry": "false" });
  });
  return routes;
}

/** Lists the workflows that need no input except a text. */
async function modelsOf({ workflows }: Api): Promise<{ id: string }[]> {
  const models = [];
  for (const { name, error } of await workflows.list()) {
    if (error) continue;
    const entry = await workflows.get(name);
    const field = textField(entry);
    if (field && workflowSignature(entry).required.every((required) => required === field))
      models.push({ id: name, object: "model", created: 0, owned_by: "awf" });
  }
  return models;
}

/** If the client disconnects, as when its user presses stop, the run is cancelled. */
async function complete(c: HttpContext, api: Api, chat: ChatRequest): Promise<Response> {
  const turn = await startTurn(api, chat, { signal: disconnection(c) });
  const id = `chatcmpl-${await turn.active.stored}`;
  const head = { id, created: Math.floor(Date.now() / 1000), model: chat.workflow };
  if (!chat.isStreamed) {
    const { content, finish_reason, ...rest } = await completionOf(turn);
    const message = { role: "assistant", content, refusal: null };
    const choices = [{ index: 0, message, logprobs: null, finish_reason }];
    return c.json({ ...head, object: "chat.completion", choices, ...rest });
  }

  const chunk = (delta: object | null, rest: object = {}, finish_reason: string | null = null): object => {
    const choices = delta ? [{ index: 0, delta, finish_reason }] : [];
    return { ...head, object: "chat.completion.chunk", choices, ...rest };
  };
  async function* chunks(): AsyncGenerator {
    yield chunk({ role: "assistant", content: "" });
    const { content, finish_reason, usage, awf } = await completionOf(turn);
    yield chunk({ content });
    yield chunk({}, { awf }, finish_reason);
    if (chat.wantsUsage) yield chunk(null, { usage });
    yield "[DONE]";
  }
  return sendEvents(c, chunks(), (error) => failureOf(error).body);
}

interface ChatTurn {
  active: ActiveRun;
  /** What the run had used before this request. */
  before?: Usage;
  remark?: string;
}

/** Continues the run that the last reply left waiting, or else starts one. */
async function startTurn(api: Api, chat: ChatRequest, observer: Observer): Promise<ChatTurn> {
  const { runs, workflows, caller } = api;
  const { workflow, text, conversation, args, body } = chat;
  const [, run = "", asked] = MARK.exec(conversation.turns.at(-1)?.answered ?? "") ?? [];
  const stored = await runs.find(run);
  if (!stored || (stored.resumable && !isUnfinished(stored) && stored.status !== "partial")) {
    const request = startFromMessage(caller, await workflows.get(workflow), text, args, body);
    return { active: runs.start({ ...request, conversation }, observer) };
  }

  const known = await runs.wait(run, observer);
  const before = known.usage;
  const follow = (remark?: string): ChatTurn => ({
    active: runs.resumeIfStalled(run, 0, observer),
    before,
    remark,
  });
  // A request that is sent again must not answer the next question.
  if (!asked || questionOf(known)?.id !== asked) {
    const requests = await runs.requests(run);
    const wasQuestion = requests.some(({ id, kind }) => id === asked && kind === "question");
    return follow(wasQuestion ? "That question had been answered, and its first answer stands." : undefined);
  }
  const active = runs.answer([{ id: asked, kind: "question", value: text }], {}, observer);
  return active.stored.then(
    () => ({ active, before }),
    (error: AwfError) => (error.code === "bad_input" ? follow(error.message) : Promise.reject(error)),
  );
}

type Completion = { content: string; finish_reason: string; usage: object; awf: object };

async function completionOf({ active, before, remark }: ChatTurn): Promise<Completion> {
  const result = await active.result;
  const { output, route: _route, ...awf } = result;
  const { run, status, code, reason, usage } = result;
  if (output === null && status !== "waiting")
    throw new HTTPException(422, {
      message: `The run ${run} is ${status}. ${reason}`,
      cause: { code: code ?? status, awf },
    });

  const prompt_tokens = usage.inputTokens - (before?.inputTokens ?? 0);
  const completion_tokens = usage.outputTokens - (before?.outputTokens ?? 0);
  return {
    content: paragraphs(remark, replyOf(result)),
    finish_reason: status === "done" || status === "waiting" ? "stop" : "length",
    usage: { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens },
    awf,
  };
}

/** A reply that is not `done` says so in its text, since a chat client shows no status. */
function replyOf(result: Result): string {
  const { run, status, reason, output, waiting } = result;
  if (status === "done") return outputText(output);
  if (status !== "waiting") return `${outputText(output)}\n\n[run ${run} is ${status}. ${reason}]`;
  const question = questionOf(result);
  return `${messageFor(result)}${question ? "" : "\nThen send any message."}\n\n${markOf(run, (question ?? waiting[0])?.id)}`;
}

/** Converts an error to OpenAI's format. */
function failureOf(thrown: unknown): { status: HTTPException["status"]; body: object } {
  const error = asAwfError(thrown);
  const { status, cause } =
    thrown instanceof HTTPException ? thrown : { status: statusOf(error), cause: undefined };
  const type = status < 500 ? "invalid_request_error" : "server_error";
  // The error for a run that stopped has that run's code and result as its cause.
  return {
    status,
    body: { error: { message: error.message, type, param: null, code: error.code, ...Object(cause) } },
  };
}
