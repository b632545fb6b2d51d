import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { departure, keepAlive } from "../server/exchange.js";
import { MAX_BODY_BYTES, Refusal } from "../server/guard.js";
import type { Handler } from "../server/listen.js";
import type { Service } from "./service.js";

const MAX_CLIENTS = 1000;
export const SSE_PATHS = { stream: "/sse", messages: "/messages" };

interface Client {
  transport: StreamableHTTPServerTransport | SSEServerTransport;
  /** Its requests that have not ended. */
  open: Set<IncomingMessage>;
  expiry?: NodeJS.Timeout;
}

/** MCP's two HTTP transports, for many clients. */
export class HttpClients {
  /** The one that has been idle longest comes first. */
  readonly #clients = new Map<string, Client>();

  constructor(
    private readonly service: Service,
    private readonly options: { path: string; idleSeconds: number; isLocal: boolean },
  ) {}

  readonly handle: Handler = async (request, response, { pathname, searchParams }) => {
    const { path } = this.options;
    if (pathname.replace(/\/$/, "") === path.replace(/\/$/, "")) return this.#streamable(request, response);
    if (pathname === SSE_PATHS.stream && request.method === "GET") return this.#openStream(request, response);
    if (pathname === SSE_PATHS.messages && request.method === "POST")
      return this.#use(
        searchParams.get("sessionId"),
        SSEServerTransport,
        request,
        response,
      ).handlePostMessage(request, response);
    throw new Refusal(
      pathname === SSE_PATHS.stream ? 405 : 404,
      `MCP is served at ${path}, and its older SSE transport at ${SSE_PATHS.stream}.`,
    );
  };

  async #streamable(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const id = request.headers["mcp-session-id"];
    // This is all of a request that the SDK hands on to its handler.
    Object.assign(request, { auth: { extra: { broken: departure(response) } } });
    if (id !== undefined)
      return this.#use(String(id), StreamableHTTPServerTransport, request, response).handleRequest(
        request,
        response,
      );

    const open = new Set<IncomingMessage>();
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      maxRequestBodySize: MAX_BODY_BYTES,
      onsessioninitialized: (id) => this.#add(id, { transport, open }, request, response),
    });
    this.#makeRoom();
    transport.onclose = () => this.#remove(transport.sessionId);
    await this.service.connect(transport, {
      isLocal: this.options.isLocal,
      isListening: () => [...open].some(({ method }) => method === "GET"),
      onDropped: (call) => transport.closeSSEStream(call),
      untilDropped: ({ signal, authInfo }) =>
        AbortSignal.any([signal, authInfo?.extra?.broken as AbortSignal]),
    });
    await transport.handleRequest(request, response).finally(() => transport.sessionId ?? transport.close());
  }

  async #openStream(request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.#makeRoom();
    const transport = new SSEServerTransport(SSE_PATHS.messages, response);
    keepAlive(response);
    transport.onclose = () => this.#remove(transport.sessionId);
    this.#add(transport.sessionId, { transport, open: new Set() }, request, response);
    await this.service.connect(transport, { isLocal: this.options.isLocal, isListening: () => true });
  }

  #use<Kind extends Client["transport"]>(
    id: string | null,
    kind: new (...args: never[]) => Kind,
    request: IncomingMessage,
    response: ServerResponse,
  ): Kind {
    const client = this.#clients.get(id ?? "");
    if (!id || !(client?.transport instanceof kind))
      throw new Refusal(
        404,
        "This client id is unknown, or has expired. Initialize again. Runs are kept, and run_list has them.",
      );
    this.#add(id, client, request, response);
    return client.transport;
  }

  /** A client is idle, and its time runs, from when its last request has ended. */
  #add(id: string, client: Client, request: IncomingMessage, response: ServerResponse): void {
    const end = (): void => {
      client.open.delete(request);
      if (client.open.size > 0 || !this.#clients.delete(id)) return;
      this.#clients.set(id, client);
      client.expiry = setTimeout(
        () => void client.transport.close(),
        this.options.idleSeconds * 1000,
      ).unref();
    };
    clearTimeout(client.expiry);
    this.#clients.set(id, client);
    client.open.add(request);
    if (response.closed) end();
    else response.once("close", end);
  }

  #remove(id = ""): void {
    clearTimeout(this.#clients.get(id)?.expiry);
    this.#clients.delete(id);
  }

  #makeRoom(): void {
    if (this.#clients.size < MAX_CLIENTS) return;
    const idle = [...this.#clients.values()].find(({ open }) => open.size === 0);
    if (!idle)
      throw new Refusal(503, `This server has its limit of ${MAX_CLIENTS} clients. Try again later.`);
    void idle.transport.close();
  }
}
