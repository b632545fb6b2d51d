import { OpenAIClient } from "@langchain/openai";
import { isRecord } from "../../../spec/values.js";
import { isAzure } from "../../base-url.js";
import { clientOptions } from "../shared/http.js";

/**
 * The SDK client inside `@langchain/openai`. LangChain's chat model is not used, because it drops reasoning
 * fields that some servers need back, and treats an interrupted stream as a complete reply.
 */
export class CompatibleClient extends OpenAIClient {
  constructor(url: URL, apiKey = "none") {
    // Pass every option, or the client reads it from the environment. Local servers ignore the key.
    const defaultQuery = Object.fromEntries(url.searchParams);
    super({
      ...clientOptions(url),
      baseURL: `${url.origin}${url.pathname}`,
      defaultQuery,
      apiKey,
      organization: null,
      project: null,
    });
    this._options.defaultHeaders = isAzure(url) ? { "api-key": apiKey } : {};
  }

  /** Many servers do not nest their error under `error`, and the SDK would then lose the message. */
  protected override makeStatusError(
    status: number,
    body: object,
    message: string | undefined,
    headers: Headers,
  ): ReturnType<OpenAIClient["makeStatusError"]> {
    const [first] = [body].flat() as unknown[];
    const nested = isRecord(first) && !first.error ? { error: first } : (first as object);
    return super.makeStatusError(status, nested, message, headers);
  }
}
