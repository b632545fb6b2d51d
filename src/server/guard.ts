import { hash, timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import type { MiddlewareHandler } from "hono";
import { AwfError } from "../spec/errors.js";
import { refusal } from "./http.js";

export const MAX_BODY_BYTES = 4 * 1024 * 1024;

/** Who may reach a server. */
export interface Access {
  /** The address to listen on. */
  host: string;
  /** Other host names that the server is reached by, such as a proxy's. */
  allowHost: string[];
  /** The web pages that may call it. */
  allowOrigin: string[];
  token: string | undefined;
  /** The paths that expose no user data, and need no token. */
  publicPaths: (string | RegExp)[];
  /** The paths that take a body of any length, and limit it themselves. */
  uploadPaths?: string[];
}

/** Whether only this machine can reach the server. */
export function isLoopbackOnly({ host, allowHost }: Access): boolean {
  const isLoopback = host === "localhost" || host === "::1" || (isIP(host) === 4 && host.startsWith("127."));
  return isLoopback && allowHost.length === 0;
}

export function checkAccess(access: Access): void {
  if (!access.token && !isLoopbackOnly(access)) {
    throw new AwfError(
      "bad_setting",
      "A server that other machines can reach needs a token. Set AWF_SERVER_TOKEN to a long random text.",
    );
  }
  const name = access.allowHost.find((given) => urlOf(`http://${given}`)?.hostname !== given.toLowerCase());
  if (name)
    throw new AwfError(
      "bad_input",
      `--allow-host takes a name alone, such as awf.example.com, and not "${name}".`,
    );
  const origin = access.allowOrigin.find((given) => !/^[a-z][a-z\d+.-]*:\/\/[^/?#*\s]+$/.test(given));
  if (origin)
    throw new AwfError(
      "bad_input",
      `--allow-origin takes an origin, such as https://app.example.com, and not "${origin}".`,
    );
}

/** Stops web pages from calling the server, including through DNS rebinding. */
export function guardHostAndOrigin({ host: address, allowHost, allowOrigin }: Access): MiddlewareHandler {
  const names = ["localhost", address, ...allowHost].map((name) => name.toLowerCase());
  return ({ req }, next) => {
    const { host = "", origin } = req.header();
    const name = urlOf(`http://${host}`)?.hostname ?? "";
    // DNS rebinding needs a name, so any IP address is safe.
    if (!isIP(name.replace(/^\[|\]$/g, "")) && !names.includes(name))
      throw refusal(
        403,
        "This server does not accept that Host header. Its operator can add a name with --allow-host.",
      );
    if (origin !== undefined && !allowOrigin.includes(origin) && urlOf(origin)?.host !== host.toLowerCase())
      throw refusal(
        403,
        "That Origin may not call this server. Its operator can add one with --allow-origin.",
      );
    return next();
  };
}

/** Hono's `bearerAuth` would refuse some of the characters that `AWF_SERVER_TOKEN` may have. */
export function guardTokenAndSize({ token, publicPaths, uploadPaths = [] }: Access): MiddlewareHandler {
  return (c, next) => {
    const { authorization = "", "content-length": length } = c.req.header();
    const isPublic =
      c.req.method === "GET" &&
      publicPaths.some((path) => (typeof path === "string" ? path === c.req.path : path.test(c.req.path)));
    if (token && !isPublic && !isSameToken(/^bearer +(.+)/i.exec(authorization)?.[1] ?? "", token)) {
      c.header("www-authenticate", "Bearer");
      throw refusal(401, 'Send the server\'s token as "Authorization: Bearer TOKEN".');
    }
    if (Number(length) > MAX_BODY_BYTES && !uploadPaths.includes(c.req.path))
      throw refusal(413, `A request can have ${MAX_BODY_BYTES / 1024 / 1024} MB. Give long texts as paths.`);
    return next();
  };
}

function urlOf(text: string): URL | undefined {
  return URL.canParse(text) ? new URL(text) : undefined;
}

function isSameToken(given: string, token: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", token, "buffer"));
}
