import { MISADDRESSED, NEVER_CONNECTED } from "../../models/gateway/failures.js";
import { proxiedFetch } from "../../net/proxy.js";
import { AwfError } from "../../spec/errors.js";

const MAX_REDIRECTS = 5;

/** A fetch that follows a redirect only within the origin that it was sent to. */
export async function fetchWithin(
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
  return fetchWithin(
    next,
    response.status >= 307 ? init : { ...init, method: "GET", body: undefined },
    redirects + 1,
  );
}

/**
 * One request, with its answer read by `read`. It throws `unknown_outcome` wherever the request may have done its work
 * and no answer says so, and `tool` where it never arrived.
 */
export async function exchange<T>(
  url: URL,
  init: RequestInit,
  read: (response: Response) => Promise<T>,
): Promise<T> {
  try {
    const response = await fetchWithin(url, init);
    const answer = await read(response);
    // These come from a proxy, and the server behind it may have finished.
    if ([502, 504].includes(response.status))
      throw new AwfError("unknown_outcome", `${url.host} answered ${response.status}.`);
    return answer;
  } catch (error) {
    if (error instanceof AwfError && error.code === "bad_setting") throw new AwfError("tool", error.message);
    // A request may have done its work before it was sent on.
    if (error instanceof AwfError) throw new AwfError("unknown_outcome", error.message);
    const { code, message } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
    const cause = typeof code === "string" && !MISADDRESSED.test(message) ? code : message;
    const mayHaveArrived = !NEVER_CONNECTED.test(cause) && !MISADDRESSED.test(cause);
    throw new AwfError(
      mayHaveArrived ? "unknown_outcome" : "tool",
      `${url.host} gave no whole answer (${cause}).`,
    );
  }
}

/** A response's body, of which no more is read once it has passed so many bytes. */
export async function bodyWithin(response: Response, maxBytes: number): Promise<Buffer<ArrayBuffer>> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  return Buffer.concat(chunks);
}
