import type { JsonSchema } from "../../spec/data/fields.js";
import { isRecord } from "../../spec/values.js";
import type { ChatMessage, ModelRequest } from "../model.js";

const SIMPLE_TYPES = ["string", "number", "integer", "boolean"];

/** Rewrites tool calls and results as text. `describesTools` adds a prompt on how to write a call. */
export function withToolsAsText(request: ModelRequest, describesTools: boolean): ModelRequest {
  const { messages, tools, mayCall, schema, ...rest } = request;
  const plain = messages.map((message): ChatMessage => {
    if (message.role === "tool") return { role: "user", content: `The tool's result:\n${message.content}` };
    if (message.role !== "assistant") return message;
    const calls = (message.toolCalls ?? []).map(
      ({ name, args }) => `<tool_call>${JSON.stringify({ name, arguments: args })}</tool_call>`,
    );
    return { role: "assistant", content: [message.content, ...calls].filter(Boolean).join("\n") };
  });
  if (describesTools) plain.unshift({ role: "system", content: toolPrompt(tools) });
  if (!mayCall && messages.at(-1)?.role === "tool")
    plain.push({ role: "user", content: "You cannot call any more tools. Give your answer now." });
  return { ...rest, messages: plain, tools: [], mayCall: false, schema: mayCall ? undefined : schema };
}

function toolPrompt(tools: ModelRequest["tools"]): string {
  return `You may call these tools where you need one:
${tools.map(({ name, description, parameters }) => `- ${name}(${signatureOf(parameters)}): ${description}`).join("\n")}
To call one, reply with nothing but <tool_call>{"name": "its name", "arguments": {}}</tool_call>. Otherwise, just answer.`;
}

/** A small model that sees JSON Schema tends to write it, so use it only where a signature is not enough. */
function signatureOf(schema: JsonSchema): string {
  const { properties, required = [], $defs, anyOf, oneOf, allOf } = schema;
  if (!properties || ($defs ?? anyOf ?? oneOf ?? allOf)) return JSON.stringify(schema);
  const parameters = Object.entries(properties).map(([name, given]) => {
    const { description, ...type }: JsonSchema = isRecord(given) ? given : {};
    const isSimple =
      SIMPLE_TYPES.includes(type.type as string) && !(type.enum ?? type.const ?? type.format ?? type.pattern);
    const shown = isSimple ? (type.type as string) : JSON.stringify(type);
    return `${name}${required.includes(name) ? "" : "?"}: ${shown}${description ? ` (${description})` : ""}`;
  });
  return parameters.join(", ");
}
