import { BaseCallbackHandler, callbackHandlerPrefersStreaming } from "@langchain/core/callbacks/base";
import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import type {
  BaseLanguageModelInput,
  StructuredOutputMethodOptions,
} from "@langchain/core/language_models/base";
import { BaseChatModel, type BindToolsInput } from "@langchain/core/language_models/chat_models";
import type { ModelProfile } from "@langchain/core/language_models/profile";
import {
  assembleStructuredOutputPipeline,
  createContentParser,
} from "@langchain/core/language_models/structured_output";
import {
  AIMessage,
  AIMessageChunk,
  type AIMessageFields,
  type BaseMessage,
  type MessageContent,
} from "@langchain/core/messages";
import { ChatGenerationChunk, type ChatResult } from "@langchain/core/outputs";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { BYTES_PER_TOKEN, type ModelRequest } from "../../models/model.js";
import { untilAborted } from "../../spec/async.js";
import type { JsonSchema } from "../../spec/data/fields.js";
import { asText, extractJsonObject, isRecord } from "../../spec/values.js";
import { withAmbientConfig } from "../../tools/isolate.js";
import { withoutUnhandledRejection } from "./langchain-tool.js";
import type { IdentifiedReply } from "./model-calls.js";
import { type CallOptions, type SavedReasonings, toRequest } from "./request.js";

/** What all bindings of one step's model share. */
interface Connection {
  ask: (request: ModelRequest) => Promise<IdentifiedReply>;
  reasonings: SavedReasonings;
  /** Aborts when the step has been stopped. */
  stepSignal: AbortSignal;
}

/** The LangChain chat model that a code node is given. Its only way to a model is `ask`. */
export class GatewayChatModel extends BaseChatModel<CallOptions> {
  readonly #connection: Connection;
  readonly #bound: Partial<CallOptions>;

  constructor(connection: Connection, bound: Partial<CallOptions> = {}) {
    super({});
    this.#connection = connection;
    this.#bound = bound;
  }

  _llmType(): string {
    return "awf";
  }

  override get profile(): ModelProfile {
    return { toolCalling: true, structuredOutput: true };
  }

