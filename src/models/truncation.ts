import type { Tokens } from "../spec/run/result.js";

/** Detects when a server silently truncates a prompt that exceeds the model's context window. */
import { plural } from "../spec/values.js";
import { DENSE_BYTES_PER_TOKEN, type ModelRequest } from "./model.js";
import type { Profile } from "./profile.js";
import { SERVERS } from "./server-info.js";

/** No token spans two of these pieces: a word, three digits, or six Chinese or Japanese characters. */
const PIECE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{1,6}|[\p{L}\p{M}]{1,24}|\p{N}{1,3}/gu;
/** The smallest window in use is 2,048 tokens, so a much shorter prompt cannot have been truncated. */
const MIN_TRUNCATED_TOKENS = 1500;

const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);

/** A lower bound on a prompt's tokens. For English, it is about three quarters of the true count. */
function minTokens({ messages }: ModelRequest): number {
  return sum(messages.map(({ content }) => content.match(PIECE)?.length ?? 0));
}

function bytesOf({ content }: { content: string }): number {
  return Buffer.byteLength(content);
}

/** Returns the context window if the server reported one and is known to truncate prompts. */
function truncatingWindow({ serverInfo: { server, window } }: Profile): number | undefined {
  return server && SERVERS[server].cutsPrompts ? window : undefined;
}

export function windowAdvice({ serverInfo: { server, window }, settingName }: Profile): string {
  return server && window
    ? `${SERVERS[server].raiseWindow}, up to the model's own maximum. Or give the agent less to read, as the workflow map-reduce does.`
    : `Set ${settingName("contextTokens")} to the model's window, or lower ${settingName("maxOutputTokens")}.`;
}

function overflowMessage(profile: Profile, window: number): string {
  const { model, serverInfo } = profile;
  return `The conversation does not fit the window of ${plural(window, "token")} that ${serverInfo.server} gives the model ${model.name}`;
}

/** Returns an error message if the server would certainly truncate the prompt. */
export function predictTruncation(profile: Profile, request: ModelRequest): string | undefined {
  const window = truncatingWindow(profile);
  if (!window) return undefined;
  const minimum = minTokens(request);
  if (minimum < window) return undefined;
  return `${overflowMessage(profile, window)}. It has over ${plural(minimum, "token")}, so it was not sent. ${windowAdvice(profile)}`;
}

/**
 * Returns an error message if the server dropped part of the prompt. Ollama drops whole messages, then the
 * start of the last one, and then more of the prompt whenever the reply reaches the end of the window.
 */
export function detectTruncation(profile: Profile, sent: ModelRequest, tokens?: Tokens): string | undefined {
  const window = truncatingWindow(profile);
  if (!window || !tokens) return undefined;
  const isFull = tokens.inputTokens + tokens.outputTokens > window;
  const mayOverflow = sum(sent.messages.map(bytesOf)) > window;
  if (!isFull && !(mayOverflow && isUndercounted(tokens, minTokens(sent)))) return undefined;
  return `${overflowMessage(profile, window)}, so the server dropped part of it, and the reply is not used. ${windowAdvice(profile)}`;
}

function isUndercounted({ inputTokens }: Tokens, minimum: number): boolean {
  return inputTokens < 0.9 * minimum;
}

/** Returns a warning if the token counts suggest truncation but do not prove it. */
export function truncationWarning(profile: Profile, sent: ModelRequest, tokens: Tokens): string | undefined {
  const window = truncatingWindow(profile);
  if (!window) {
    // Counting is slow, and a prompt has no more tokens than bytes.
    if (sum(sent.messages.map(bytesOf)) < MIN_TRUNCATED_TOKENS) return undefined;
    const minimum = minTokens(sent);
    if (minimum < MIN_TRUNCATED_TOKENS || !isUndercounted(tokens, minimum)) return undefined;
    return (
      "counted far fewer tokens than it was sent, so it has probably cut the prompt. Raise its context window " +
      `(for Ollama, OLLAMA_CONTEXT_LENGTH), and set ${profile.settingName("contextTokens")} to match`
    );
  }
  const { inputTokens } = tokens;
  const sizes = sent.messages.filter(({ role }) => role !== "system").map(bytesOf);
  // A dropped message may not show in the count. The server drops a message only if it would overflow the
  // window, and a message has at most as many tokens as bytes.
  const isLong = inputTokens > 0.75 * window || sum(sizes) / DENSE_BYTES_PER_TOKEN > window;
  const mayLackMessages = isLong && inputTokens + Math.max(0, ...sizes.slice(0, -1)) > window;
  // Since 0.30, Ollama truncates a long prompt to half the window plus a few tokens that it always keeps.
  const overHalf = inputTokens - Math.floor(window / 2);
  const isHalved = overHalf >= 0 && overHalf <= 4 && sum(sent.messages.map(bytesOf)) > window;
  if (!mayLackMessages && !isHalved) return undefined;
  const advice = windowAdvice(profile).replace(/\.$/, "");
  return `had a prompt of about the size of its window, ${plural(window, "token")}, so its server may have dropped the start. ${advice}`;
}
