import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { AuthInfo } from "@modelcontextprotocol/sdk/server/auth/types.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { WebStandardStreamableHTTPServerTransport as StreamableTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { MAX_BODY_BYTES } from "../../server/guard.js";
import { disconnection, type HttpContext, keepAlive, onClose, refusal } from "../../server/http.js";
import type { McpService } from "../service.js";
import { serveClient } from "./server.js";

const MAX_CLIENTS = 1000;

interface Client {
  transport: StreamableTransport | SSEServerTransport;
  /** The client's requests that are still in progress. */
  open: Set<IncomingMessage>;
  expiry?: NodeJS.Timeout;
}

/** The sessions of many clients, on streamable HTTP and on the older SSE transport. */
export class HttpSessions {
  /** Ordered so that the client that has been idle longest comes first. */
  readonly #clients = new Map<string, Client>();

  constructor(
    private readonly service: McpService,
    private readonly options: { idleSeconds: number; isLocal: boolean },
  ) {}

  async postToStream(c: HttpContext): Promise<Response> {
    const transport = this.#use(c.req.query("sessionId"), SSEServerTransport, c);
    await transport.handlePostMessage(c.env.incoming, rawResponse(c));
    return RESPONSE_ALREADY_SENT;
  }

  async streamable(c: HttpContext, parsedBody: unknown): Promise<Response> {
    const id = c.req.header("mcp-session-id");
    // `authInfo` is the only part of a request that the SDK passes on to its handler.
    const authInfo = { extra: { broken: disconnection(c) } } as unknown as AuthInfo;
    const options = { authInfo, parsedBody };
    if (id !== undefined) return this.#use(id, StreamableTransport, c).handleRequest(c.req.raw, options);

    const open = new Set<IncomingMessage>();
    const transport = new StreamableTransport({
      sessionIdGenerator: randomUUID,
      maxRequestBodySize: MAX_BODY_BYTES,
      onsessioninitialized: (id) => this.#add(id, { transport, open }, c),
    });
    this.#makeRoom();
    transport.onclose = () => this.#remove(transport.sessionId);
    await serveClient(this.service, transport, {
      isLocal: this.options.isLocal,
      isListening: () => [...open].some(({ method }) => method === "GET"),
      onDropped: (call) => transport.closeSSEStream(call),
      callSignal: ({ signal, authInfo }) => AbortSignal.any([signal, authInfo?.extra?.broken as AbortSignal]),
    });
    return transport
      .handleRequest(c.req.raw, options)
      .finally(() => transport.sessionId ?? transport.close());
  }

  async openStream(c: HttpContext, messagesPath: string): Promise<Response> {
    this.#makeRoom();
    const response = rawResponse(c);
    const transport = new SSEServerTransport(messagesPath, response);
    keepAlive(response, (comment) => response.write(comment));
    transport.onclose = () => this.#remove(transport.sessionId);
    this.#add(transport.sessionId, { transport, open: new Set() }, c);
    await serveClient(this.service, transport, { isLocal: this.options.isLocal, isListening: () => true });
    return RESPONSE_ALREADY_SENT;
  }

  #use<Kind extends Client["transport"]>(
    id: string | undefined,
    kind: new (...args: never[]) => Kind,
    c: HttpContext,
  ): Kind {
    const client = this.#clients.get(id ?? "");
    if (!id || !(client?.transport instanceof kind))
      throw refusal(
        404,
        "This client id is unknown, or has expired. Initialize again. Runs are kept, and run_list has them.",
      );
    this.#add(id, client, c);
    return client.transport;
  }

  /** A client's idle time starts when its last open request ends. */
  #add(id: string, client: Client, { env: { incoming, outgoing } }: HttpContext): void {
    clearTimeout(client.expiry);
    this.#clients.set(id, client);
    client.open.add(incoming);
    onClose(outgoing, () => {
      client.open.delete(incoming);
      if (client.open.size > 0 || !this.#clients.delete(id)) return;
      this.#clients.set(id, client);
      const expire = (): void => void client.transport.close();
      client.expiry = setTimeout(expire, this.options.idleSeconds * 1000).unref();
    });
  }

  #remove(id = ""): void {
    clearTimeout(this.#clients.get(id)?.expiry);
    this.#clients.delete(id);
  }

  #makeRoom(): void {
    if (this.#clients.size < MAX_CLIENTS) return;
    const idle = [...this.#clients.values()].find(({ open }) => open.size === 0);
    if (!idle) throw refusal(503, `This server has its limit of ${MAX_CLIENTS} clients. Try again later.`);
    void idle.transport.close();
  }
}

/** The older transport writes to Node's response itself, so the CORS headers are copied there. */
function rawResponse({ res, env: { outgoing } }: HttpContext): ServerResponse {
  for (const [name, value] of res.headers) outgoing.setHeader(name, value);
  return outgoing.setHeader("vary", "origin");
}
