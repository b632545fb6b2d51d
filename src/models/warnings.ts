import type { ModelRequest, Reply } from "./model.js";
import type { Profile } from "./profile.js";
import { LOSSES, type Quirk } from "./quirks.js";

/** Hardly any real text has so many bytes to a token. */
const IMPLAUSIBLE_BYTES_PER_TOKEN = 7;
/** No window is smaller than a prompt of this size. */
const LEAST_CUT_BYTES = 8000;

/** What a user should know of how a reply came about. */
export function warningsAbout(
  profile: Profile,
  request: ModelRequest,
  lacks: ReadonlySet<Quirk>,
  { tokens }: Reply,
): string[] {
  const { model, temperature, effort } = profile;
  const { messages, tools } = request;
  if (profile.outputLimit === 0) return [];
  const wanted: Partial<Record<Quirk, boolean>> = {
    temperature: temperature !== undefined,
    effort: effort !== undefined,
    effort_with_tools: effort !== undefined && tools.length > 0,
    xhigh: effort === "xhigh" && !lacks.has("effort"),
    images: messages.some((message) => message.role === "user" && message.images !== undefined),
    tools: tools.length > 0,
  };
  const warnings = [...lacks]
    .filter((quirk) => wanted[quirk])
    .map((quirk) =>
      quirk === "images" && profile.images === false
        ? `gets no images, since ${profile.settingName("images")} is false`
        : LOSSES[quirk],
    );

  const bytes = messages.reduce((sum, { content }) => sum + Buffer.byteLength(content), 0);
  if (!tokens) warnings.push("reports no token counts, so its usage is estimated at the most that it can be");
  else if (bytes > LEAST_CUT_BYTES && bytes / tokens.inputTokens > IMPLAUSIBLE_BYTES_PER_TOKEN) {
    warnings.push(
      "counted far fewer tokens than it was sent, so it has probably cut the prompt. Raise its context window " +
        `(for Ollama, OLLAMA_CONTEXT_LENGTH), and set ${profile.settingName("contextTokens")} to match`,
    );
  }
  return warnings.map((text) => `The model ${model.name} ${text}.`);
}
