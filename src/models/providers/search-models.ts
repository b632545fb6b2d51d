/** Embedding and reranking models. Each reads its texts from `request.material` and replies with JSON. */

import { z } from "zod";
import { asText, clip, truncateToBytes } from "../../spec/values.js";
import { openAiBaseUrl } from "../base-url.js";
import type { ErrorHints, HttpError } from "../gateway/failures.js";
import type { Model, ModelConnection } from "../model.js";
import { answerOf, CompatibleClient } from "./openai/client.js";
import { parseCount } from "./shared/finish-and-usage.js";

const index = z.int().min(0).optional();
const count = z.unknown().transform(parseCount).optional();
const usage = z.object({ prompt_tokens: count, total_tokens: count }).nullish();
const embedding = z.array(z.number()).refine((vector) => vector.some(Boolean));

/** OpenAI's embeddings API, and the reranking API that Cohere, Jina, vLLM and llama.cpp share. */
const APIS = {
  embeddings: {
    body: (_query: string, input: unknown[]) => ({ input, encoding_format: "float" }),
    answer: z
      .object({ data: z.array(z.object({ index, embedding })), usage })
      .transform(({ data, usage }) => ({
        usage,
        results: data.map(({ index, embedding }) => ({ index, value: embedding })),
      })),
  },
  rerank: {
    body: (query: string, documents: unknown[]) => ({ query, documents }),
    answer: z
      .object({ results: z.array(z.object({ index, relevance_score: z.number() })), usage })
      .transform(({ results, usage }) => ({
        usage,
        results: results.map(({ index, relevance_score }) => ({ index, value: relevance_score })),
      })),
  },
};

const TOO_LONG = /too (large|long)|context (length|size)|(less|fewer) than \d+ tokens/i;
/** These sizes fit in 512 tokens with any tokenizer. A reranker reads two texts at once. */
const SHORT_BYTES = { embeddings: 480, rerank: 240 };

export function searchModel(api: keyof typeof APIS, { model, baseUrl, apiKey }: ModelConnection): Model {
  const url = openAiBaseUrl(baseUrl);
  const client = new CompatibleClient(url, apiKey);
  return {
    provider: api,
    name: model,
    url: `${url.origin}${url.pathname}/${api}`,
    fixedLimit: 0,
    tracesItself: true,
    async reply({ material: { goal, values } }, { signal, lacks }) {
      const truncate = (text: unknown): string =>
        lacks.has("long_text") ? truncateToBytes(asText(text), SHORT_BYTES[api]) : asText(text);
      const body = { model, ...APIS[api].body(truncate(goal), values.map(truncate)) };
      const response = await client.post(`/${api}`, body, signal).catch((error: HttpError) => {
        const isTooLong = error.status !== 429 && TOO_LONG.test(error.message);
        throw Object.assign(error, { quirk: isTooLong ? "long_text" : undefined } satisfies ErrorHints);
      });
      const answer = await answerOf(response);
      const { results = [], usage } = APIS[api].answer.safeParse(answer).data ?? {};
      const byIndex = new Map(results.map(({ index, value }, position) => [index ?? position, value]));
      const inOrder = values.map((_, position) => byIndex.get(position));
      if (inOrder.includes(undefined)) {
        const error = new Error(`without a result for each text: ${clip(asText(answer), 200)}`);
        throw Object.assign(error, { status: 422, hadBegun: true });
      }
      const inputTokens = usage?.prompt_tokens ?? usage?.total_tokens;
      const tokens = inputTokens === undefined ? undefined : { inputTokens, outputTokens: 0 };
      return { text: JSON.stringify(inOrder), toolCalls: [], cutOff: false, tokens };
    },
  };
}
