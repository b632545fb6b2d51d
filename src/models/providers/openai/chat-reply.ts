import { AwfError } from "../../../spec/errors.js";
import { asText, clip, isEmpty, isRecord } from "../../../spec/values.js";
import { type ErrorHints, errorFromBody } from "../../gateway/failures.js";
import type { ModelReply, SavedReasoning } from "../../model.js";
import { parseFinishReason, tokensFrom } from "../shared/finish-and-usage.js";
import { hasUniqueIds } from "./common.js";

interface WireCall {
  index?: number;
  id?: string;
  function?: { name?: string; arguments?: unknown };
  extra_content?: unknown;
}

interface Message {
  content?: unknown;
  refusal?: string | null;
  tool_calls?: WireCall[] | null;
  reasoning_content?: string | null;
  reasoning?: string | null;
  reasoning_details?: Record<string, unknown>[] | null;
  extra_content?: unknown;
}

/** A chat completion, or one chunk of a streamed one. Servers may omit any field. */
interface Completion {
  object?: string;
  service_tier?: string | null;
  error?: unknown;
  choices?: { message?: Message; delta?: Message; finish_reason?: string | null; error?: unknown }[];
  usage?: {
    prompt_tokens?: unknown;
    completion_tokens?: unknown;
    total_tokens?: unknown;
    prompt_cache_hit_tokens?: unknown;
    prompt_tokens_details?: { cached_tokens?: unknown; cache_write_tokens?: unknown } | null;
    completion_tokens_details?: { reasoning_tokens?: unknown } | null;
  } | null;
}

const REASONING_FIELDS = ["reasoning_content", "reasoning", "reasoning_details", "extra_content"] as const;

export function toReply(answer: unknown, modelId: string, outputLimit: number): ModelReply {
  const completion = (answer ?? {}) as Completion;
  throwIfError(completion);
  const { message, finish_reason: finishReason } = completion.choices?.[0] ?? {};
  if (!message)
    throw new AwfError("unavailable", `its answer is not a chat completion: ${clip(asText(answer), 300)}`);
  const calls = message.tool_calls ?? [];
  const { usage } = completion;
  const tokens = tokensFrom({
    input: usage?.prompt_tokens,
    output: usage?.completion_tokens,
    total: usage?.total_tokens,
    cacheRead: usage?.prompt_tokens_details?.cached_tokens || usage?.prompt_cache_hit_tokens,
    cacheWrite: usage?.prompt_tokens_details?.cache_write_tokens,
    reasoning: usage?.completion_tokens_details?.reasoning_tokens,
  });
  // If the server gives no finish reason, infer truncation from the token count.
  const presumed = (tokens?.outputTokens ?? 0) >= outputLimit ? "length" : "stop";
  return {
    text: message.refusal || textOf(message.content),
    toolCalls: calls.map((call) => ({ name: call.function?.name ?? "", args: call.function?.arguments })),
    ...parseFinishReason(message.refusal ? "refusal" : finishReason || presumed),
    tokens,
    isFlex: completion.service_tier === "flex" || undefined,
    echo: calls.length > 0 ? reasoningToSave(message, calls, modelId) : undefined,
  };
}

/** A 200 response can contain an error. */
function throwIfError(completion: Completion): void {
  const inner = completion.error ?? completion.choices?.[0]?.error;
  if (inner || completion.object === "error") throw errorFromBody(inner || completion);
}

/** Some servers return a list of parts, which may include reasoning. */
function textOf(content: unknown): string {
  if (!Array.isArray(content)) return asText(content);
  return content.map((part) => (isRecord(part) && part.type === "text" ? asText(part.text) : "")).join("");
}

function reasoningToSave(message: Message, calls: WireCall[], from: string): SavedReasoning | undefined {
  const fields = REASONING_FIELDS.flatMap((key) => (message[key] == null ? [] : [[key, message[key]]]));
  if (fields.length === 0 && calls.every((call) => isEmpty(call.extra_content))) return undefined;
  const hasIds = hasUniqueIds(calls.map(({ id }) => id));
  const callFields = calls.map(({ id, extra_content }) => ({ ...(hasIds && { id }), extra_content }));
  return { from, message: Object.fromEntries(fields), calls: callFields };
}

/** Assembles a streamed completion, which must have a finish reason, or both usage and `[DONE]`. */
export async function joinChunks(
  events: AsyncIterable<string>,
  onText: ((text: string) => void) | undefined,
  progress: ErrorHints,
): Promise<Completion> {
  const message: Message = {};
  let finishReason: string | undefined;
  let usage: Completion["usage"];
  let tier: Completion["service_tier"];
  let isDone = false;
  for await (const data of events) {
    isDone ||= data === "[DONE]";
    if (isDone) continue;
    const chunk = JSON.parse(data) as Completion;
    throwIfError(chunk);
    const { delta = {}, finish_reason: reason } = chunk.choices?.[0] ?? {};
    progress.hadBegun = true;
    finishReason = reason || finishReason;
    usage = chunk.usage ?? usage;
    tier = chunk.service_tier ?? tier;
    addDelta(message, { ...delta, content: textOf(delta?.content) });
    if (textOf(delta?.content)) onText?.(textOf(delta.content));
  }
  if (!finishReason && !(isDone && usage)) throw new Error("its stream broke off");
  return { choices: [{ message, finish_reason: finishReason }], usage, service_tier: tier };
}

function addDelta(message: Message, delta: Message): void {
  for (const key of ["content", "refusal", "reasoning_content", "reasoning"] as const) {
    if (typeof delta[key] === "string") message[key] = asText(message[key]) + delta[key];
  }
  message.extra_content = delta.extra_content ?? message.extra_content;
  for (const detail of delta.reasoning_details ?? []) addDetail((message.reasoning_details ??= []), detail);
  for (const part of delta.tool_calls ?? []) addCall((message.tool_calls ??= []), part);
}

/** The chunks of one reasoning block share a type and an index, and the signature comes last. */
function addDetail(details: Record<string, unknown>[], piece: Record<string, unknown>): void {
  const last = details.at(-1);
  const key = ["text", "summary"].find((name) => piece.type === `reasoning.${name}`);
  if (!last || !key || last.type !== piece.type || last.index !== piece.index)
    return void details.push({ ...piece });
  const given = Object.entries(piece).filter(([, value]) => !isEmpty(value));
  Object.assign(last, Object.fromEntries(given), { [key]: asText(last[key]) + asText(piece[key]) });
}

/** Some servers give every call the index 0, or none, so a new id or name also starts a new call. */
function addCall(calls: WireCall[], part: WireCall): void {
  const { name, arguments: args } = part.function ?? {};
  const open = calls.findLast(({ index }) => part.index === undefined || index === part.index);
  const isNew = !open || (part.id && open.id ? part.id !== open.id : Boolean(name && open.function?.name));
  if (isNew) return void calls.push({ ...part, function: { name, arguments: asText(args) } });
  open.id ||= part.id;
  open.extra_content ??= part.extra_content;
  open.function = {
    name: open.function?.name || name,
    arguments: asText(open.function?.arguments) + asText(args),
  };
}
