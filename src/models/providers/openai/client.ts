import { OpenAIClient } from "@langchain/openai";
import { isRecord } from "../../../spec/values.js";
import { isAzure } from "../../addresses.js";
import { clientOptions } from "../shared/http.js";

/**
 * The client inside `@langchain/openai`. Its chat model on top drops the reasoning fields that some servers want
 * back, and takes a stream that breaks off for a whole reply.
 */
export class Client extends OpenAIClient {
  constructor(url: URL, apiKey = "none") {
    // Every value is given, or the client would look for it in the environment. Local servers ignore the key.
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

  /** Many servers do not put their error under `error`, and the client would then drop its words. */
  protected override makeStatusError(
    status: number,
    body: object,
    message: string | undefined,
    headers: Headers,
  ): ReturnType<OpenAIClient["makeStatusError"]> {
    const [first] = [body].flat() as unknown[];
    return super.makeStatusError(
      status,
      isRecord(first) && !first.error ? { error: first } : (first as object),
      message,
      headers,
    );
  }
}
