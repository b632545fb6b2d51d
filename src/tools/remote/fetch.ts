import { MISCONFIGURED_CONNECTION, NEVER_CONNECTED } from "../../models/gateway/failures.js";
import { proxiedFetch } from "../../net/proxy.js";
import { AwfError } from "../../spec/errors.js";

const MAX_REDIRECTS = 5;

/** A fetch that follows only same-origin redirects. */
export async function fetchSameOrigin(
  url: string | URL,
  init: RequestInit = {},
  redirects = 0,
): Promise<Response> {
  const response = await proxiedFetch(url, { ...init, redirect: "manual" });
  const location = response.headers.get("location");
  if (![301, 302, 303, 307, 308].includes(response.status) || !location) return response;
  await response.body?.cancel();
  const next = new URL(location, url);
  if (next.origin !== new URL(url).origin)
    throw new AwfError("refused", `It redirects to another host, ${next.origin}, which was not asked.`);
  if (redirects === MAX_REDIRECTS)
    throw new AwfError("refused", `It redirects more than ${MAX_REDIRECTS} times.`);
  const nextInit = response.status >= 307 ? init : { ...init, method: "GET", body: undefined };
  return fetchSameOrigin(next, nextInit, redirects + 1).catch((error: unknown) => {
    // The first request did arrive, so callers must not see a failure to connect.
    throw neverArrived(error) ? noAnswerError("unknown_outcome", next, error) : error;
  });
}

/** Whether a fetch failed before it sent the request. Reads only the network's error, which is the `cause`. */
export function neverArrived(error: unknown): boolean {
  if (!(error instanceof Error && error.cause)) return false;
  return [NEVER_CONNECTED, MISCONFIGURED_CONNECTION].some((pattern) => pattern.test(reasonOf(error)));
}

function reasonOf(error: unknown): string {
  const { code, message } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  return typeof code === "string" && !MISCONFIGURED_CONNECTION.test(message) ? code : message;
}

function noAnswerError(code: AwfError["code"], { host }: URL, error: unknown): AwfError {
  return new AwfError(code, `${host} gave no whole answer (${reasonOf(error)}).`);
}

/**
 * Sends one request and parses the response with `read`. Throws `unknown_outcome` if the server may have
 * processed the request without confirming it, and `tool` if the request never arrived.
 */
export async function sendToolRequest<T>(
  url: URL,
  init: RequestInit,
  read: (response: Response) => Promise<T>,
): Promise<T> {
  try {
    const response = await fetchSameOrigin(url, init);
    const answer = await read(response);
    // These statuses come from a proxy, and the server behind the proxy may have finished.
    if ([502, 504].includes(response.status))
      throw new AwfError("unknown_outcome", `${url.host} answered ${response.status}.`);
    return answer;
  } catch (error) {
    if (error instanceof AwfError && error.code === "bad_setting") throw new AwfError("tool", error.message);
    // The server may have processed the request before redirecting it.
    if (error instanceof AwfError) throw new AwfError("unknown_outcome", error.message);
    throw noAnswerError(neverArrived(error) ? "tool" : "unknown_outcome", url, error);
  }
}
