/** MCP's HTTP routes. Each request goes to the adapter of its revision. */
import { type App, type HttpContext, refusal } from "../server/http.js";
import { tryParseJson } from "../spec/values.js";
import { HttpSessions } from "./protocol-2025/http.js";
import { statelessHttp } from "./protocol-2026/transports.js";
import type { McpService } from "./service.js";

export const SSE_PATHS = { stream: "/sse", messages: "/messages" };

/** The routes include the fallback for unknown paths, so add them last. */
export function addMcpRoutes(
  app: App,
  service: McpService,
  options: { path: string; idleSeconds: number; isLocal: boolean },
): void {
  const sessions = new HttpSessions(service, options);
  const stateless = statelessHttp(service, options.isLocal);
  const path = options.path.replace(/\/$/, "");
  const whereToFind = `MCP is served at ${options.path}, and its older SSE transport at ${SSE_PATHS.stream}.`;

  app.on("ALL", [path || "/", `${path}/`], async (c) => {
    const body = await exactBodyOf(c);
    return (await stateless(c, body)) ?? sessions.streamable(c, body);
  });
  app.all(SSE_PATHS.stream, (c) =>
    c.req.method === "GET"
      ? sessions.openStream(c, SSE_PATHS.messages)
      : Promise.reject(refusal(405, whereToFind)),
  );
  app.post(SSE_PATHS.messages, (c) => sessions.postToStream(c));
  app.all("*", () => Promise.reject(refusal(404, whereToFind)));
}

/** An SDK would round a long number, such as an id. The guard has checked a declared length, and an SDK reads any other body. */
async function exactBodyOf({ req }: HttpContext): Promise<unknown> {
  return req.header("content-length") === undefined ? undefined : tryParseJson(await req.raw.clone().text());
}
