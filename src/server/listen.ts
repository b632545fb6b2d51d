import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { AwfError, messageOf } from "../spec/errors.js";
import { admit, checkDoor, type Door, Refusal } from "./guard.js";

export type Handler = (request: IncomingMessage, response: ServerResponse, url: URL) => Promise<void>;

export interface Listening {
  /** Such as `http://127.0.0.1:7467`. */
  origin: string;
  close: () => void;
}

/** Serves a handler behind the guard. */
export async function listen(door: Door, port: number, handle: Handler): Promise<Listening> {
  checkDoor(door);
  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    admit(door, request, response);
    if (request.method === "OPTIONS") return void response.writeHead(204).end();
    if (!URL.canParse(request.url ?? "", "http://host")) throw new Refusal(400, "That is not a path.");
    await handle(request, response, new URL(request.url ?? "", "http://host"));
  };
  const server = createServer({ keepAlive: true, keepAliveInitialDelay: 60_000 }, (request, response) => {
    answer(request, response).catch((error: unknown) => refuse(response, error));
  });
  await once(server.listen(port, door.host), "listening").catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === "EADDRINUSE" ? "it is in use. Choose another with --port" : error.message;
    throw new AwfError("bad_input", `Cannot listen on port ${port} of ${door.host}: ${cause}.`);
  });
  return {
    origin: `http://${door.host.includes(":") ? `[${door.host}]` : door.host}:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}

/** In the form of JSON-RPC, which other clients can read as well. */
function refuse(response: ServerResponse, error: unknown): void {
  if (response.headersSent) return void response.end();
  response
    .writeHead(error instanceof Refusal ? error.status : 500, { "content-type": "application/json" })
    .end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32_000, message: messageOf(error) } }));
}
