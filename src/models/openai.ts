import { ChatOpenAICompletions, type OpenAIClient } from "@langchain/openai";
import { AwfError } from "../spec/errors.js";
import { clip } from "../spec/values.js";
import { askChatModel } from "./langchain.js";
import type { Model } from "./model.js";

export interface Endpoint {
  baseUrl: string;
  apiKey: string | undefined;
  model: string;
  effort?: string;
}

type Completions = ChatOpenAICompletions;
type CallOptions = Completions["ParsedCallOptions"] & { outputLimit?: number };

class Client extends ChatOpenAICompletions {
  /** Takes the output limit from each call. */
  override invocationParams(
    options?: CallOptions,
    extra?: { streaming?: boolean },
  ): ReturnType<Completions["invocationParams"]> {
    const params = super.invocationParams(options, extra);
    params["max_completion_tokens" in params ? "max_completion_tokens" : "max_tokens"] = options?.outputLimit;
    return params;
  }

  /** The stock method parses JSON replies itself, and on a bad one throws away both the text and its cost. */
  override completionWithRetry = (async (
    request: OpenAIClient.Chat.ChatCompletionCreateParams,
    { signal }: OpenAIClient.RequestOptions = {},
  ) => {
    const options = this._getClientOptions({ signal });
    const response = await this.client.chat.completions.create(request, options);
    const choice = (response as Partial<OpenAIClient.ChatCompletion> | null)?.choices?.[0];
    if (choice?.message?.refusal) {
      Object.assign(choice, {
        finish_reason: "refusal",
        message: { role: "assistant", content: choice.message.refusal },
      });
    }
    if (choice) return response;
    throw new AwfError(
      "unavailable",
      `its answer is not a chat completion: ${clip(JSON.stringify(response) ?? "", 300)}`,
    );
  }) as Completions["completionWithRetry"];
}

/** Any server that speaks OpenAI's chat completions. */
export function openAiModel({ baseUrl, apiKey, model, effort }: Endpoint): Model {
  // Every value is given, or the client would look for it in the environment. Local servers ignore the key.
  const chat = new Client({
    model,
    apiKey: apiKey ?? "none",
    maxRetries: 0,
    modelKwargs: effort ? { reasoning_effort: effort } : {},
    verbose: false,
    disableStreaming: true,
    configuration: {
      baseURL: baseUrl,
      organization: null,
      project: null,
      logLevel: "off",
      fetchOptions: { redirect: "manual" },
    },
  });
  return {
    provider: "openai",
    name: model,
    url: baseUrl,
    async reply(request, outputLimit, signal) {
      try {
        return await askChatModel(chat, request, { signal, outputLimit });
      } catch (error) {
        // Some servers repeat a key that they refuse. A short one is a placeholder, and may be an ordinary word.
        if (apiKey && apiKey.length >= 8 && error instanceof Error)
          error.message = error.message.replaceAll(apiKey, "[key]");
        throw error;
      }
    },
  };
}
