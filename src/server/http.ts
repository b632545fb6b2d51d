import type { ServerResponse } from "node:http";
import type { HttpBindings } from "@hono/node-server";
import type { Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { streamSSE } from "hono/streaming";
import { parseExactJson } from "../spec/data/exact-json.js";
import type { AwfError } from "../spec/errors.js";
import { errorScopeOf } from "../spec/errors.js";
import { asText, isRecord } from "../spec/values.js";

export type App = Hono<{ Bindings: HttpBindings }>;
export type HttpContext = Context<{ Bindings: HttpBindings }>;

/** Proxies and clients close a stream that stays silent. */
const KEEP_ALIVE_MS = 15_000;

export function refusal(status: HTTPException["status"], message: string): HTTPException {
  return new HTTPException(status, { message });
}

export function statusOf({ code }: AwfError): 400 | 404 | 500 {
  return code === "not_found" ? 404 : errorScopeOf({ code }) === "request" ? 400 : 500;
}

/** Reads a JSON object. The guard checks only the declared length, so a body without one is refused. */
export async function readObject({ req }: HttpContext): Promise<Record<string, unknown>> {
  if (req.method !== "POST") throw refusal(405, "Send a POST.");
  if (req.header("content-length") === undefined) throw refusal(411, "Send the body's length.");
  const body: unknown = await req
    .text()
    .then(parseExactJson)
    .catch(() => undefined);
  if (!isRecord(body)) throw refusal(400, "Send a JSON object.");
  return body;
}

/** Sends server-sent events. If `events` throws, the result of `onError` is sent as the last event. */
export function sendEvents(
  c: HttpContext,
  events: AsyncIterable<unknown>,
  onError: (error: unknown) => object,
): Response {
  c.header("x-accel-buffering", "no");
  return streamSSE(c, async (stream) => {
    keepAlive(c.env.outgoing, (comment) => void stream.write(comment));
    try {
      for await (const event of events) await stream.writeSSE({ data: asText(event) });
    } catch (error) {
      await stream.writeSSE({ data: JSON.stringify(onError(error)) });
    }
  });
}

export function keepAlive(response: ServerResponse, write: (comment: string) => void): void {
  const timer = setInterval(() => response.writableEnded || write(": keepalive\n\n"), KEEP_ALIVE_MS);
  onClose(response, () => clearInterval(timer));
}

export function onClose(response: ServerResponse, listener: () => void): void {
  if (response.closed) listener();
  else response.once("close", listener);
}

/** Returns a signal that aborts if the client disconnects before the response is complete. */
export function disconnection({ env: { outgoing } }: HttpContext): AbortSignal {
  const gone = new AbortController();
  onClose(outgoing, () => outgoing.writableFinished || gone.abort());
  return gone.signal;
}
