import { AwfError } from "../../../spec/errors.js";
import { extend } from "../../../spec/objects.js";
import type { ChatMessage, ModelRequest } from "../../model.js";
import { providerCallIds } from "../shared/saved-reasoning.js";
import { joinChunks, toReply } from "./chat-reply.js";
import {
  argumentsText,
  commonFeatures,
  type Dialect,
  type ResponseFormat,
  sentOptions,
  type WireOptions,
  type WireRequest,
} from "./common.js";

/** Builds the request without any field that was not asked for, or that the server is known to reject. */
export function chatRequest(request: ModelRequest, sending: WireOptions, dialect: Dialect): WireRequest {
  const { messages, tools, mayCall } = request;
  const { lacks, outputLimit, onText } = sending;
  // Ollama silently ignores the newer name, so try it first only on servers known to want it.
  const names = ["max_tokens", "max_completion_tokens"] as const;
  const limit = (dialect.isOpenAi ? names.toReversed() : names).find((name) => !lacks.has(name));
  if (!limit)
    throw new AwfError(
      "endpoint",
      `The model ${dialect.model} takes no output limit, so no cap could be enforced. If its server has changed, run: awf doctor`,
    );
  const hasTools = tools.length > 0;
  const options = sentOptions(request, sending, dialect);
  if (hasTools && lacks.has("effort_with_tools")) options.effort = "none";
  const { stream, effort, temperature, format } = options;

  const body = {
    model: dialect.model,
    messages: wireMessages(messages),
    stream,
    stream_options: stream && !lacks.has("stream_options") ? { include_usage: true } : undefined,
    [limit]: outputLimit,
    temperature,
    service_tier: dialect.serviceTier,
    ...(dialect.isOpenRouter && effort ? { reasoning: { effort } } : { reasoning_effort: effort }),
    tools: hasTools ? tools.map((tool) => ({ type: "function", function: tool })) : undefined,
    tool_choice: hasTools && !mayCall ? "none" : undefined,
    response_format: format && responseFormat(format),
  };
  return {
    path: "/chat/completions",
    body,
    features: extend(commonFeatures(request, options), {
      [limit]: true,
      chat: dialect.api === undefined,
      effort_with_tools: hasTools && effort !== "none",
      stream_options: body.stream_options,
    }),
    join: (events, progress) => joinChunks(events, onText, progress),
    toReply: (answer, modelId) => toReply(answer, modelId, outputLimit),
  };
}

function responseFormat({ type, ...json_schema }: ResponseFormat): object {
  return type === "json_schema" ? { type, json_schema } : { type };
}

function wireMessages(messages: ChatMessage[]): object[] {
  const idOfCall = providerCallIds(messages);
  return messages.map((message) => {
    const { role, content } = message;
    if (message.role === "tool") return { role, content, tool_call_id: idOfCall(message.id) };
    if (message.role === "user" && message.images?.length) {
      const images = message.images.map((url) => ({ type: "image_url", image_url: { url } }));
      return { role, content: [...images, { type: "text", text: content }] };
    }
    if (message.role !== "assistant" || !message.toolCalls) return { role, content };
    const calls = message.toolCalls.map(({ id, name, args }, index) => ({
      ...message.echo?.calls[index],
      id: idOfCall(id),
      type: "function",
      function: { name, arguments: argumentsText(args) },
    }));
    return { ...message.echo?.message, role, content, tool_calls: calls };
  });
}
