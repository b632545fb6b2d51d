/** Tells when a prompt has passed a model's context window at a server that does not refuse it. */
import { plural } from "../spec/values.js";
import type { Tokens } from "../store/runs/ledger.js";
import { DENSE_BYTES_PER_TOKEN, type ModelRequest } from "./model.js";
import type { Profile } from "./profile.js";
import { SERVERS } from "./servers.js";

/** No tokenizer has a token that spans two of these pieces: a word, three digits, or six characters of a script with no spaces. */
const PIECE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{1,6}|[\p{L}\p{M}]{1,24}|\p{N}{1,3}/gu;
/** The smallest window in use has 2,048 tokens, so a prompt far shorter than that has not been cut. */
const LEAST_CUT_TOKENS = 1500;

const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);

/** The fewest tokens that a prompt can have. For English, it is about three quarters of the true count. */
function leastTokens({ messages }: ModelRequest): number {
  return sum(messages.map(({ content }) => content.match(PIECE)?.length ?? 0));
}

function bytesOf({ content }: { content: string }): number {
  return Buffer.byteLength(content);
}

/** The window of a server that is known to cut prompts, if it has told it. */
function cuttingWindow({ served: { server, window } }: Profile): number | undefined {
  return server && SERVERS[server].cutsPrompts ? window : undefined;
}

/** What to do about a prompt that does not fit. */
export function windowAdvice({ served: { server, window }, settingName }: Profile): string {
  return server && window
    ? `${SERVERS[server].raiseWindow}, up to the model's own maximum. Or give the agent less to read, as the workflow map-reduce does.`
    : `Set ${settingName("contextTokens")} to the model's window, or lower ${settingName("maxOutputTokens")}.`;
}

function tooLong(profile: Profile, window: number): string {
  const { model, served } = profile;
  return `The conversation does not fit the window of ${plural(window, "token")} that ${served.server} gives the model ${model.name}`;
}

/** Why a request must not be sent, if it is sure to be cut. */
export function sureToBeCut(profile: Profile, request: ModelRequest): string | undefined {
  const window = cuttingWindow(profile);
  if (!window) return undefined;
  const least = leastTokens(request);
  if (least < window) return undefined;
  return `${tooLong(profile, window)}. It has over ${plural(least, "token")}, so it was not sent. ${windowAdvice(profile)}`;
}

/**
 * Why a reply must not be used, if the server has dropped part of its prompt. Ollama drops whole messages, then the start
 * of the last one, and more of the prompt whenever the reply reaches the end of the window.
 */
export function wasCut(
  profile: Profile,
  request: ModelRequest,
  tokens: Tokens | undefined,
): string | undefined {
  const window = cuttingWindow(profile);
  if (!window || !tokens) return undefined;
  const isFull = tokens.inputTokens + tokens.outputTokens > window;
  const mayOverflow = sum(request.messages.map(bytesOf)) > window;
  if (!isFull && !(mayOverflow && isFarShort(tokens, leastTokens(request)))) return undefined;
  return `${tooLong(profile, window)}, so the server dropped part of it, and the reply is not used. ${windowAdvice(profile)}`;
}

function isFarShort({ inputTokens }: Tokens, least: number): boolean {
  return inputTokens < 0.9 * least;
}

/** A warning, where the counts suggest a cut and do not prove one. */
export function mayBeCut(profile: Profile, request: ModelRequest, tokens: Tokens): string | undefined {
  const window = cuttingWindow(profile);
  if (!window) {
    const least = leastTokens(request);
    if (least < LEAST_CUT_TOKENS || !isFarShort(tokens, least)) return undefined;
    return (
      "counted far fewer tokens than it was sent, so it has probably cut the prompt. Raise its context window " +
      `(for Ollama, OLLAMA_CONTEXT_LENGTH), and set ${profile.settingName("contextTokens")} to match`
    );
  }
  const { inputTokens } = tokens;
  const sizes = request.messages.filter(({ role }) => role !== "system").map(bytesOf);
  // A message that was dropped may not show in the count. It is dropped only if it would pass the window,
  // and it has at most as many tokens as bytes.
  const isLong = inputTokens > 0.75 * window || sum(sizes) / DENSE_BYTES_PER_TOKEN > window;
  const mayLackMessages = isLong && inputTokens + Math.max(0, ...sizes.slice(0, -1)) > window;
  // From version 0.30, Ollama cuts a long prompt down to half of the window and the few tokens that it always keeps.
  const overHalf = inputTokens - Math.floor(window / 2);
  const isHalved = overHalf >= 0 && overHalf <= 4 && sum(request.messages.map(bytesOf)) > window;
  if (!mayLackMessages && !isHalved) return undefined;
  const advice = windowAdvice(profile).replace(/\.$/, "");
  return `had a prompt of about the size of its window, ${plural(window, "token")}, so its server may have dropped the start. ${advice}`;
}
