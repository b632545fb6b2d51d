import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { cors } from "hono/cors";
import { HTTPException } from "hono/http-exception";
import { AwfError, messageOf } from "../spec/errors.js";
import { type Access, checkAccess, guardHostAndOrigin, guardTokenAndSize } from "./guard.js";
import type { App } from "./http.js";

/** The HTTP app that MCP, A2A, the chat API and the studio add their routes to. Every request passes the guard first. */
export function createApp(access: Access): App {
  checkAccess(access);
  const app: App = new Hono();
  app.use(guardHostAndOrigin(access));
  const allowMethods = ["GET", "POST", "DELETE"];
  app.use(cors({ origin: access.allowOrigin, allowMethods, exposeHeaders: ["mcp-session-id"] }));
  app.use(guardTokenAndSize(access));
  app.onError((error, c) => c.json(rpcError(error), error instanceof HTTPException ? error.status : 500));
  return app;
}

/** Returns the origin, such as `http://127.0.0.1:7467`, once the app is listening. */
export async function listen(
  app: App,
  host: string,
  port: number,
): Promise<{ origin: string; close: () => void }> {
  const listener = getRequestListener(app.fetch, {
    // Users' tools run in this process, and must keep Node's own Request and Response.
    overrideGlobalObjects: false,
    errorHandler: (error) => Response.json(rpcError(error), { status: 400 }),
  });
  const options = { keepAlive: true, keepAliveInitialDelay: 60_000 };
  const server = createServer(options, (request, response) => void listener(request, response));
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === "EADDRINUSE" ? "it is in use. Choose another with --port" : error.message;
    throw new AwfError("bad_input", `Cannot listen on port ${port} of ${host}: ${cause}.`);
  });
  return {
    origin: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}

/** Errors are sent in JSON-RPC's format, which MCP and A2A clients need and other clients can read. */
function rpcError(error: unknown): object {
  return { jsonrpc: "2.0", id: null, error: { code: -32_000, message: messageOf(error) } };
}
