import { callbackHandlerPrefersStreaming } from "@langchain/core/callbacks/base";
import { CallbackManager } from "@langchain/core/callbacks/manager";
import { AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { ensureConfig } from "@langchain/core/runnables";
import type { Model, ModelReply, ModelRequest } from "../model.js";
import { toLangChain } from "../providers/langchain.js";

/** Reports one request to LangChain's callbacks, which also feed `graph.stream` and `streamEvents`. */
interface Trace {
  /** Set if a callback handler wants the reply streamed. */
  onText?: (text: string) => void;
  end(reply: ModelReply): Promise<void>;
  fail(error: Error): Promise<void>;
}

/** Returns undefined if no handler is listening, or if the model reports its own requests. */
export async function beginTrace(
  model: Model,
  { messages }: ModelRequest,
  about: { agent: string; path: string },
): Promise<Trace | undefined> {
  const { callbacks, tags, metadata } = ensureConfig();
  if (model.tracesItself || !callbacks) return undefined;
  const extra = { ...about, ls_provider: model.provider, ls_model_name: model.name, ls_model_type: "chat" };
  const manager = CallbackManager.configure(callbacks, undefined, tags, undefined, metadata, extra);
  if (!manager?.handlers.length) return undefined;
  const serialised = { lc: 1, type: "not_implemented" as const, id: ["awf", model.provider] };
  const [run] = await manager.handleChatModelStart(serialised, [messages.map(toLangChain)]);
  if (!run) return undefined;

  const id = `run-${run.runId}`;
  let pending = Promise.resolve();
  const onText = (text: string): void => {
    const chunk = new ChatGenerationChunk({ text, message: new AIMessageChunk({ id, content: text }) });
    pending = pending.then(() =>
      run.handleLLMNewToken(text, undefined, undefined, undefined, undefined, { chunk }),
    );
  };
  return {
    onText: manager.handlers.some(callbackHandlerPrefersStreaming) ? onText : undefined,
    async end({ text, tokens }) {
      const { inputTokens: input = 0, outputTokens: output = 0 } = tokens ?? {};
      const usage = tokens && { input_tokens: input, output_tokens: output, total_tokens: input + output };
      const generation = { text, message: new AIMessage({ id, content: text, usage_metadata: usage }) };
      await pending.then(() => run.handleLLMEnd({ generations: [[generation]] }));
    },
    fail: (error) => pending.then(() => run.handleLLMError(error)),
  };
}
