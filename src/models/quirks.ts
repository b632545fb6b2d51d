/** Request features that a server may reject, each with a pattern for its error. The first match wins. */
const REJECTIONS = {
  effort_with_tools: /tools with reasoning_effort/,
  /** The whole chat completions API. */
  chat: /\/responses\b|responses (?:api|endpoint)|not a chat model|chatcompletion operation does not work|not accessible via the \/chat/,
  /** The model's earlier reasoning. */
  echo: /bound to a different conversation|invalid .?signature.? in .?thinking|thinking.{0,60}cannot be modified|encrypted content.{0,200}could not be|item with id .rs_/,
  /** The request for encrypted reasoning, which a model that does not reason rejects. */
  include: /encrypted content is not supported|reasoning\.encrypted_content/,
  /** Tools that are listed but may not be called. Some servers reject this only together with a schema. */
  tool_choice:
    /tool_choice|toolconfig field must be defined|without .tools=|combined with tool|function calling with a response mime/,
  max_tokens:
    /max_tokens.{0,60}(?:not supported|unsupported|not permitted|deprecated)|(?:unsupported|unrecognized|unknown|extra).{0,60}max_tokens/,
  max_completion_tokens:
    /max_completion_tokens.{0,60}(?:not supported|unsupported|not permitted)|(?:unsupported|unrecognized|unknown|extra).{0,60}max_completion_tokens/,
  temperature: /temperature/,
  xhigh: /xhigh/,
  effort: /reasoning[_. ](?:effort|value)|\beffort\b|does not support thinking/,
  json_schema: /json_schema|response_format|text\.format|structured output|grammar/,
  json_object: /json_object|response_format|text\.format|json mode/,
  stream_options: /stream_options|include_usage/,
  stream:
    /\bstream(?:ing)?\b.{0,60}(?:not supported|unsupported|not allowed)|(?:not support|unsupported|verified to).{0,60}\bstream/,
  images: /image_url|image input|multimodal|support (?:images?|vision)/,
  tools:
    /not support (?:tools|tool use|function)|tool choice requires|tools param requires|tools?\b.{0,60} not supported|support tool use/,
  system:
    /system.{0,60} (?:role|instruction|message)s?\b.{0,60}not|role.{0,60}not support.{0,60}system|roles must alternate/,
};

/**
 * A request feature that a model does not support. Besides those above, there are:
 * - `responses`: the Responses API.
 * - `long_text`: a text to embed or rerank that exceeds the model's small context window.
 * - `short_limit`: the default output limit, which the model's reasoning uses up.
 * - `long_limit`: the higher output limit for reasoning models, which the server rejects.
 */
export type Quirk = keyof typeof REJECTIONS | "responses" | "long_text" | "short_limit" | "long_limit";
export type Quirks = ReadonlySet<Quirk>;

/** Errors about a long prompt or an invalid value can name a feature that the server does support. */
const BAD_VALUE =
  /context (?:length|size|window)|too (?:large|long)|\brange\b|\bbetween\b|(?:less|greater) than|(?:min|max)imum value|base64|decod/;

/** Returns the feature that an error message rejects, among those that the request used. */
export function quirkFromError(message: string, used: Partial<Record<Quirk, unknown>>): Quirk | undefined {
  // Some servers quote the request in the error. That text must not be matched.
  const text = message.toLowerCase().replace(/["']input["']:.*/s, "");
  if (BAD_VALUE.test(text)) return undefined;
  return (Object.keys(REJECTIONS) as (keyof typeof REJECTIONS)[]).find(
    (quirk) => used[quirk] !== undefined && used[quirk] !== false && REJECTIONS[quirk].test(text),
  );
}

/** The Responses API is used if the user chose it, or if the chat completions API rejected the request. */
export function usesResponses({ api }: { api?: string }, lacks: Quirks, hasTools: boolean): boolean {
  if (api) return api === "responses";
  const isRejected = lacks.has("chat") || (lacks.has("effort_with_tools") && hasTools);
  return isRejected && !lacks.has("responses");
}

export function supportedEffort({ effort }: { effort?: string }, lacks: Quirks): string | undefined {
  if (lacks.has("effort")) return undefined;
  return effort === "xhigh" && lacks.has("xhigh") ? "high" : effort;
}

/** Warnings for the features whose absence changes the answer. */
export const QUIRK_WARNINGS: Partial<Record<Quirk, string>> = {
  temperature: "takes no temperature, so none is sent",
  effort: "takes no effort, so none is sent",
  effort_with_tools:
    "cannot reason beside tools in chat completions, so its reasoning is turned off for agents with tools. The Responses API would allow both",
  echo: "refused its own earlier reasoning, so the request was sent again without it",
  long_limit: "does not take the higher output limit that its reasoning may need, so it gets the usual one",
  xhigh: "does not know the effort xhigh, so high is sent",
  images: "takes no images, so they are left out",
  tools: "has no built-in tool calling, so awf describes the tools in the prompt",
};
