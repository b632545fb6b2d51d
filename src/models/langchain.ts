import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import {
  AIMessage,
  type BaseMessage,
  HumanMessage,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { ensureConfig, mergeConfigs } from "@langchain/core/runnables";
import { AwfError } from "../spec/errors.js";
import type { JsonSchema } from "../spec/fields.js";
import { isRecord, type Scope } from "../spec/values.js";
import type { ChatMessage, Model, ModelRequest, Reply } from "./model.js";

/** Any LangChain chat model. These have no common way to limit one call, so its own limit stands. */
export function suppliedModel(chat: BaseChatModel): Model {
  const setting = (...keys: string[]): unknown =>
    keys.map((key) => Reflect.get(chat, key)).find((value) => value);
  const name = setting("model", "modelName");
  const limit = setting("maxTokens", "maxOutputTokens", "numPredict");
  return {
    provider: chat._llmType(),
    name: typeof name === "string" ? name : chat._llmType(),
    fixedLimit: typeof limit === "number" && limit > 0 ? limit : Infinity,
    // Given a response_format, some clients parse the reply themselves, and on a bad one lose its text and cost.
    reply: ({ schema: _schema, ...request }, _limit, signal) => askChatModel(chat, request, { signal }),
  };
}

export async function askChatModel(
  chat: BaseChatModel,
  { messages, tools, schema }: ModelRequest,
  callOptions: { signal: AbortSignal; outputLimit?: number },
): Promise<Reply> {
  const specs = tools.map((tool) => ({ type: "function", function: tool }));
  const bound = tools.length > 0 ? chat.bindTools?.(specs) : chat;
  if (!bound)
    throw new AwfError("endpoint", `The model ${chat._llmType()} cannot call tools. Pass one that can.`);
  // Under a schema many servers can no longer call tools, so a turn that offers some relies on the prompt.
  const format = schema && tools.length === 0 && { name: "reply", schema, strict: isStrict(schema) };
  const options = {
    ...callOptions,
    ...(format && { response_format: { type: "json_schema", json_schema: format } }),
  };
  // Where someone watches, LangChain streams the reply, and tells only its callbacks how that ended.
  let ending: Scope = {};
  const listener = BaseCallbackHandler.fromMethods({
    handleLLMEnd: ({ generations }) => void (ending = generations[0]?.[0]?.generationInfo ?? {}),
  });
  const callbacks = [Object.assign(listener, { awaitHandlers: true })];
  const config = { ...options, callbacks: mergeConfigs(ensureConfig(), { callbacks }).callbacks };
  const message = await bound.invoke(messages.map(toLangChain), config);
  return toReply(message, { ...ending, ...message.response_metadata });
}

/** OpenAI enforces a schema only if every object in it is closed and has no optional key. */
function isStrict(schema: JsonSchema): boolean {
  const { type, properties = {}, required = [], additionalProperties, items, anyOf } = schema;
  if (anyOf) return anyOf.every(isStrict);
  if (type === "array") return isRecord(items) && isStrict(items);
  if (type !== "object") return type !== undefined;
  const isClosed =
    additionalProperties === false && Object.keys(properties).every((key) => required.includes(key));
  return isClosed && Object.values(properties).every((part) => isRecord(part) && isStrict(part));
}

/** Half of a surrogate pair, which a model's own JSON can hold, makes strict servers refuse the whole request. */
function wellFormed<T>(value: T): T {
  return JSON.parse(
    JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part)),
  );
}

function toLangChain(message: ChatMessage): BaseMessage {
  const content = message.content.toWellFormed();
  if (message.role === "tool") return new ToolMessage({ content, tool_call_id: message.id });
  if (message.role !== "assistant")
    return new (message.role === "system" ? SystemMessage : HumanMessage)(content);
  const calls = (message.toolCalls ?? []).map(({ id, name, args }) => ({
    id,
    name,
    args: isRecord(args) ? wellFormed(args) : {},
  }));
  return new AIMessage({ content, tool_calls: calls });
}

function toReply(message: AIMessage, metadata: Scope): Reply {
  const { tool_calls: valid = [], invalid_tool_calls: invalid = [], usage_metadata: usage } = message;
  const ending = ["finish_reason", "stop_reason", "done_reason", "finishReason"]
    .map((key) => metadata[key])
    .find((value) => typeof value === "string");
  return {
    text: message.text,
    toolCalls: [...valid, ...invalid].map(({ name = "", args }) => ({ name, args: args || {} })),
    cutOff: /^(length|max_tokens)$/i.test(ending ?? ""),
    ...(/^(content_filter|refusal|safety|error)$/i.test(ending ?? "") && {
      refusal: `it ended with "${ending}"`,
    }),
    ...(usage?.input_tokens && {
      tokens: { inputTokens: usage.input_tokens, outputTokens: usage.output_tokens ?? 0 },
    }),
  };
}
