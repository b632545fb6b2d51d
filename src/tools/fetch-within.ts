import { MISADDRESSED, NEVER_CONNECTED } from "../models/failures.js";
import { AwfError } from "../spec/errors.js";

const MAX_REDIRECTS = 5;

/** A fetch that follows a redirect only within the origin that it was sent to. */
export async function fetchWithin(
  url: string | URL,
  init: RequestInit = {},
  redirects = 0,
): Promise<Response> {
  const response = await fetch(url, { ...init, redirect: "manual" });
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

/** Why a fetch failed, and whether its request may still have done its work. */
export function fetchFailure(error: Error): { code: string; message: string; mayHaveArrived: boolean } {
  const { code: given, message } = (error.cause ?? error) as NodeJS.ErrnoException;
  const code = typeof given === "string" ? given : "";
  return {
    code,
    message,
    mayHaveArrived: !NEVER_CONNECTED.test(code) && !MISADDRESSED.test(code || message),
  };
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
