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
import { AwfError, messageOf } from "../../spec/errors.js";
import { isRecord, type Scope } from "../../spec/values.js";
import type { ErrorHints } from "../gateway/failures.js";
import type { ChatMessage, Model, ModelReply, SendOptions } from "../model.js";
import { quirkFromError } from "../quirks.js";
import { parseFinishReason, tokensFrom } from "./shared/finish-and-usage.js";

/** Wraps any LangChain chat model. There is no common way to limit one call, so its own limit applies. */
export function langChainModel(chat: BaseChatModel): Model {
  const setting = (...keys: string[]): unknown =>
    keys.map((key) => Reflect.get(chat, key)).find((value) => value);
  const name = setting("model", "modelName");
  const limit = setting("maxTokens", "maxOutputTokens", "numPredict");
  const hasLimit = typeof limit === "number" && limit > 0;
  return {
    provider: chat._llmType(),
    name: typeof name === "string" ? name : chat._llmType(),
    fixedLimit: hasLimit ? limit : undefined,
    unbounded: hasLimit ? undefined : "has no output limit. Build it with maxTokens",
    tracesItself: true,
    async reply({ messages, tools, mayCall }, sending) {
      const specs = tools.map((tool) => ({ type: "function", function: tool }));
      // Send no response_format: some clients then parse the reply, and lose its text and cost if that fails.
      const bound = mayCall && tools.length > 0 ? chat.bindTools?.(specs) : chat;
      if (!bound)
        throw new AwfError("endpoint", `The model ${chat._llmType()} cannot call tools. Pass one that can.`);
      return invoke(bound, messages.map(toLangChain), sending).catch((thrown: unknown) => {
        // Bedrock rejects earlier tool calls in a request that lists no tools.
        const quirk = quirkFromError(messageOf(thrown), { tool_choice: !mayCall && tools.length > 0 });
        throw quirk ? Object.assign(Object(thrown), { quirk } satisfies ErrorHints) : thrown;
      });
    },
  };
}

interface Invocable {
  invoke(messages: BaseMessage[], options: object): Promise<AIMessage>;
}

async function invoke(chat: Invocable, messages: BaseMessage[], sending: SendOptions): Promise<ModelReply> {
  const { signal, onText } = sending;
  // When streaming, LangChain reports the finish reason only to callbacks.
  let info: Scope = {};
  const listener = BaseCallbackHandler.fromMethods({
    handleLLMNewToken(token, _index, _run, _parent, _tags, fields) {
      const { chunk } = fields ?? {};
      const text = chunk && "message" in chunk ? chunk.message.text : token;
      if (text) onText?.(text);
    },
    handleLLMEnd({ generations }) {
      info = generations[0]?.[0]?.generationInfo ?? {};
    },
  });
  Object.assign(listener, { awaitHandlers: true, lc_prefer_streaming: onText !== undefined });
  const { callbacks } = mergeConfigs(ensureConfig(), { callbacks: [listener] });
  const message = await chat.invoke(messages, { signal, callbacks });

  const metadata: Scope = { ...info, ...message.additional_kwargs, ...message.response_metadata };
  const finishReason = ["finish_reason", "stop_reason", "done_reason", "finishReason"]
    .map((key) => metadata[key])
    .find(Boolean);
  const { tool_calls: valid = [], invalid_tool_calls: invalid = [], usage_metadata: usage } = message;
  const tokens = tokensFrom({
    input: usage?.input_tokens,
    output: usage?.output_tokens ?? 0,
    cacheRead: usage?.input_token_details?.cache_read,
    cacheWrite: usage?.input_token_details?.cache_creation,
    reasoning: usage?.output_token_details?.reasoning,
  });
  const toolCalls = [...valid, ...invalid].map(({ name = "", args }) => ({ name, args }));
  return { text: message.text, toolCalls, tokens, ...parseFinishReason(finishReason) };
}

export function toLangChain(message: ChatMessage): BaseMessage {
  const { content } = message;
  if (message.role === "system") return new SystemMessage(content);
  if (message.role === "tool") return new ToolMessage({ content, tool_call_id: message.id });
  if (message.role === "user") {
    const images = (message.images ?? []).map((url) => ({ type: "image_url", image_url: { url } }));
    return new HumanMessage({
      content: images.length > 0 ? [...images, { type: "text", text: content }] : content,
    });
  }
  const calls = message.toolCalls ?? [];
  const toolCalls = calls.map(({ id, name, args }) => ({ id, name, args: isRecord(args) ? args : {} }));
  return new AIMessage({ content, tool_calls: toolCalls });
}
