/** Reads and answers requests in JSON, and in server-sent events. */

import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { AwfError } from "../spec/errors.js";
import { reachOf } from "../spec/errors.js";
import { isRecord } from "../spec/values.js";
import { Refusal } from "./guard.js";

/** Proxies and clients close a stream that stays silent. */
const KEEP_ALIVE_MS = 15_000;

/** The guard has held its length to the limit. */
export async function readObject(request: IncomingMessage): Promise<Record<string, unknown>> {
  if (request.method !== "POST") throw new Refusal(405, "Send a POST.");
  if (request.headers["content-length"] === undefined) throw new Refusal(411, "Send the body's length.");
  const body = await json(request).catch(() => undefined);
  if (!isRecord(body)) throw new Refusal(400, "Send a JSON object.");
  return body;
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

export function keepAlive(response: ServerResponse): void {
  const timer = setInterval(() => response.writableEnded || response.write(": keepalive\n\n"), KEEP_ALIVE_MS);
  response.once("close", () => clearInterval(timer));
}

/** Sends an event, and opens the stream if this is its first. */
export function sendEvent(response: ServerResponse, event: unknown): void {
  if (!response.headersSent)
    keepAlive(
      response.writeHead(200, {
        "content-type": "text/event-stream",
        "cache-control": "no-cache",
        "x-accel-buffering": "no",
      }),
    );
  response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
}

/** Fires if the client leaves before it has had its answer. */
export function departure(response: ServerResponse): AbortSignal {
  const left = new AbortController();
  if (response.closed) left.abort();
  response.once("close", () => response.writableFinished || left.abort());
  return left.signal;
}

export function statusOf({ code }: AwfError): number {
  return code === "not_found" ? 404 : reachOf({ code }) === "request" ? 400 : 500;
}
