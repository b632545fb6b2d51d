import { z } from "zod";
import type { Conversation } from "../../memory/recall.js";
import { parse } from "../../spec/errors.js";

const content = z
  .union([z.string(), z.array(z.looseObject({ type: z.string(), text: z.string().optional() }))])
  .nullish()
  .refine(
    (given) => !Array.isArray(given) || given.every(({ type }) => type === "text"),
    "only text is taken",
  )
  .transform((given) => (Array.isArray(given) ? given.map(({ text }) => text).join("\n") : (given ?? "")));

/** Keys that are not listed, such as `temperature`, are ignored, since the workflow decides them. */
const requestSchema = z.object({
  model: z.string(),
  messages: z
    .array(z.object({ role: z.enum(["system", "developer", "user", "assistant", "tool"]), content }))
    .refine((all) => all.at(-1)?.role === "user", "the last must be the user's"),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  n: z.literal(1, "a run gives one choice").nullish(),
  tool_choice: z.enum(["auto", "none"], "a workflow calls its own tools, and never the client's").nullish(),
  response_format: z.object({ type: z.literal("text", "a workflow gives its own output") }).nullish(),
  awf: z.looseObject({}).default({}),
});

export interface ChatRequest {
  workflow: string;
  text: string;
  conversation: Conversation;
  /** Further arguments and caps. */
  args: object;
  /** The whole request, since some clients put their extra options at its top level. */
  body: object;
  isStreamed: boolean;
  wantsUsage: boolean;
}

export function readChatRequest(body: object): ChatRequest {
  const request = parse(requestSchema, body, "bad_input", "Bad request");
  const { model, messages, stream, stream_options, awf } = request;
  const said = (some: typeof messages, ...roles: string[]): string =>
    some.flatMap(({ role, content }) => (roles.includes(role) && content ? [content] : [])).join("\n\n");
  const turns: Conversation["turns"] = [];
  let start = 0;
  for (const [index, { role }] of messages.entries()) {
    if (role !== "assistant") continue;
    const some = messages.slice(start, index + 1);
    const turn = { asked: said(some, "user"), answered: said(some, "assistant") };
    if (turn.asked && turn.answered) turns.push(turn);
    if (turn.answered) start = index + 1;
  }
  return {
    workflow: model,
    text: said(messages.slice(start), "user"),
    conversation: { instructions: said(messages, "system", "developer"), turns },
    args: awf,
    body,
    isStreamed: stream === true,
    wantsUsage: stream_options?.include_usage === true,
  };
}
