/** The parts of a request that a server can refuse by name, each with the words that it does so in. First match wins. */
const SIGNS = {
  max_tokens:
    /max_tokens.{0,60}(?:not supported|unsupported|not permitted|deprecated)|(?:unsupported|unrecognized|unknown|extra).{0,60}max_tokens/,
  max_completion_tokens:
    /max_completion_tokens.{0,60}(?:not supported|unsupported|not permitted)|(?:unsupported|unrecognized|unknown|extra).{0,60}max_completion_tokens/,
  temperature: /temperature/,
  effort_with_tools: /tools with reasoning_effort/,
  xhigh: /xhigh/,
  effort: /reasoning[_. ](?:effort|value)|\beffort\b|does not support thinking/,
  json_schema: /json_schema|response_format|structured output|grammar/,
  json_object: /json_object|response_format|json mode/,
  stream_options: /stream_options|include_usage/,
  stream:
    /\bstream(?:ing)?\b.{0,60}(?:not supported|unsupported|not allowed)|(?:not support|unsupported|verified to).{0,60}\bstream/,
  images: /image_url|image input|multimodal|support (?:images?|vision)/,
  tools:
    /not support (?:tools|tool use|function)|tool choice requires|tools param requires|tools?\b.{0,60} not supported|support tool use/,
  system:
    /system.{0,60} (?:role|instruction|message)s?\b.{0,60}not|role.{0,60}not support.{0,60}system|roles must alternate/,
};

/** `long_text` is a text to embed or rerank that passes the model's few tokens. */
export type Quirk = keyof typeof SIGNS | "long_text";

/** A prompt that is too long, and a bad value, are refused in words that name these parts too. */
const BAD_VALUE =
  /context (?:length|size|window)|too (?:large|long)|\brange\b|\bbetween\b|(?:less|greater) than|(?:min|max)imum value|base64|decod/;

/** The part of a request that a refusal names, among those that the request had. */
export function quirkIn(words: string, used: Partial<Record<Quirk, unknown>>): Quirk | undefined {
  // Some servers repeat the request, whose own words say nothing of what they lack.
  const text = words.toLowerCase().replace(/["']input["']:.*/s, "");
  if (BAD_VALUE.test(text)) return undefined;
  return (Object.keys(SIGNS) as (keyof typeof SIGNS)[]).find(
    (quirk) => used[quirk] !== undefined && used[quirk] !== false && SIGNS[quirk].test(text),
  );
}

/** What a user should know, where doing without a part changes the answer. */
export const LOSSES: Partial<Record<Quirk, string>> = {
  temperature: "takes no temperature, so none is sent",
  effort: "takes no effort, so none is sent",
  effort_with_tools: "takes no effort beside tools, so it does not reason in those turns",
  xhigh: "does not know the effort xhigh, so high is sent",
  images: "takes no images, so they are left out",
  tools: "has no tool calls of its own, so its tools are described in the prompt",
};
