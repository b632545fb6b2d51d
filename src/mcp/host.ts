import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { isAbsolute } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { AuthInfo } from "@modelcontextprotocol/sdk/server/auth/types.js";
import type { Server } from "@modelcontextprotocol/sdk/server/index.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { RequestId } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { Api } from "../api/api.js";
import { AwfError } from "../spec/errors.js";
import type { Sample } from "./sampling.js";

const ROOTS_MS = 3000;
const MAX_SUBSCRIPTIONS = 1000;
const LINE_POLL_MS = 100;

/** Looser than the SDK's, since some hosts send a path where a URI belongs. */
const rootsSchema = z.object({ roots: z.array(z.object({ uri: z.string() })) });

/** What a transport knows of its client. */
export interface Link {
  /** It is on this machine, so the roots that it names are its own to give. */
  isLocal: boolean;
  /** It can be reached while none of its calls is open. */
  isListening: () => boolean;
  /** Told of a call that the client has given up, and that gets no answer. */
  onDropped?: (call: RequestId) => void;
  /** A call's signal, where its connection can also break with no word from the client. */
  untilDropped?: (call: { signal: AbortSignal; authInfo?: AuthInfo }) => AbortSignal;
}

/** One connected client, and what awf can ask of it. */
export class Host {
  readonly id = randomUUID();
  readonly #subscribed = new Set<string>();
  readonly #gone = new AbortController();
  readonly #calls = new Set<RequestId>();

  constructor(
    readonly server: Server,
    private readonly link: Link,
    private readonly shared: { api: () => Promise<Api>; grants: readonly string[] },
  ) {
    setMaxListeners(0, this.#gone.signal);
  }

  get hasForms(): boolean {
    return this.server.getClientCapabilities()?.elicitation?.form !== undefined;
  }

  /** The API as this client may use it. The client is asked for its roots only with `readsPaths`. */
  async api({ readsPaths = false } = {}): Promise<Api> {
    const [api, { hostModel }, roots] = await Promise.all([
      this.shared.api(),
      import("./sampling.js"),
      readsPaths ? this.#roots() : [],
    ]);
    const sample: Sample = (params, signal, timeout) =>
      this.ask(signal, timeout, (options) => this.server.createMessage(params, options));
    const model = this.server.getClientCapabilities()?.sampling ? hostModel(sample) : undefined;
    return api.asGuest([...roots, ...this.shared.grants], model);
  }

  /** Counts a call as open while this work lasts. */
  async during<T>(call: RequestId, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const drop = (): void => {
      this.#calls.delete(call);
      this.link.onDropped?.(call);
    };
    this.#calls.add(call);
    if (signal.aborted) drop();
    signal.addEventListener("abort", drop);
    return work().finally(() => {
      this.#calls.delete(call);
      // Node never frees a joined signal that still has a listener.
      signal.removeEventListener("abort", drop);
    });
  }

  /** Sends a request. Over HTTP it rides on an open call if there is one, and waits for one if there is no other way. */
  async ask<T>(
    signal: AbortSignal | undefined,
    timeout: number,
    send: (options: RequestOptions) => Promise<T>,
  ): Promise<T> {
    // The SDK never lets go of a signal, and would send a cancellation long after the answer.
    const own = new AbortController();
    const abort = (): void => own.abort();
    const sources = [signal, this.#gone.signal];
    for (const source of sources) source?.addEventListener("abort", abort);
    if (sources.some((source) => source?.aborted)) abort();
    try {
      while (this.#calls.size === 0 && !this.link.isListening()) await sleep(LINE_POLL_MS, undefined, own);
      return await send({ signal: own.signal, timeout, relatedRequestId: [...this.#calls].at(-1) });
    } catch (error) {
      throw this.#gone.signal.aborted ? new AwfError("closed", "The MCP client has gone.") : error;
    } finally {
      for (const source of sources) source?.removeEventListener("abort", abort);
    }
  }

  /** Says that a list has changed. */
  tell(list: "tools" | "resources"): void {
    if (!this.#isThere) return;
    this.server.notification({ method: `notifications/${list}/list_changed` }).catch(() => {});
  }

  subscribe(uri: string, isWanted: boolean): void {
    this.#subscribed.delete(uri);
    if (isWanted) this.#subscribed.add(uri);
    for (const oldest of [...this.#subscribed].slice(0, -MAX_SUBSCRIPTIONS)) this.#subscribed.delete(oldest);
  }

  /** Says that the resources whose URIs start so may have changed. */
  updated(start: string): void {
    for (const uri of this.#subscribed)
      if (uri.startsWith(start)) this.server.sendResourceUpdated({ uri }).catch(() => {});
  }

  log(data: string): void {
    if (!this.#isThere) return;
    this.server
      .sendLoggingMessage({ level: "info", logger: "awf", data }, this.server.transport?.sessionId)
      .catch(() => {});
  }

  /** Ends every request to the client, which will not answer now. */
  leave(): void {
    this.#gone.abort();
  }

  get #isThere(): boolean {
    return !this.#gone.signal.aborted && this.server.getClientVersion() !== undefined;
  }

  async #roots(): Promise<string[]> {
    if (!this.link.isLocal || !this.server.getClientCapabilities()?.roots) return [];
    const { roots } = await this.ask(undefined, ROOTS_MS, (options) =>
      this.server.request({ method: "roots/list" }, rootsSchema, options),
    ).catch(() => ({ roots: [] }));
    return roots.flatMap(({ uri }) => folderOf(uri) ?? []);
  }
}

/** Nothing for a root that is not on this machine's disk. */
function folderOf(uri: string): string | undefined {
  try {
    return isAbsolute(uri) ? uri : fileURLToPath(uri);
  } catch {
    return undefined;
  }
}
