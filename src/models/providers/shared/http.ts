import { type Dispatcher, fetch, type RequestInit } from "undici";
import { dispatcherFor } from "../../../net/proxy.js";

type ClientOptions = { maxRetries: 0; timeout: number; logLevel: "off"; fetch: typeof globalThis.fetch };

/**
 * Options for a provider's SDK that leave retries and timeouts to the gateway. Node's own fetch gives up after 300 s
 * without data, and a local model can take longer than that.
 */
export function clientOptions(endpoint: URL): ClientOptions {
  let pool: Promise<Dispatcher> | undefined;
  const send: typeof fetch = async (url, init) => {
    const dispatcher = await (pool ??= dispatcherFor(endpoint));
    // Disable the timeouts per request, because proxied connections do not inherit them from the pool.
    const withoutTimeouts = dispatcher.compose(
      (dispatch) => (options, handler) =>
        dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
    );
    return fetch(url, { ...(await withEncodedForm(init)), dispatcher: withoutTimeouts, redirect: "manual" });
  };
  return {
    maxRetries: 0,
    timeout: 2 ** 31 - 1,
    logLevel: "off",
    // OpenAI's SDK tries a form on this class before it uploads a file.
    fetch: Object.assign(send, { Response }) as unknown as typeof globalThis.fetch,
  };
}

/** The SDKs build Node's own `FormData`, which the package undici does not take for a form. */
async function withEncodedForm(init: RequestInit = {}): Promise<RequestInit> {
  if (!(init.body instanceof FormData)) return init;
  const encoded = new Response(init.body);
  const headers = {
    ...Object.fromEntries(init.headers as unknown as Headers),
    ...Object.fromEntries(encoded.headers),
  };
  return { ...init, headers, body: await encoded.arrayBuffer() };
}
