import { type Dispatcher, fetch } from "undici";
import { dispatcherFor } from "../../../net/proxy.js";

/**
 * The options that both SDKs take, so that only the gateway retries and only its deadline applies. Node's own fetch
 * gives up after 300 s with no byte, which a local model can take.
 */
export function clientOptions(endpoint: URL): {
  maxRetries: 0;
  timeout: number;
  logLevel: "off";
  fetch: typeof globalThis.fetch;
} {
  let pool: Promise<Dispatcher> | undefined;
  const send: typeof fetch = async (url, init) => {
    const dispatcher = await (pool ??= dispatcherFor(endpoint));
    // The limits go with each request, because a proxy's connections do not take them from their pool.
    const patient = dispatcher.compose(
      (dispatch) => (options, handler) =>
        dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
    );
    return fetch(url, { ...init, dispatcher: patient, redirect: "manual" });
  };
  return {
    maxRetries: 0,
    timeout: 2 ** 31 - 1,
    logLevel: "off",
    fetch: send as unknown as typeof globalThis.fetch,
  };
}
