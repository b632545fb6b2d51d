import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { AuthInfo } from "@modelcontextprotocol/sdk/server/auth/types.js";
import type { Server } from "@modelcontextprotocol/sdk/server/index.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { ElicitRequestFormParams, RequestId } from "@modelcontextprotocol/sdk/types.js";
import type { Api } from "../../api/api.js";
import { AwfError } from "../../spec/errors.js";
import { type Audience, foldersOf, type Host, rootsSchema } from "../host.js";
import type { Form, FormResponse } from "../protocol.js";
import type { Sample } from "../sampling.js";
import type { McpService } from "../service.js";

const FORM_MS = 600_000;
const ROOTS_MS = 3000;
const MAX_SUBSCRIPTIONS = 1000;
const STREAM_POLL_MS = 100;

/** What a transport knows of its client. */
export interface ClientConnection {
  /** Whether the client is on this machine. Only then does awf accept the roots that it names. */
  isLocal: boolean;
  /** Whether the server can reach the client while none of its calls is open. */
  isListening: () => boolean;
  /** Called when the client abandons a call, which then gets no response. */
  onDropped?: (call: RequestId) => void;
  /** Returns a signal for a call that also aborts if the connection breaks without a cancellation. */
  callSignal?: (call: { signal: AbortSignal; authInfo?: AuthInfo }) => AbortSignal;
}

/** One connected client, and what awf can ask of it. */
export class Session implements Host, Audience {
  readonly id = randomUUID();
  readonly #subscribed = new Set<string>();
  readonly #gone = new AbortController();
  readonly #calls = new Set<RequestId>();

  constructor(
    private readonly server: Server,
    private readonly connection: ClientConnection,
    private readonly service: McpService,
  ) {
    setMaxListeners(0, this.#gone.signal);
  }

  get name(): string | undefined {
    return this.server.getClientVersion()?.name;
  }

  get asksDuringRuns(): boolean {
    return this.server.getClientCapabilities()?.elicitation?.form !== undefined;
  }

  async api({ readsPaths = false } = {}): Promise<Api> {
    const sample: Sample = (params, signal, timeout) =>
      this.#request(signal, timeout, (options) => this.server.createMessage(params, options));
    const hasSampling = this.server.getClientCapabilities()?.sampling !== undefined;
    return this.service.guestApi(readsPaths ? this.#roots() : [], hasSampling ? sample : undefined);
  }

  async showForm(form: Form, signal: AbortSignal): Promise<FormResponse | undefined> {
    if (!this.asksDuringRuns) return undefined;
    const params = form as ElicitRequestFormParams;
    return this.#request(signal, FORM_MS, (options) => this.server.elicitInput(params, options)).catch(
      () => undefined,
    );
  }

  /** Counts a call as open until `work` settles or the signal aborts. */
  async trackCall<T>(call: RequestId, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const drop = (): void => {
      this.#calls.delete(call);
      this.connection.onDropped?.(call);
    };
    this.#calls.add(call);
    if (signal.aborted) drop();
    signal.addEventListener("abort", drop);
    return work().finally(() => {
      this.#calls.delete(call);
      // Node never frees a signal from `AbortSignal.any` that still has a listener.
      signal.removeEventListener("abort", drop);
    });
  }

  /** Sends a request. Over HTTP it uses an open call's stream if it can, and waits while the client has no stream. */
  async #request<T>(
    signal: AbortSignal | undefined,
    timeout: number,
    send: (options: RequestOptions) => Promise<T>,
  ): Promise<T> {
    // The SDK never removes its abort listener, and would send a cancellation long after the response.
    const own = new AbortController();
    const abort = (): void => own.abort();
    const sources = [signal, this.#gone.signal];
    for (const source of sources) source?.addEventListener("abort", abort);
    if (sources.some((source) => source?.aborted)) abort();
    try {
      while (!this.#hasStream) await sleep(STREAM_POLL_MS, undefined, own);
      return await send({ signal: own.signal, timeout, relatedRequestId: [...this.#calls].at(-1) });
    } catch (error) {
      throw this.#gone.signal.aborted ? new AwfError("closed", "The MCP client has gone.") : error;
    } finally {
      for (const source of sources) source?.removeEventListener("abort", abort);
    }
  }

  notifyListChanged(list: "tools" | "resources"): void {
    if (!this.#isConnected) return;
    this.server.notification({ method: `notifications/${list}/list_changed` }).catch(() => {});
  }

  subscribe(uri: string, isWanted: boolean): void {
    this.#subscribed.delete(uri);
    if (isWanted) this.#subscribed.add(uri);
    for (const oldest of [...this.#subscribed].slice(0, -MAX_SUBSCRIPTIONS)) this.#subscribed.delete(oldest);
  }

  notifyUpdated(prefix: string): void {
    for (const uri of this.#subscribed)
      if (uri.startsWith(prefix)) this.server.sendResourceUpdated({ uri }).catch(() => {});
  }

  log(data: string): void {
    if (!this.#isConnected) return;
    const client = this.server.transport?.sessionId;
    this.server.sendLoggingMessage({ level: "info", logger: "awf", data }, client).catch(() => {});
  }

  disconnect(): void {
    this.#gone.abort();
  }

  close(): Promise<void> {
    return this.server.close();
  }

  get #hasStream(): boolean {
    return this.#calls.size > 0 || this.connection.isListening();
  }

  get #isConnected(): boolean {
    return !this.#gone.signal.aborted && this.server.getClientVersion() !== undefined;
  }

  async #roots(): Promise<string[]> {
    if (!this.connection.isLocal || !this.server.getClientCapabilities()?.roots) return [];
    const listed = await this.#request(undefined, ROOTS_MS, (options) =>
      this.server.request({ method: "roots/list" }, rootsSchema, options),
    ).catch(() => ({ roots: [] }));
    return foldersOf(listed);
  }
}