  override bindTools(tools: BindToolsInput[], options?: Partial<CallOptions>): GatewayChatModel {
    return new GatewayChatModel(this.#connection, { ...this.#bound, ...options, tools });
  }

  /** Asks for JSON as an agent node does, which also works with a model that cannot call tools. */
  override withStructuredOutput(given: object, options?: StructuredOutputMethodOptions<boolean>): never {
    const json = toJsonSchema(given as never) as JsonSchema;
    const schema = (
      json.type === undefined && isRecord(json.parameters) ? json.parameters : json
    ) as JsonSchema;
    const model = this.bindTools([], { response_format: { type: "json_schema", json_schema: { schema } } });
    return assembleStructuredOutputPipeline(
      model,
      createContentParser(given as never),
      options?.includeRaw,
    ) as never;
  }

  /** An estimate. LangChain's own count downloads a tokenizer from a host that the user has not configured. */
  override async getNumTokens(content: MessageContent): Promise<number> {
    return Math.ceil(Buffer.byteLength(asText(content)) / BYTES_PER_TOKEN);
  }

  override invoke(input: BaseLanguageModelInput, options?: Partial<CallOptions>): Promise<AIMessageChunk> {
    return withoutUnhandledRejection(super.invoke(input, options));
  }

  /**
   * The reply comes as one chunk. Live text may belong to a request that is then retried, or hold markup that is
   * removed later, so code that built its next prompt from it would ask something else on a rerun.
   */
  override async *_streamIterator(
    input: BaseLanguageModelInput,
    options?: Partial<CallOptions>,
  ): AsyncGenerator<AIMessageChunk> {
    yield chunkOf(await this.invoke(input, options));
  }

  async _generate(
    messages: BaseMessage[],
    given: this["ParsedCallOptions"],
    run?: CallbackManagerForLLMRun,
  ): Promise<ChatResult> {
    const { ask, reasonings, stepSignal } = this.#connection;
    const options = { ...this.#bound, ...given };
    const { signal, stop = [], response_format: format } = options;
    const { request, givenName } = toRequest(messages, options, reasonings);
    // A stopped step refuses the call itself, and in the end stops answering, which ends a loop that catches errors.
    if (stepSignal.aborted) await ask(request);
    signal?.throwIfAborted();

    // This model reports the call to LangChain's callbacks, so the gateway's own report reaches only the relay.
    const relay = run?.handlers.some(callbackHandlerPrefersStreaming) ? new TokenRelay(run) : undefined;
    const asked = withAmbientConfig({ callbacks: relay && [relay] }, () => ask(request));
    const reply = await (signal ? untilAborted(asked, signal) : asked);

    const json = format && format.type !== "text" && request.schema && extractJsonObject(reply.text);
    const text = json
      ? JSON.stringify(json)
      : stop.reduce((kept, end) => kept.split(end)[0] ?? "", reply.text);
    const fields = messageFieldsOf({ ...reply, text }, givenName);
    if (reply.echo) reasonings.set((fields.tool_calls ?? []).map(({ id }) => id).join(), reply.echo);
    // Text that was relayed has an id already, by which listeners match it with the message.
    const message = new AIMessage(relay?.hasRelayed ? { ...fields, id: relay.messageId } : fields);
    if (relay?.hasRelayed) await relay.send(chunkOf({ ...fields, id: message.id, content: "" }));
    return { generations: [{ text, message }] };
  }
}

/** Passes a reply's live text on to the handlers of the code's own call, such as a graph's `messages` stream. */
class TokenRelay extends BaseCallbackHandler {
  name = "awf_token_relay";
  override awaitHandlers = true;
  readonly lc_prefer_streaming = true;
  hasRelayed = false;

  constructor(private readonly run: CallbackManagerForLLMRun) {
    super();
  }

  get messageId(): string {
    return `run-${this.run.runId}`;
  }

  override async handleLLMNewToken(content: string): Promise<void> {
    this.hasRelayed = true;
    await this.send(new AIMessageChunk({ id: this.messageId, content }));
  }

  send(message: AIMessageChunk): Promise<void> {
    const chunk = new ChatGenerationChunk({ text: message.text, message });
    return this.run.handleLLMNewToken(message.text, undefined, undefined, undefined, undefined, { chunk });
  }
}

function messageFieldsOf(reply: IdentifiedReply, givenName: (name: string) => string): AIMessageFields {
  const { id, text, tokens, model } = reply;
  const calls = reply.toolCalls.map(({ name, args }, index) => ({
    id: `call_${id}_${index}`,
    name: givenName(name),
    args,
  }));
  const error = "The arguments are not a JSON object.";
  return {
    id: `msg_${id}`,
    content: text,
    tool_calls: calls.flatMap(({ args, ...call }) =>
      isRecord(args) ? [{ ...call, args, type: "tool_call" }] : [],
    ),
    invalid_tool_calls: calls.flatMap(({ args, ...call }) =>
      isRecord(args) ? [] : [{ ...call, args: asText(args), error, type: "invalid_tool_call" }],
    ),
    usage_metadata: tokens && {
      input_tokens: tokens.inputTokens,
      output_tokens: tokens.outputTokens,
      total_tokens: tokens.inputTokens + tokens.outputTokens,
    },
    response_metadata: { model_name: model, finish_reason: calls.length > 0 ? "tool_calls" : "stop" },
  };
}

function chunkOf(message: AIMessageFields): AIMessageChunk {
  const { id, content, usage_metadata, response_metadata, tool_calls = [] } = message;
  const chunks = tool_calls.map(({ id, name, args }, index) => ({
    id,
    name,
    index,
    args: JSON.stringify(args),
  }));
  return new AIMessageChunk({ id, content, usage_metadata, response_metadata, tool_call_chunks: chunks });
}
