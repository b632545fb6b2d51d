/**
 * A model's reasoning goes back to it with the tool calls that it led to. Anthropic signs that reasoning together with
 * the tools and messages before it, and refuses it once any of those has changed. So each echo is stored with a hash of
 * what preceded it, and is sent back whole only while that hash still holds.
 */
import { createHash, type Hash } from "node:crypto";
import { asText, isRecord } from "../../../spec/values.js";
import { type ChatMessage, type Echo, hasEcho, type ModelRequest } from "../../model.js";

type Conversation = Pick<ModelRequest, "tools" | "messages">;

const hashOfTools = ({ tools }: Conversation): Hash => createHash("sha256").update(JSON.stringify(tools));
const digestOf = (hash: Hash): string => hash.copy().digest("base64url").slice(0, 16);

/** What the echo of the reply to this request is bound to. */
export function prefixOf(sent: Conversation): string {
  const hash = hashOfTools(sent);
  for (const message of sent.messages) hash.update(JSON.stringify(message));
  return digestOf(hash);
}

/** The messages, without the reasoning whose prefix has changed. With `dropsAll`, without any. */
export function withoutStaleReasoning(conversation: Conversation, dropsAll: boolean): ChatMessage[] {
  const { messages } = conversation;
  if (!hasEcho(conversation)) return messages;
  const hash = hashOfTools(conversation);
  return messages.map((given) => {
    const echo = given.role === "assistant" ? given.echo : undefined;
    const isStale = echo && (dropsAll || echo.prefix !== digestOf(hash));
    const message = isStale ? { ...given, echo: requiredPartOf(echo) } : given;
    hash.update(JSON.stringify(message));
    return message;
  });
}

/** Gemini refuses a tool call that comes back without its signature, and DeepSeek one without `reasoning_content`. */
function requiredPartOf({ from, message, calls }: Echo): Echo {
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

/** For each of awf's own ids of a tool call, the id that goes to the provider. Its reasoning can refer to those. */
export function callIdsOf(messages: ChatMessage[]): (id: string) => string {
  const pairs = messages.flatMap((message) =>
    message.role === "assistant"
      ? (message.toolCalls ?? []).map(
          ({ id }, index) => [id, asText(message.echo?.calls[index]?.id)] as const,
        )
      : [],
  );
  const ids = new Map(pairs);
  return (id) => ids.get(id) || id;
}
