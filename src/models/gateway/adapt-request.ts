import { extend } from "../../spec/objects.js";
import type { ChatMessage, ModelRequest } from "../model.js";
import { withoutStaleReasoning } from "../providers/shared/saved-reasoning.js";
import type { Quirks } from "../quirks.js";
import { withToolsAsText } from "./tools-as-text.js";

/** Drops the features that a model lacks, and orders the turns to suit the strictest chat templates. */
export function adaptRequest(request: ModelRequest, modelId: string, lacks: Quirks): ModelRequest {
  // If the server does not support tool_choice, a turn that must be an answer is sent without tools.
  const isPlainText = lacks.has("tools") || (lacks.has("tool_choice") && !request.mayCall);
  const { messages, tools, ...rest } =
    isPlainText && request.tools.length > 0 ? withToolsAsText(request, lacks.has("tools")) : request;
  const adapted = messages.map((original): ChatMessage => {
    // A model's JSON can contain a lone surrogate, which makes strict servers reject the whole request.
    const message = { ...original, content: original.content.toWellFormed() };
    if (message.role === "system" && lacks.has("system")) return { ...message, role: "user" };
    if (message.role === "user" && lacks.has("images")) return { role: "user", content: message.content };
    if (message.role !== "assistant") return message;
    const echo = message.echo?.from === modelId ? message.echo : undefined;
    return { ...message, echo, toolCalls: message.toolCalls && wellFormed(message.toolCalls) };
  });
  const conversation = { tools, messages: alternateRoles(adapted) };
  return extend(rest, { tools, messages: withoutStaleReasoning(conversation, lacks.has("echo")) });
}

function wellFormed<T>(value: T): T {
  return JSON.parse(
    JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part)),
  );
}

/** Ensures that the user speaks first, that roles alternate, and that no turn is empty. */
function alternateRoles(messages: ChatMessage[]): ChatMessage[] {
  const turns: ChatMessage[] = [];
  for (const message of messages) {
    const last = turns.at(-1);
    if (message.role === "assistant" && (last?.role ?? "system") === "system")
      turns.push({ role: "user", content: "Begin." });
    const content = message.content || (message.role === "assistant" && message.toolCalls ? "" : "(nothing)");
    if (last?.role !== message.role || message.role === "tool") turns.push({ ...message, content });
    else Object.assign(last, message, { content: `${last.content}\n\n${content}` });
  }
  return turns;
}
