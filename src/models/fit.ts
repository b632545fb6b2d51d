import type { ChatMessage, ModelRequest } from "./model.js";
import type { Quirk } from "./quirks.js";

/** Shapes a request for one model: without what that lacks, and in turns that the strictest chat template takes. */
export function fit(request: ModelRequest, modelId: string, lacks: ReadonlySet<Quirk>): ModelRequest {
  const { messages, ...rest } =
    lacks.has("tools") && request.tools.length > 0 ? withToolsInPrompt(request) : request;
  const fitted = messages.map((given): ChatMessage => {
    // Half of a surrogate pair, which a model's own JSON can hold, makes strict servers refuse the whole request.
    const message = { ...given, content: given.content.toWellFormed() };
    if (message.role === "system" && lacks.has("system")) return { ...message, role: "user" };
    if (message.role === "user" && lacks.has("images")) return { role: "user", content: message.content };
    if (message.role !== "assistant") return message;
    const { echo, toolCalls } = message;
    return {
      ...message,
      echo: echo?.from === modelId ? echo : undefined,
      toolCalls: toolCalls && wellFormed(toolCalls),
    };
  });
  return { ...rest, messages: alternating(fitted) };
}

function wellFormed<T>(value: T): T {
  return JSON.parse(
    JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part)),
  );
}

/** The user speaks first, no side speaks twice in a row, and no turn is empty. */
function alternating(messages: ChatMessage[]): ChatMessage[] {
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

/** Asks for calls in a form that `cleanUp` reads back. */
function withToolsInPrompt({ messages, tools, mayCall, schema, ...rest }: ModelRequest): ModelRequest {
  const guide = `You have these tools:\n${JSON.stringify(tools)}\n\nTo call one, reply with nothing but:
<tool_call>{"name": "its name", "arguments": {}}</tool_call>`;
  const plain = messages.map((message): ChatMessage => {
    if (message.role === "tool") return { role: "user", content: `The tool's result:\n${message.content}` };
    if (message.role !== "assistant") return message;
    const calls = (message.toolCalls ?? []).map(
      ({ name, args }) => `<tool_call>${JSON.stringify({ name, arguments: args })}</tool_call>`,
    );
    return { role: "assistant", content: [message.content, ...calls].filter(Boolean).join("\n") };
  });
  const withGuide: ChatMessage[] = mayCall ? [{ role: "system", content: guide }, ...plain] : plain;
  return { ...rest, messages: withGuide, tools: [], mayCall: false, schema: mayCall ? undefined : schema };
}
