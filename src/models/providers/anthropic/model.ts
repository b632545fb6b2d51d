import type Anthropic from "@anthropic-ai/sdk";
import { missingPackageHandler } from "../../../files/optional-packages.js";
import { anthropicBaseUrl } from "../../base-url.js";
import { type ErrorHints, errorFromBody, type HttpError } from "../../gateway/failures.js";
import { type Model, type ModelConnection, modelIdOf, type SendOptions } from "../../model.js";
import { clientOptions } from "../shared/http.js";
import { anthropicBatches } from "./batches.js";
import { type MessageBody, messageBody, quirkOfMessage, replyFromMessage } from "./messages.js";

/** Anthropic's Messages API, with prompt caching. */
export async function anthropicModel(connection: ModelConnection): Promise<Model> {
  const { ChatAnthropic } = await import("@langchain/anthropic").catch(missingPackageHandler("Anthropic"));
  const { model: name, apiKey = "none" } = connection;
  const model = { provider: "anthropic", name, url: anthropicBaseUrl(connection.baseUrl) };
  // Use the SDK client inside LangChain's chat model. The chat model itself reorders a reply's blocks, which
  // invalidates their signatures, and rejects some settings that the API accepts.
  const client = new ChatAnthropic({ apiKey }).createClient({
    ...clientOptions(new URL(model.url)),
    baseURL: model.url,
    apiKey,
    authToken: null,
  });

  return {
    ...model,
    batchApi: async () => anthropicBatches(client, connection, modelIdOf(model)),
    async reply(request, sending) {
      const body = messageBody(request, sending, connection);
      const progress = { hadBegun: false };
      try {
        sending.tap?.("request", body);
        const message = await send(client, body, sending, progress);
        sending.tap?.("reply", message);
        return replyFromMessage(message, modelIdOf(model));
      } catch (thrown) {
        const { status, error: answer } = Object(thrown) as { status?: number; error?: { error?: unknown } };
        const inner = status === undefined && answer?.error;
        const error = inner ? errorFromBody(inner) : (Object(thrown) as HttpError);
        const quirk = quirkOfMessage(error, request, body);
        throw Object.assign(error, { ...progress, quirk } satisfies ErrorHints);
      }
    },
  };
}

function send(
  client: Anthropic,
  body: MessageBody,
  { signal, onText }: SendOptions,
  progress: ErrorHints,
): Promise<Anthropic.Message> {
  if (!onText) return client.messages.create(body, { signal });
  return client.messages
    .stream(body, { signal })
    .on("connect", () => (progress.hadBegun = true))
    .on("text", (text) => onText(text))
    .finalMessage();
}
