/**
 * A model's reasoning is sent back with the tool calls that it led to. Anthropic signs that reasoning
 * together with the preceding tools and messages, and rejects it if any of them changes. So the reasoning is
 * stored (as `echo`) with a hash of that prefix, and is sent back in full only while the hash matches.
 */
import { createHash, type Hash } from "node:crypto";
import { asText, isRecord } from "../../../spec/values.js";
import { type ChatMessage, hasSavedReasoning, type ModelRequest, type SavedReasoning } from "../../model.js";

type Conversation = Pick<ModelRequest, "tools" | "messages">;

const hashOfTools = ({ tools }: Conversation): Hash => createHash("sha256").update(JSON.stringify(tools));
const digestOf = (hash: Hash): string => hash.copy().digest("base64url").slice(0, 16);

export function prefixHash(sent: Conversation): string {
  const hash = hashOfTools(sent);
  for (const message of sent.messages) hash.update(JSON.stringify(message));
  return digestOf(hash);
}

/** Removes reasoning whose prefix has changed, or all reasoning if `dropsAll` is set. */
export function withoutStaleReasoning(conversation: Conversation, dropsAll: boolean): ChatMessage[] {
  const { messages } = conversation;
  if (!hasSavedReasoning(conversation)) return messages;
  const hash = hashOfTools(conversation);
  return messages.map((given) => {
    const echo = given.role === "assistant" ? given.echo : undefined;
    const isStale = echo && (dropsAll || echo.prefix !== digestOf(hash));
    const message = isStale ? { ...given, echo: requiredPartOf(echo) } : given;
    hash.update(JSON.stringify(message));
    return message;
  });
}

/** Gemini rejects a tool call sent back without its signature, and DeepSeek without `reasoning_content`. */
function requiredPartOf({ from, message, calls }: SavedReasoning): SavedReasoning {
  const signatures = [message.reasoning_details]
    .flat()
    .filter((detail) => isRecord(detail) && asText(detail.format).startsWith("google"));
  const required = {
    extra_content: message.extra_content,
    reasoning_content: "reasoning_content" in message ? "" : undefined,
    reasoning_details: signatures.length > 0 ? signatures : undefined,
  };
  return { from, message: required, calls };
}

/** Maps awf's tool call ids to the provider's own, which the model's reasoning can refer to. */
export function providerCallIds(messages: ChatMessage[]): (id: string) => string {
  const ids = new Map<string, string>();
  for (const { toolCalls = [], echo } of messages.filter((message) => message.role === "assistant"))
    for (const [index, { id }] of toolCalls.entries()) ids.set(id, asText(echo?.calls[index]?.id));
  return (id) => ids.get(id) || id;
}
