import type { Emit } from "../../spec/run/events.js";
import { plural } from "../../spec/values.js";
import type { Statement } from "../../store/database.js";
import { REASONING_OUTPUT_TOKENS } from "../limits.js";
import type { ModelRequest } from "../model.js";
import type { Profile } from "../profile.js";
import { QUIRK_WARNINGS, type Quirk, type Quirks, usesResponses } from "../quirks.js";
import { truncationWarning, windowAdvice } from "../truncation.js";
import { isRepeating } from "./repetition.js";
import type { StoredReply } from "./stored-reply.js";

/** A request before and after it was adapted to the features that its model lacks, and the reply. */
export interface RequestAndReply {
  request: ModelRequest;
  adapted: ModelRequest;
  lacks: Quirks;
  reply: StoredReply;
}

/** Returns a function that emits each warning only once, and returns the statements that store the new ones. */
export function warningRecorder(
  emit: Emit,
  put: (message: string) => Statement[],
): (messages: string[]) => Statement[] {
  const warned = new Set<string>();
  return (messages) =>
    messages.flatMap((message) => {
      if (warned.has(message)) return [];
      warned.add(message);
      emit({ type: "warning", message });
      return put(message);
    });
}

/** Warns of anything that may have degraded a reply, such as a dropped feature or a truncated prompt. */
export function replyWarnings(profile: Profile, exchange: RequestAndReply): string[] {
  if (profile.outputLimit === 0) return [];
  const { adapted, reply } = exchange;
  const warnings = [
    ...featureWarnings(profile, exchange),
    contextWindowWarning(profile),
    reply.tokens
      ? !reply.promptCut && truncationWarning(profile, adapted, reply.tokens)
      : "reports no token counts, so its usage is estimated at the maximum that each request could have used",
    reply.cutOff && !reply.lowered && cutOffWarning(profile, reply),
  ];
  return warnings.flatMap((text) => (text ? [modelWarning(profile, text)] : []));
}

export function modelWarning({ model }: Profile, text: string): string {
  return `The model ${model.name} ${text}.`;
}

function featureWarnings(profile: Profile, { request, lacks }: RequestAndReply): (string | undefined)[] {
  const { temperature, effort } = profile;
  const { messages, tools } = request;
  const used: Partial<Record<Quirk, boolean>> = {
    temperature: temperature !== undefined,
    effort: effort !== undefined,
    effort_with_tools: tools.length > 0 && !usesResponses(profile, lacks, true),
    xhigh: effort === "xhigh" && !lacks.has("effort"),
    images: messages.some((message) => message.role === "user" && message.images !== undefined),
    tools: tools.length > 0,
    echo: true,
    long_limit: profile.isLimitRaised,
  };
  const warnings = { ...QUIRK_WARNINGS };
  if (profile.images === false)
    warnings.images = `gets no images, since ${profile.settingName("images")} is false`;
  return [...lacks].filter((quirk) => used[quirk]).map((quirk) => warnings[quirk]);
}

/** Returns a warning if the context window in use may not be the one that the user expects. */
export function contextWindowWarning(profile: Profile): string | undefined {
  const { model, window, serverInfo, contextTokens, settingName } = profile;
  const [size, setting] = [plural(window.tokens, "token"), settingName("contextTokens")];
  if (window.source === "assumed" && model.url)
    return `has no known context window, so awf assumes ${size}. Set ${setting} to the real size`;
  if (window.source === "setting" && serverInfo.isUnreachable)
    return `is on a server that did not answer when awf asked for the context window. awf relies on ${setting}, and may not notice if the server cuts a prompt`;
  if ((contextTokens ?? 0) > window.tokens)
    return `gets a window of ${size} from its server, so the larger ${setting} is not used`;
  return undefined;
}

/** Whether the default limit was too short for a model that turns out to reason. */
export function ranOutWhileReasoning({ mayNeedMoreOutput, model }: Profile, reply: StoredReply): boolean {
  const { cutOff, lowered, limit, text, toolCalls, tokens } = reply;
  const hasReasoned = (text === "" && toolCalls.length === 0) || (tokens?.reasoningTokens ?? 0) > limit / 2;
  return model.url !== undefined && mayNeedMoreOutput && cutOff && !lowered && hasReasoned;
}

/** Explains a truncated reply, if raising the output limit by hand is not the remedy. */
function cutOffWarning(profile: Profile, reply: StoredReply): string | undefined {
  const { window, serverInfo } = profile;
  if (isRepeating(reply.text))
    return "repeated itself until its reply was cut off, and a higher output limit will not help. Start a new run, or use a larger model";
  const isWindowSmall = (reply.tokens?.inputTokens ?? 0) + 2 * reply.limit > window.tokens;
  if (serverInfo.server && window.source === "server" && isWindowSmall)
    return `has a window of only ${plural(window.tokens, "token")} for a prompt and its reply. ${windowAdvice(profile).replace(/\.$/, "")}`;
  if (ranOutWhileReasoning(profile, reply))
    return `spent its reply on reasoning, so from now on it gets up to ${plural(REASONING_OUTPUT_TOKENS, "token")} for one, as far as its window allows. Resume the run to ask again`;
  return undefined;
}
