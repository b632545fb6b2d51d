/** All of awf's HTTP requests go through here, so `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` always apply. */
import type { Agent as NodeAgent } from "node:http";
import type { Dispatcher } from "undici";
import { AwfError } from "../spec/errors.js";
import { isInRange, isLoopback } from "./addresses.js";

/** undici is slow to load, and the bundled command has only its default export. */
async function undici(): Promise<typeof import("undici").default> {
  return (await import("undici")).default;
}

function envVar(name: string): string {
  return (process.env[name.toLowerCase()] || process.env[name] || "").trim();
}

export function proxyFor(url: URL): URL | undefined {
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const given = envVar(name);
  if (!given || isExcluded(url)) return undefined;
  const proxy = URL.parse(given.includes("://") ? given : `http://${given}`);
  // A proxy on another machine cannot reach this one's loopback, where a local model listens.
  if (isLoopback(url) && !(proxy && isLoopback(proxy))) return undefined;
  const hasBarePercent = /%(?![\da-f]{2})/i.test(given);
  if (proxy && /^https?:$/.test(proxy.protocol) && !hasBarePercent) return proxy;
  // The value is not shown, since it may hold a password.
  throw new AwfError(
    "bad_setting",
    `${name} must be the URL of an HTTP proxy, such as http://proxy:3128, with any password URL-encoded. To do without it, add ${url.hostname} to NO_PROXY.`,
  );
}

/** A `NO_PROXY` entry is `*`, a CIDR range, or a host (with its subdomains) and an optional port. */
function isExcluded(url: URL): boolean {
  const port = url.port || (url.protocol === "https:" ? 443 : 80);
  const hosts = [`.${url.hostname}`, `.${url.hostname}:${port}`];
  const excludes = (entry: string): boolean =>
    entry === "*" ||
    isInRange(url, entry) ||
    hosts.some((host) => host.endsWith(entry.replace(/^\*?\.?/, ".")));
  const noProxy = envVar("NO_PROXY").toLowerCase();
  return noProxy.split(/[,\s]+/).some((entry) => entry !== "" && excludes(entry));
}

export async function dispatcherFor(url: URL): Promise<Dispatcher> {
  const { Agent, ProxyAgent } = await undici();
  const proxy = proxyFor(url);
  // Many proxies allow tunnels only to port 443, so plain HTTP is forwarded instead.
  return proxy ? new ProxyAgent({ uri: proxy.href, proxyTunnel: false }) : new Agent();
}

export async function proxiedFetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
  if (!proxyFor(new URL(url))) return fetch(url, init);
  const dispatcher = await dispatcherFor(new URL(url));
  const send = (await undici()).fetch as unknown as typeof fetch;
  try {
    return await send(url, { ...init, dispatcher } as unknown as RequestInit);
  } finally {
    // The dispatcher finishes closing only after the body has been read.
    void dispatcher.close();
  }
}

/** An agent for libraries that use `node:http`, or undefined if no proxy applies. */
export async function proxyAgentFor(url: URL): Promise<NodeAgent | undefined> {
  const proxy = proxyFor(url);
  if (!proxy) return undefined;
  return url.protocol === "https:"
    ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy)
    : new (await import("http-proxy-agent")).HttpProxyAgent(proxy);
}
