/** OpenAI's Responses API. The server stores nothing: each request carries the whole conversation. */
import { AwfError } from "../../../spec/errors.js";
import { asText, clip, isEmpty, tryParseJson } from "../../../spec/values.js";
import { type ErrorHints, errorFromBody } from "../../gateway/failures.js";
import type { ChatMessage, ModelReply, ModelRequest, SavedReasoning, SendOptions } from "../../model.js";
import { parseFinishReason, tokensFrom } from "../shared/finish-and-usage.js";
import { providerCallIds } from "../shared/saved-reasoning.js";
import {
  argumentsText,
  commonFeatures,
  type Dialect,
  hasUniqueIds,
  sentOptions,
  type WireOptions,
  type WireRequest,
} from "./common.js";

/** A message, a function call or a piece of reasoning. */
interface Item {
  type: string;
  /** Whether a message is intermediate `commentary` or the `final_answer`. */
  phase?: string | null;
  content?: { type: string; text?: string; refusal?: string }[] | null;
  encrypted_content?: string | null;
  call_id?: string;
  name?: string;
  arguments?: unknown;
}

interface ResponseBody {
  status?: string;
  service_tier?: string | null;
  error?: unknown;
  incomplete_details?: { reason?: string } | null;
  output?: Item[] | null;
  usage?: {
    input_tokens?: unknown;
    output_tokens?: unknown;
    total_tokens?: unknown;
    input_tokens_details?: { cached_tokens?: unknown; cache_write_tokens?: unknown } | null;
    output_tokens_details?: { reasoning_tokens?: unknown } | null;
  } | null;
}

interface StreamEvent {
  type?: string;
  error?: unknown;
  delta?: string;
  item?: Item;
  response?: ResponseBody;
}

export function responsesRequest(request: ModelRequest, sending: WireOptions, dialect: Dialect): WireRequest {
  const { messages, tools, mayCall } = request;
  const { lacks, outputLimit, onText } = sending;
  const hasTools = tools.length > 0;
  const options = sentOptions(request, sending, dialect);
  const { stream, effort, temperature, format } = options;

  const body = {
    model: dialect.model,
    input: inputOf(messages),
    store: false,
    include: hasTools && !lacks.has("include") ? ["reasoning.encrypted_content"] : undefined,
    stream,
    max_output_tokens: outputLimit,
    temperature,
    service_tier: dialect.serviceTier,
    reasoning: effort && { effort },
    // Strict mode would make every optional argument required.
    tools: hasTools ? tools.map((tool) => ({ type: "function", ...tool, strict: false })) : undefined,
    tool_choice: hasTools && !mayCall ? "none" : undefined,
    text: format && { format },
  };
  return {
    path: "/responses",
    body,
    features: {
      ...commonFeatures(request, options),
      include: body.include,
      responses: dialect.api === undefined,
    },
    join: (events, progress) => joinEvents(events, onText, progress),
    toReply: (answer, modelId) => toReply(answer, modelId, outputLimit),
  };
}

function inputOf(messages: ChatMessage[]): unknown[] {
  const idOfCall = providerCallIds(messages);
  return messages.flatMap((message): unknown[] => {
    const { role, content } = message;
    if (message.role === "tool")
      return [{ type: "function_call_output", call_id: idOfCall(message.id), output: content }];
    if (message.role === "user" && message.images?.length) {
      const images = message.images.map((image_url) => ({ type: "input_image", image_url, detail: "auto" }));
      return [{ role, content: [...images, { type: "input_text", text: content }] }];
    }
    if (message.role !== "assistant" || !message.toolCalls) return [{ role, content }];
    const calls = message.toolCalls.map(({ id, name, args }) => callItem(idOfCall(id), name, args));
    return message.echo?.items ?? [...(content ? [{ role, content }] : []), ...calls];
  });
}

function callItem(call_id: string | undefined, name: string | undefined, args: unknown): object {
  return { type: "function_call", call_id, name, arguments: argumentsText(args) };
}

/** The last event holds the whole response, but some servers omit the items that they already streamed. */
async function joinEvents(
  events: AsyncIterable<string>,
  onText: SendOptions["onText"],
  progress: ErrorHints,
): Promise<ResponseBody> {
  const items: Item[] = [];
  let answer: ResponseBody | undefined;
  for await (const data of events) {
    if (data === "[DONE]") continue;
    const event = JSON.parse(data) as StreamEvent;
    if (event.error || event.type === "error") throw errorFromBody(event.error ?? event);
    progress.hadBegun = true;
    if (event.type === "response.output_text.delta" && event.delta) onText?.(event.delta);
    if (event.type === "response.output_item.done" && event.item) items.push(event.item);
    if (/^response\.(completed|incomplete|failed)$/.test(event.type ?? "")) answer = event.response;
  }
  if (!answer) throw new Error("its stream broke off");
  return { ...answer, output: answer.output?.length ? answer.output : items };
}

function toReply(given: unknown, modelId: string, outputLimit: number): ModelReply {
  const {
    status = "completed",
    error,
    incomplete_details,
    output,
    usage,
    service_tier,
  } = (given ?? {}) as ResponseBody;
  if (error) throw errorFromBody(error);
  if (!Array.isArray(output))
    throw new AwfError("unavailable", `its answer is not a response: ${clip(asText(given), 300)}`);
  if (status !== "completed" && status !== "incomplete") throw new Error(`it ended as "${status}"`);

  const messages = output.filter(({ type }) => type === "message");
  const answers = messages.filter(({ phase }) => phase !== "commentary");
  const calls = output.filter(({ type }) => type === "function_call");
  const isRefused = messages.some(({ content }) => content?.some(({ type }) => type === "refusal"));
  const tokens = tokensFrom({
    input: usage?.input_tokens,
    output: usage?.output_tokens,
    total: usage?.total_tokens,
    cacheRead: usage?.input_tokens_details?.cached_tokens,
    cacheWrite: usage?.input_tokens_details?.cache_write_tokens,
    reasoning: usage?.output_tokens_details?.reasoning_tokens,
  });
  const { refusal } = parseFinishReason(isRefused ? "refusal" : incomplete_details?.reason);
  return {
    text: (calls.length > 0 ? messages : answers).map(textOf).join("\n\n"),
    toolCalls: calls.map(({ name = "", arguments: args }) => ({ name, args })),
    // Ollama reports a reply as complete even if the output limit truncated it.
    cutOff: !refusal && (status === "incomplete" || (tokens?.outputTokens ?? 0) >= outputLimit),
    refusal,
    tokens,
    isFlex: service_tier === "flex" || undefined,
    echo: calls.length > 0 ? reasoningToSave(output, calls, modelId) : undefined,
  };
}

function textOf({ content }: Item): string {
  return (content ?? []).map(({ text, refusal }) => text ?? refusal ?? "").join("");
}

/** Only reasoning keeps its id. The server would look up any other item by id, and it has stored none. */
function reasoningToSave(output: Item[], calls: Item[], from: string): SavedReasoning | undefined {
  if (!hasUniqueIds(calls.map(({ call_id }) => call_id))) return undefined;
  const items = output.flatMap((item): unknown[] => {
    const { type, phase, content, encrypted_content: encrypted } = item;
    if (type === "function_call")
      return [callItem(item.call_id, item.name, tryParseJson(asText(item.arguments)))];
    if (type === "message") return [{ role: "assistant", content: textOf(item), phase: phase ?? undefined }];
    return type === "reasoning" && (encrypted || !isEmpty(content)) ? [{ ...item, status: undefined }] : [];
  });
  return { from, message: {}, calls: calls.map(({ call_id }) => ({ id: call_id })), items };
}
