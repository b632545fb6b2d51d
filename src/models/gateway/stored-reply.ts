/** A reply as the journal keeps it, with all that a resume needs to treat it the same way again. */
import type { Tokens } from "../../store/runs/ledger.js";
import type { ModelRequest, Reply } from "../model.js";
import type { Profile } from "../profile.js";
import { prefixOf } from "../providers/shared/echo.js";
import { wasCut } from "../window.js";
import type { Remarks } from "./failures.js";

/** A reply with no text still has the few tokens that end it. */
const EMPTY_REPLY_TOKENS = 8;

export interface StoredReply extends Reply {
  model: string;
  /** The output limit that it was asked under. */
  limit: number;
  /** A cap lowered that limit. */
  lowered: boolean;
  /** The tokens of prompt that its model takes beside a reply. */
  room: number;
  /** Its model's context window, where that is known. */
  window?: number;
  /** Set where the server dropped part of the prompt. It says so, for the user. */
  promptCut?: string;
  /** The model wrote something, and none of it came through. Ollama drops a tool call that it cannot read. */
  isSwallowed?: boolean;
}

export function toStoredReply(
  reply: Reply,
  profile: Profile,
  { fitted, limit, lowered }: Pick<StoredReply, "limit" | "lowered"> & { fitted: ModelRequest },
): StoredReply {
  const { model, window, promptTokens } = profile;
  return {
    ...reply,
    echo: reply.echo && { ...reply.echo, prefix: prefixOf(fitted) },
    model: model.name,
    limit,
    lowered,
    room: promptTokens,
    window: window.source === "assumed" ? undefined : window.tokens,
    isSwallowed: isSwallowed(reply) || undefined,
    // A reply that is cut off is not used anyway, and a resume with more room asks for it again.
    promptCut: reply.cutOff ? undefined : wasCut(profile, fitted, reply.tokens),
  };
}

function isSwallowed({ text, toolCalls, tokens }: Reply): boolean {
  return text === "" && toolCalls.length === 0 && (tokens?.outputTokens ?? 0) > EMPTY_REPLY_TOKENS;
}

/** Throws where a server has sent something other than a whole reply to the request, and has not said so. */
export function checkAnswer(
  { model, served }: Profile,
  { tools, mayCall }: ModelRequest,
  reply: Reply,
): void {
  // Ollama gives up on a model that repeats one token. It then sends the text so far, and only its counts are missing.
  if (served.server === "Ollama" && !reply.tokens)
    throw new Error("it gave up on a model that repeated itself");
  if (!model.url || mayCall || tools.length === 0 || reply.toolCalls.length === 0) return;
  // A server that ignores `tool_choice` is asked again without tools.
  const remarks: Remarks = { quirk: "tool_choice", hadBegun: true };
  throw Object.assign(new Error("it called a tool in a turn that allows none"), remarks);
}

/** A reply that comes with no count is charged at its bounds: its text does not show what was spent on reasoning. */
export function tokensOf({ tokens, limit }: StoredReply, promptBytes: number): Tokens {
  return tokens ?? { inputTokens: promptBytes, outputTokens: limit };
}
