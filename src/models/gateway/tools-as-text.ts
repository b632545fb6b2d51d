import type { JsonSchema } from "../../spec/data/fields.js";
import { isRecord } from "../../spec/values.js";
import type { ChatMessage, ModelRequest } from "../model.js";

const SIMPLE_TYPES = ["string", "number", "integer", "boolean"];

/** Writes the calls and their results as text. With `describesTools`, it asks for calls in a form that `cleanUp` reads back. */
export function withToolsAsText(
  { messages, tools, mayCall, schema, ...rest }: ModelRequest,
  describesTools: boolean,
): ModelRequest {
  const plain = messages.map((message): ChatMessage => {
    if (message.role === "tool") return { role: "user", content: `The tool's result:\n${message.content}` };
    if (message.role !== "assistant") return message;
    const calls = (message.toolCalls ?? []).map(
      ({ name, args }) => `<tool_call>${JSON.stringify({ name, arguments: args })}</tool_call>`,
    );
    return { role: "assistant", content: [message.content, ...calls].filter(Boolean).join("\n") };
  });
  if (describesTools) plain.unshift({ role: "system", content: guideTo(tools) });
  if (!mayCall && messages.at(-1)?.role === "tool")
    plain.push({ role: "user", content: "You cannot call any more tools. Give your answer now." });
  return { ...rest, messages: plain, tools: [], mayCall: false, schema: mayCall ? undefined : schema };
}

function guideTo(tools: ModelRequest["tools"]): string {
  return `You may call these tools where you need one:
${tools.map(({ name, description, parameters }) => `- ${name}(${signatureOf(parameters)}): ${description}`).join("\n")}
To call one, reply with nothing but <tool_call>{"name": "its name", "arguments": {}}</tool_call>. Otherwise, just answer.`;
}

/** A small model that is shown JSON Schema writes more of it, so only what a signature cannot say is given that way. */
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
