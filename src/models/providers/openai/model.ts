import { createParser } from "eventsource-parser";
import { isAzure, openAiBaseUrl } from "../../base-url.js";
import type { ErrorHints, HttpError } from "../../gateway/failures.js";
import { type Model, type ModelConnection, modelIdOf, type SendOptions } from "../../model.js";
import { answerOf, CompatibleClient, type HttpResponse } from "./client.js";
import type { WireRequest } from "./common.js";
import { rejectedFeature, wireRequest } from "./wire.js";

/** Any server that speaks OpenAI's chat completions or its Responses API. */
export function openAiModel(connection: ModelConnection): Model {
  const url = openAiBaseUrl(connection.baseUrl);
  const client = new CompatibleClient(url, connection.apiKey);
  const dialect = {
    ...connection,
    isOpenAi: url.hostname === "api.openai.com" || isAzure(url),
    isOpenRouter: /(^|\.)openrouter\.ai$/.test(url.hostname),
  };
  const model = { provider: "openai", name: connection.model, url: `${url.origin}${url.pathname}` };
  return {
    ...model,
    async batchApi() {
      const { openAiBatches } = await import("./batches.js");
      return openAiBatches(url, { ...dialect, serviceTier: undefined }, modelIdOf(model));
    },
    async reply(request, sending) {
      const wire = wireRequest(request, sending, dialect);
      const progress = { hadBegun: false };
      try {
        sending.tap?.("request", wire.body);
        const answer = await send(client, wire, sending, progress);
        sending.tap?.("reply", answer);
        return wire.toReply(answer, modelIdOf(model));
      } catch (thrown) {
        const error = Object(thrown) as HttpError;
        const quirk = progress.hadBegun ? undefined : rejectedFeature(error, wire);
        throw Object.assign(error, { ...progress, quirk } satisfies ErrorHints);
      }
    },
  };
}

async function send(
  client: CompatibleClient,
  wire: WireRequest,
  { signal, server }: SendOptions,
  progress: ErrorHints,
): Promise<unknown> {
  const { path, body } = wire;
  // llama.cpp closes its connection just after a stream, although it says that it will not. A request sent on it is lost.
  const response = await client.post(path, body, signal, body.stream && server === "llama.cpp");
  // A server that cannot stream may return plain JSON instead.
  if (body.stream && !response.headers["content-type"]?.includes("application/json"))
    return wire.join(eventsOf(response), progress);
  return answerOf(response);
}

/** Yields each server-sent event's data. OpenAI's reader hides `[DONE]`, which marks a complete stream. */
async function* eventsOf({ body }: HttpResponse): AsyncIterable<string> {
  const events: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => data.trim() && events.push(data.trim()) });
  const decoder = new TextDecoder();
  for await (const bytes of body) {
    parser.feed(decoder.decode(bytes, { stream: true }));
    yield* events.splice(0);
  }
  // Some servers leave out the blank line that ends the last event.
  parser.feed("\n\n");
  yield* events;
}
