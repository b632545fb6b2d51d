import { Agent, fetch } from "undici";

/**
 * The options that both SDKs take, so that only the gateway retries and only its deadline applies. Node's own fetch
 * gives up after 300 s with no byte, which a local model can take.
 */
export function clientOptions(): {
  maxRetries: 0;
  timeout: number;
  logLevel: "off";
  fetch: typeof globalThis.fetch;
} {
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  const send: typeof fetch = (url, init) => fetch(url, { ...init, dispatcher, redirect: "manual" });
  return {
    maxRetries: 0,
    timeout: 2 ** 31 - 1,
    logLevel: "off",
    fetch: send as unknown as typeof globalThis.fetch,
  };
}
