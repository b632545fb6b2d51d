/** Turns what LangChain gives a chat model into a request that is the same whenever the code runs again. */
import type { BaseChatModelCallOptions, BindToolsInput } from "@langchain/core/language_models/chat_models";
import type { AIMessage, BaseMessage, ToolMessage } from "@langchain/core/messages";
import { convertToOpenAITool } from "@langchain/core/utils/function_calling";
import type { ChatMessage, ModelRequest, SavedReasoning, ToolSpec } from "../../models/model.js";
import { withAcceptedSchema } from "../../models/tool-schema.js";
import type { JsonSchema } from "../../spec/data/fields.js";
import { AwfError } from "../../spec/errors.js";
import { isRecord, type Scope, valueAt } from "../../spec/values.js";
import { formatPromptFor } from "../agent/reply-shape.js";

export interface CallOptions extends BaseChatModelCallOptions {
  tools?: BindToolsInput[];
  /** OpenAI's form, which `createAgent` uses for its `responseFormat`. */
  response_format?: { type: string; json_schema?: { schema?: JsonSchema } };
}

/** The reasoning that came with each reply, by the ids of the reply's tool calls. */
export type SavedReasonings = Map<string, SavedReasoning>;

export interface Translation {
  request: ModelRequest;
  /** The code's name for a tool that the model has called. */
  givenName: (name: string) => string;
}

/** LangChain names the tool for a structured response with a counter of the whole process. */
const COUNTED_NAME = /^extract-\d+$/;
const ROLES: Record<string, ChatMessage["role"]> = {
  system: "system",
  developer: "system",
  ai: "assistant",
  assistant: "assistant",
  tool: "tool",
};

export function toRequest(given: BaseMessage[], options: CallOptions, saved: SavedReasonings): Translation {
  const { tool_choice: choice, response_format: format } = options;
  const specs = (options.tools ?? []).map(toolSpecOf);
  const counted = specs.map(({ name }) => name).filter((name) => COUNTED_NAME.test(name));
  const sentName = (name: string): string =>
    COUNTED_NAME.test(name) ? `extract-${counted.indexOf(name) + 1}` : name;
  const givenName = (name: string): string => counted.find((one) => sentName(one) === name) ?? name;

  // Not every server can force a call, so the model is told to make one.
  const named = isRecord(choice) ? (valueAt(choice, "function.name") ?? choice.name) : choice;
  const forced = specs.find(({ name }) => name === named);
  const mustCall = forced !== undefined || (specs.length > 0 && (choice === "any" || choice === "required"));
  const tools = (forced ? [forced] : specs).map((spec) =>
    withAcceptedSchema({ ...spec, name: sentName(spec.name) }),
  );
  const { $schema: _, ...schema } = format?.json_schema?.schema ?? { type: "object" };
  const isJson = format !== undefined && format.type !== "text";
  const instructions = [
    mustCall && "Reply by calling a tool, and not with text.",
    isJson && formatPromptFor(schema),
  ];

  const messages = withInstructions(
    toMessages(given, sentName, saved),
    instructions.filter(Boolean).join("\n\n"),
  );
  const goal = messages.findLast(({ role }) => role === "user")?.content ?? "";
  const request: ModelRequest = {
    messages,
    tools,
    mayCall: tools.length > 0 && choice !== "none",
    schema: isJson && schema.properties ? schema : undefined,
    material: { goal, values: [] },
  };
  return { request, givenName };
}

function toolSpecOf(tool: BindToolsInput): ToolSpec {
  const converted: Scope = { ...convertToOpenAITool(tool) };
  const { name, description = "", parameters, input_schema } = (converted.function ?? converted) as Scope;
  const schema = parameters ?? input_schema ?? (converted.function && { type: "object", properties: {} });
  if (typeof name !== "string" || !isRecord(schema))
    throw new AwfError(
      "bad_value",
      "A code node's model takes tools with a name and a schema, and not those that a provider runs.",
    );
  const { $schema: _, ...rest } = schema;
  return { name, description: String(description), parameters: rest };
}

/** Leaves out the ids of messages, numbers the tool calls anew, and puts their results in the order of the calls. */
function toMessages(
  given: BaseMessage[],
  sentName: (name: string) => string,
  saved: SavedReasonings,
): ChatMessage[] {
  const ids = new Map<string | undefined, string>();
  const messages: ChatMessage[] = [];
  let count = 0;
  for (const message of given) {
    const role = ROLES[message.type === "generic" ? Reflect.get(message, "role") : message.type] ?? "user";
    const { text: content } = message;
    if (role === "system") messages.push({ role, content });
    else if (role === "user") messages.push({ role, content, images: imagesOf(message) });
    else if (role === "assistant") {
      const calls = (message as AIMessage).tool_calls ?? [];
      const toolCalls = calls.map(({ id, name, args }) => {
        const own = `call${10_000 + count++}`;
        ids.set(id, own);
        return { name: sentName(name), args, id: own };
      });
      const echo = saved.get(calls.map(({ id }) => id).join());
      messages.push(calls.length > 0 ? { role, content, toolCalls, echo } : { role, content });
    } else {
      const id = ids.get((message as ToolMessage).tool_call_id) ?? "call00000";
      const before = messages.findLastIndex((other) => other.role !== "tool" || other.id <= id);
      messages.splice(before + 1, 0, { role, content, id });
    }
  }
  return messages;
}

/** Throws for content that cannot be sent, since leaving it out would give an answer to another question. */
function imagesOf({ content }: BaseMessage): string[] | undefined {
  const blocks: Scope[] = typeof content === "string" ? [] : content;
  const images = blocks
    .filter(({ type }) => type !== "text")
    .map((block) => {
      const { type, data, mimeType = block.mime_type } = block;
      const inline = typeof data === "string" ? `data:${String(mimeType)};base64,${data}` : block.url;
      const url = type === "image" ? inline : (valueAt(block, "image_url.url") ?? block.image_url);
      if (typeof url === "string" && url.startsWith("data:")) return url;
      const message = `A code node's model takes text, and images as base64 data. It cannot send this ${String(type)} block.`;
      throw new AwfError("bad_value", message);
    });
  return images.length > 0 ? images : undefined;
}

function withInstructions(messages: ChatMessage[], instructions: string): ChatMessage[] {
  const [first, ...rest] = messages;
  if (!instructions) return messages;
  if (first?.role !== "system") return [{ role: "system", content: instructions }, ...messages];
  return [{ role: "system", content: `${first.content}\n\n${instructions}` }, ...rest];
}
