import { BaseChatModel, type BaseChatModelCallOptions } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import type { Runnable } from "@langchain/core/runnables";
import { AwfError } from "../../spec/errors.js";
import { plural } from "../../spec/values.js";

/** A request that the model received. */
export interface ScriptedRequest {
  messages: { role: string; content: string }[];
  /** The last user message. */
  prompt: string;
  /** The names of the tools that the model may call. */
  tools: string[];
}

/** Text, JSON, tool calls, or an error to throw. */
export type ScriptedReply =
  string | { json: unknown } | { toolCalls: { name: string; args: Record<string, unknown> }[] } | Error;

type Answer = (request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply>;

interface CallOptions extends BaseChatModelCallOptions {
  tools?: { function: { name: string } }[];
}

const ROLES: Record<string, string> = { human: "user", ai: "assistant" };

export class ScriptedModel extends BaseChatModel<CallOptions> {
  /** Every request so far, in order. */
  readonly requests: ScriptedRequest[] = [];
  readonly maxTokens = 4096;

  constructor(private readonly script: readonly (ScriptedReply | Answer)[] | Answer) {
    super({});
  }

  /** Throws if the script has unused replies. */
  assertFinished(): void {
    const unused = typeof this.script === "function" ? 0 : this.script.length - this.requests.length;
    if (unused > 0) throw new Error(`The script has ${plural(unused, "step")} that no request reached.`);
  }

  _llmType(): string {
    return "scripted";
  }

  override bindTools(tools: unknown[]): Runnable {
    return this.withConfig({ tools } as CallOptions);
  }

  async _generate(sent: BaseMessage[], { tools = [] }: this["ParsedCallOptions"]): Promise<ChatResult> {
    const messages = sent.map(({ type, text }) => ({ role: ROLES[type] ?? type, content: text }));
    const prompt = messages.findLast(({ role }) => role === "user")?.content ?? "";
    const request = { messages, prompt, tools: tools.map((tool) => tool.function.name) };
    const index = this.requests.push(request) - 1;
    const step = typeof this.script === "function" ? this.script : this.script[index];
    if (step === undefined)
      throw new AwfError("endpoint", `The script has no reply for request ${index + 1}.`);
    const reply = typeof step === "function" ? await step(request) : step;
    if (reply instanceof Error) throw reply;
    if (typeof reply !== "string" && !("json" in reply) && !("toolCalls" in reply)) {
      throw new AwfError(
        "endpoint",
        `Reply ${index + 1} of the script must be text, { json } or { toolCalls }.`,
      );
    }

    const text = typeof reply === "string" ? reply : "json" in reply ? JSON.stringify(reply.json) : "";
    const calls = typeof reply === "object" && "toolCalls" in reply ? reply.toolCalls : [];
    const input = Math.ceil(messages.reduce((sum, { content }) => sum + content.length, 1) / 4);
    const output = Math.ceil(text.length / 4);
    const usage = { input_tokens: input, output_tokens: output, total_tokens: input + output };
    const message = new AIMessage({ content: text, tool_calls: calls, usage_metadata: usage });
    return { generations: [{ text, message }] };
  }
}

/** A chat model that returns these replies in order, or calls a function. A token is four characters. */
export function scriptedModel(script: readonly (ScriptedReply | Answer)[] | Answer): ScriptedModel {
  return new ScriptedModel(script);
}
