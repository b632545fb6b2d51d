/** The requests and replies of Anthropic's Messages API. */
import type Anthropic from "@anthropic-ai/sdk";
import { isBlank, isRecord } from "../../../spec/values.js";
import type { HttpError } from "../../gateway/failures.js";
import {
  type BatchOptions,
  type ChatMessage,
  hasSavedReasoning,
  type ModelConnection,
  type ModelReply,
  type ModelRequest,
  type ToolSpec,
} from "../../model.js";
import { type Quirk, quirkFromError, supportedEffort } from "../../quirks.js";
import { anthropicTokens, parseFinishReason } from "../shared/finish-and-usage.js";
import { providerCallIds } from "../shared/saved-reasoning.js";

/** Only older models accept a temperature, so the SDK's types no longer include it. */
export type MessageBody = Anthropic.MessageCreateParamsNonStreaming & { temperature?: number };

const CACHE_CONTROL = { type: "ephemeral" } as const;

export function messageBody(
  request: ModelRequest,
  sending: BatchOptions,
  connection: ModelConnection,
): MessageBody {
  const { messages, tools, mayCall } = request;
  const { lacks, outputLimit } = sending;
  const effort = supportedEffort(connection, lacks) as Anthropic.OutputConfig["effort"];
  const system = messages.find(({ role }) => role === "system")?.content;
  const hasTools = tools.length > 0;
  return {
    model: connection.model,
    max_tokens: outputLimit,
    temperature: lacks.has("temperature") ? undefined : connection.temperature,
    output_config: effort ? { effort } : undefined,
    // An agent's requests all start with its instructions. Cache the rest only if more turns will follow.
    system: system === undefined ? undefined : [{ type: "text", text: system, cache_control: CACHE_CONTROL }],
    cache_control: hasTools || messages.length > 2 ? CACHE_CONTROL : undefined,
    messages: turnsOf(messages),
    tools: hasTools ? tools.map(toolOf) : undefined,
    tool_choice: hasTools && !mayCall ? { type: "none" } : undefined,
  };
}

function toolOf({ name, description, parameters }: ToolSpec): Anthropic.Tool {
  return {
    name,
    description,
    input_schema: { ...parameters, type: "object", properties: parameters.properties ?? {} },
  };
}

function turnsOf(messages: ChatMessage[]): Anthropic.MessageParam[] {
  const idOfCall = providerCallIds(messages);
  const turns: { role: "user" | "assistant"; content: Anthropic.ContentBlockParam[] }[] = [];
  for (const message of messages) {
    if (message.role === "system") continue;
    const role = message.role === "assistant" ? "assistant" : "user";
    // The results of one turn's calls belong in one message.
    if (turns.at(-1)?.role !== role) turns.push({ role, content: [] });
    turns.at(-1)?.content.push(...blocksOf(message, idOfCall));
  }
  return turns;
}

function blocksOf(message: ChatMessage, idOfCall: (id: string) => string): Anthropic.ContentBlockParam[] {
  const { content } = message;
  const text = isBlank(content) ? [] : [{ type: "text" as const, text: content }];
  if (message.role === "tool") return [{ type: "tool_result", tool_use_id: idOfCall(message.id), content }];
  if (message.role === "user") return [...(message.images ?? []).map(imageOf), ...text];
  if (message.role === "system") return text;
  const calls = (message.toolCalls ?? []).map(({ id, name, args }) => ({
    type: "tool_use" as const,
    id: idOfCall(id),
    name,
    input: isRecord(args) ? args : {},
  }));
  return (message.echo?.items as Anthropic.ContentBlockParam[] | undefined) ?? [...text, ...calls];
}

function imageOf(dataUrl: string): Anthropic.ImageBlockParam {
  const [type, data = ""] = dataUrl.slice("data:".length).split(";base64,");
  return { type: "image", source: { type: "base64", media_type: type as "image/png", data } };
}

export function replyFromMessage(
  { content, stop_reason: stopReason, usage }: Anthropic.Message,
  from: string,
): ModelReply {
  if (!stopReason) throw new Error("its reply broke off");
  const calls = content.filter((block) => block.type === "tool_use");
  const hasThinking = content.some(({ type }) => type === "thinking" || type === "redacted_thinking");
  // Signed blocks must be sent back in order, with everything between them. The API rejects empty text.
  const items = content.filter((block) => block.type !== "text" || !isBlank(block.text));
  const saved = { from, message: {}, calls: calls.map(({ id }) => ({ id })), items };
  return {
    text: content.map((block) => (block.type === "text" ? block.text : "")).join(""),
    toolCalls: calls.map(({ name, input }) => ({ name, args: input })),
    ...parseFinishReason(stopReason),
    tokens: anthropicTokens(usage),
    echo: hasThinking && calls.length > 0 ? saved : undefined,
  };
}

/** The feature of a request that an error rejects, if it names one. */
export function quirkOfMessage(
  { status, message }: HttpError,
  request: ModelRequest,
  body: MessageBody,
): Quirk | undefined {
  const effort = body.output_config?.effort;
  const features = {
    echo: hasSavedReasoning(request),
    temperature: body.temperature,
    xhigh: effort === "xhigh",
    effort,
    tool_choice: body.tool_choice,
    tools: body.tools,
  };
  return status === 400 ? quirkFromError(message, features) : undefined;
}
