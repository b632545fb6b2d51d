/** Decides who may reach a server of awf's. A web page must not, even through a name that it has pointed at this machine. */
import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { isIP } from "node:net";
import { AwfError } from "../spec/errors.js";

export const MAX_BODY_BYTES = 4 * 1024 * 1024;

export interface Door {
  /** The address to listen on. */
  host: string;
  /** Further names that it is reached by, as through a proxy. */
  allowHost: string[];
  /** The web pages that may call it. */
  allowOrigin: string[];
  token: string | undefined;
  /** The paths that hold nothing of the user's, and that anyone may read. */
  publicPaths?: string[];
}

/** Why a request is turned away. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Whether only this machine can reach it. */
export function isPrivate({ host, allowHost }: Door): boolean {
  return (
    allowHost.length === 0 &&
    (host === "localhost" || host === "::1" || (isIP(host) === 4 && host.startsWith("127.")))
  );
}

export function checkDoor(door: Door): void {
  if (!door.token && !isPrivate(door)) {
    throw new AwfError(
      "bad_setting",
      "A server that other machines can reach needs a token. Set AWF_SERVER_TOKEN to a long random text.",
    );
  }
  const name = door.allowHost.find((given) => urlOf(`http://${given}`)?.hostname !== given.toLowerCase());
  if (name)
    throw new AwfError(
      "bad_input",
      `--allow-host takes a name alone, such as awf.example.com, and not "${name}".`,
    );
  const origin = door.allowOrigin.find((given) => !/^[a-z][a-z\d+.-]*:\/\/[^/?#*\s]+$/.test(given));
  if (origin)
    throw new AwfError(
      "bad_input",
      `--allow-origin takes an origin, such as https://app.example.com, and not "${origin}".`,
    );
}

/** Throws a `Refusal` unless the request may come in. A browser's preflight has no token, and needs none. */
export function admit(
  door: Door,
  { headers, method, url = "" }: IncomingMessage,
  response: ServerResponse,
): void {
  const { host = "", origin, authorization = "" } = headers;
  const name = urlOf(`http://${host}`)?.hostname ?? "";
  // Only a name can be pointed elsewhere, so any address is safe.
  const names = ["localhost", door.host, ...door.allowHost].map((known) => known.toLowerCase());
  if (!isIP(name.replace(/^\[|\]$/g, "")) && !names.includes(name))
    throw new Refusal(
      403,
      "This server does not go by that Host. Its operator can add a name with --allow-host.",
    );

  if (origin !== undefined && door.allowOrigin.includes(origin))
    allowPage(origin, headers["access-control-request-headers"], response);
  else if (origin !== undefined && urlOf(origin)?.host !== host.toLowerCase())
    throw new Refusal(
      403,
      "That Origin may not call this server. Its operator can add one with --allow-origin.",
    );

  if (
    door.token &&
    method !== "OPTIONS" &&
    !(method === "GET" && door.publicPaths?.includes(url.replace(/\?.*/s, ""))) &&
    !isSame(/^bearer +(.+)/i.exec(authorization)?.[1] ?? "", door.token)
  ) {
    response.setHeader("www-authenticate", "Bearer");
    throw new Refusal(401, 'Send the server\'s token as "Authorization: Bearer TOKEN".');
  }
  if (Number(headers["content-length"]) > MAX_BODY_BYTES)
    throw new Refusal(
      413,
      `A request can have ${MAX_BODY_BYTES / 1024 / 1024} MB. Give long texts as paths.`,
    );
}

function allowPage(origin: string, requested: string | undefined, response: ServerResponse): void {
  response.setHeader("access-control-allow-origin", origin);
  response.setHeader("access-control-allow-methods", "GET, POST, DELETE");
  response.setHeader("access-control-allow-headers", requested ?? "");
  response.setHeader("access-control-expose-headers", "mcp-session-id");
  response.setHeader("vary", "origin");
}

function urlOf(text: string): URL | undefined {
  return URL.canParse(text) ? new URL(text) : undefined;
}

function isSame(given: string, token: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", token, "buffer"));
}
