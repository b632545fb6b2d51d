import { pipeline, type Readable } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { Dispatcher } from "undici";
import { VERSION } from "../../../files/package.js";
import { dispatcherFor } from "../../../net/proxy.js";
import { asText, isRecord, tryParseJson } from "../../../spec/values.js";
import { isAzure } from "../../base-url.js";
import type { HttpError } from "../../gateway/failures.js";

export type HttpResponse = Pick<Dispatcher.ResponseData, "statusCode" | "headers"> & { body: Readable };

/**
 * Posts JSON to an OpenAI-compatible server. OpenAI's SDK and `fetch` are not used, because together they take more CPU
 * than all the rest of a call. LangChain's chat model also drops reasoning fields that some servers need back, and
 * treats an interrupted stream as a complete reply.
 */
export class CompatibleClient {
  readonly #url: URL;
  readonly #headers: Record<string, string>;
  #pool: Promise<Dispatcher> | undefined;

  /** Local servers ignore the key. */
  constructor(url: URL, apiKey = "none") {
    this.#url = url;
    this.#headers = {
      accept: "application/json",
      "accept-encoding": "identity",
      "content-type": "application/json",
      "user-agent": `awf/${VERSION}`,
      authorization: `Bearer ${apiKey.trim()}`,
      ...(isAzure(url) && { "api-key": apiKey.trim() }),
    };
  }

  /** Throws unless the status is 2xx. It follows no redirect, and leaves retries and timeouts to the gateway. */
  async post(
    path: string,
    body: object,
    signal: AbortSignal,
    closesConnection = false,
  ): Promise<HttpResponse> {
    const { origin, pathname, search } = this.#url;
    const pool = await (this.#pool ??= dispatcherFor(this.#url));
    const {
      statusCode,
      headers,
      body: raw,
    } = await pool.request({
      origin,
      path: `${pathname.replace(/\/$/, "")}${path}${search}`,
      method: "POST",
      headers: this.#headers,
      body: JSON.stringify(body),
      signal,
      ...(closesConnection && { reset: true }),
      // The default gives up after 300 s without data, and a local model can take longer than that.
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    const response = { statusCode, headers, body: decompressed(raw, headers["content-encoding"]) };
    if (statusCode < 300) return response;
    throw statusError(response, await readText(response.body).catch(() => ""));
  }
}

/** Some gateways compress a reply although they were asked not to. */
function decompressed(body: Readable, encoding: unknown): Readable {
  if (encoding === "br") return pipeline(body, createBrotliDecompress(), () => {});
  return encoding === "gzip" || encoding === "deflate" ? pipeline(body, createUnzip(), () => {}) : body;
}

/** The body as JSON, or as text if it is not JSON. */
export async function answerOf({ body }: HttpResponse): Promise<unknown> {
  const text = await readText(body);
  return tryParseJson(text) ?? text;
}

/** OpenAI nests its error under `error`. Other servers do not, or put it in a list, or send plain text. */
export function statusError(
  { statusCode: status, headers }: Omit<HttpResponse, "body">,
  text: string,
): HttpError {
  const [first] = [tryParseJson(text)].flat();
  const error = isRecord(first) ? first.error || first : undefined;
  const { message, code, type } = isRecord(error) ? error : {};
  const detail = asText(message || error) || text || "status code (no body)";
  const get = (name: string): string | undefined => headers[name]?.toString();
  return Object.assign(new Error(`${status} ${detail}`), { status, headers: { get }, error, code, type });
}
