/** One connection to an MCP server, in whichever revision of the protocol it speaks. */
import {
  Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Tool,
  type VersionNegotiationMode,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { VERSION } from "../../files/package.js";
import { untilAborted } from "../../spec/async.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import { isRecord, plural, type Scope } from "../../spec/values.js";
import type { ServerConfig } from "../config.js";
import { neverArrived } from "../remote/fetch.js";
import type { Variables } from "../variables.js";
import { localLink, remoteLink, type ServerLink, serverUrlOf, usesSse } from "./links.js";
import type { Login } from "./login.js";
import { type ServerResult, type ServerTool, serverResultSchema, serverToolSchema } from "./messages.js";

const CONNECT_TIMEOUT = 30;
const MAX_TOOLS = 1000;
/** The gate enforces the timeout. */
const NO_TIMEOUT = 2 ** 31 - 1;
/** How long a list of tools is trusted, since not every server announces a change or a restart. */
const LIST_MS = 5000;

const pageSchema = z.looseObject({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

export interface ToolListing {
  tools: ServerTool[];
  /** Says of each tool that cannot be used why that is. */
  skipped: string[];
}

/** The server has turned a request down for its session, which it no longer knows. The request can be sent again. */
export class SessionLost extends Error {}

export class McpConnection {
  readonly #client: Client;
  #listing: { value: Promise<ToolListing>; expiresAt: number } | undefined;
  /** The SDK names the tools that it leaves out of a list only to its logger. */
  #logged: string[] = [];
  #lastListing: ToolListing = { tools: [], skipped: [] };
  readonly #calls = new Set<Promise<unknown>>();
  #isRetired = false;

  private constructor(
    private readonly config: ServerConfig,
    private readonly link: ServerLink,
    private readonly login: Login | undefined,
    mode: VersionNegotiationMode,
  ) {
    const logger = { warn: (message: unknown) => void this.#logged.push(String(message)) };
    this.#client = new Client(
      { name: "awf", version: VERSION },
      { versionNegotiation: { mode }, logger, listMaxPages: MAX_TOOLS },
    );
    this.#client.setNotificationHandler(
      "notifications/tools/list_changed",
      () => void (this.#listing = undefined),
    );
  }

  /** Connects to a server and lists its tools. On failure, closes the connection and stops the process. */
  static async open(
    config: ServerConfig,
    variables: Variables,
    login: Login | undefined,
    stop: AbortSignal,
  ): Promise<McpConnection> {
    const attempt = (mode: VersionNegotiationMode): Promise<McpConnection> => {
      const link = config.url
        ? remoteLink(config, variables, login?.authProvider())
        : localLink(config, variables);
      return new McpConnection(config, link, login, mode).#connect(stop);
    };
    // Many servers on stdio end at a request that comes before `initialize`, so the newer revision is tried only if that is refused.
    if (!config.url)
      return attempt("legacy").catch((error: Error) =>
        error.cause instanceof ProtocolError
          ? attempt({ pin: "2026-07-28" }).catch(() => Promise.reject(error))
          : Promise.reject(error),
      );
    if (usesSse(config, serverUrlOf(config, variables))) return attempt("legacy");
    return attempt("auto").catch((error: Error) =>
      isProbeRefused(error.cause) ? attempt("legacy") : Promise.reject(error),
    );
  }

  get isOpen(): boolean {
    return !this.#isRetired && this.#client.transport !== undefined;
  }

  /** If the list cannot be read again, the last one stands, unless the session is gone. */
  tools(): Promise<ToolListing> {
    if (this.#listing && performance.now() < this.#listing.expiresAt) return this.#listing.value;
    const value = untilAborted(this.#list(), this.#deadline()).catch(async (cause: unknown) => {
      if (!this.#hasLostSession(cause)) return this.#lastListing;
      this.retire();
      throw new SessionLost(messageOf(cause), { cause });
    });
    this.#listing = { value, expiresAt: performance.now() + LIST_MS };
    return value;
  }

  async call(tool: ServerTool, args: Scope, signal: AbortSignal): Promise<ServerResult> {
    const params = { name: tool.name, arguments: args };
    const options = { signal, timeout: NO_TIMEOUT };
    // A faulty schema must not turn a success into a failure, so the SDK is never given the output schema.
    // The newer revision needs the SDK's own call, which copies some arguments into headers.
    const reply =
      this.#client.getProtocolEra() === "modern"
        ? this.#client.callTool(params, {
            ...options,
            toolDefinition: { name: tool.name, inputSchema: tool.inputSchema } as Tool,
          })
        : this.#client.request({ method: "tools/call", params }, z.looseObject({}), options);
    this.#calls.add(reply);
    return reply
      .finally(() => this.#calls.delete(reply))
      .then(
        (result) => serverResultSchema.parse(result),
        async (error: unknown) => {
          signal.throwIfAborted();
          throw await this.#callError(error);
        },
      );
  }

  /** Takes no more calls, and closes once those under way have ended. */
  retire(): void {
    this.#isRetired = true;
    void Promise.allSettled(this.#calls)
      .then(() => this.close())
      .catch(() => {});
  }

  async close(): Promise<void> {
    await this.link.end().catch(() => {});
    await this.#client.close();
  }

  #deadline(): AbortSignal {
    return AbortSignal.timeout((this.config.connectTimeout ?? CONNECT_TIMEOUT) * 1000);
  }

  async #connect(stop: AbortSignal): Promise<this> {
    const { link, config } = this;
    const deadline = this.#deadline();
    try {
      const listed = this.#client.connect(link.transport, { timeout: NO_TIMEOUT }).then(() => this.#list());
      const listing = await untilAborted(untilAborted(listed, deadline), stop);
      this.#listing = { value: Promise.resolve(listing), expiresAt: performance.now() + LIST_MS };
      return this;
    } catch (cause) {
      const why = deadline.aborted
        ? `it did not answer within ${plural(config.connectTimeout ?? CONNECT_TIMEOUT, "second")}. ${link.exitReport?.() ?? ""}`
        : (cause instanceof ProtocolError ? undefined : link.exitReport?.()) || describeError(cause);
      await this.close();
      await link.transport.close();
      throw (await this.login?.refusalIn(cause)) ?? new Error(why.trim(), { cause });
    }
  }

  async #list(): Promise<ToolListing> {
    if (!this.#client.getServerCapabilities()?.tools) return { tools: [], skipped: [] };
    this.#logged = [];
    // The SDK refuses the whole list if one tool's schema is faulty, and then the list is read as it is.
    const given = await this.#client.listTools(undefined, { timeout: NO_TIMEOUT, cacheMode: "bypass" }).then(
      ({ tools }): unknown[] => tools,
      (error: unknown) => (isInvalidResult(error) ? this.#listUnchecked() : Promise.reject(error)),
    );
    if (given.length > MAX_TOOLS) throw new Error(`it has more than ${plural(MAX_TOOLS, "tool")}`);

    const listing: ToolListing = {
      tools: [],
      skipped: this.#logged.flatMap((line) => {
        const [, name, why] = /excluding tool '(.*)' from tools\/list: (.*)/s.exec(line) ?? [];
        return name === undefined ? [] : `${name} has an ${why}`;
      }),
    };
    for (const entry of given) {
      const { data: tool } = serverToolSchema.safeParse(entry);
      if (!tool) listing.skipped.push("one has no name");
      else if (isRecord(tool.execution) && tool.execution.taskSupport === "required")
        listing.skipped.push(`${tool.name} runs only as an MCP task`);
      else listing.tools.push(tool);
    }
    return (this.#lastListing = listing);
  }

  async #listUnchecked(): Promise<unknown[]> {
    const tools: unknown[] = [];
    for (let cursor: string | undefined; ; ) {
      const page = await this.#client.request({ method: "tools/list", params: { cursor } }, pageSchema, {
        timeout: NO_TIMEOUT,
      });
      tools.push(...page.tools.slice(0, MAX_TOOLS + 1));
      if (!page.nextCursor || tools.length > MAX_TOOLS) return tools;
      cursor = page.nextCursor;
    }
  }

  /** The protocol asks for 404. Many servers answer 400, which can also be a tool's own error, so its text must name the session. */
  #hasLostSession(error: unknown): boolean {
    if (this.link.transport.sessionId === undefined) return false;
    return statusOf(error) === 404 || (statusOf(error) === 400 && /session/i.test(messageOf(error)));
  }

  /** Only an error that shows that the server did nothing has the code `tool`. */
  async #callError(error: unknown): Promise<Error> {
    if (error instanceof ProtocolError) return error;
    if (isInvalidResult(error))
      return new AwfError("unknown_outcome", `its result cannot be read: ${messageOf(error)}`);
    const refusal = await this.login?.refusalIn(error);
    if (refusal) return refusal;

    const cause = this.link.exitReport?.() || describeError(error);
    const status = statusOf(error) ?? 0;
    const hasLostSession = this.#hasLostSession(error);
    // The next call starts a new session, which a server that has restarted needs.
    this.retire();
    if (hasLostSession) return new SessionLost(cause);
    const wasRefused = (status >= 400 && status < 500) || neverArrived(error);
    return new AwfError(wasRefused ? "tool" : "unknown_outcome", `the connection was lost: ${cause}`);
  }
}

function isInvalidResult(error: unknown): boolean {
  return error instanceof SdkError && error.code === SdkErrorCode.InvalidResult;
}

/** A server that knows only older revisions can fail at the question of which ones it speaks. */
function isProbeRefused(error: unknown): boolean {
  return error instanceof SdkError && error.code === SdkErrorCode.EraNegotiationFailed;
}

function statusOf(error: unknown): number | undefined {
  const status: unknown = error instanceof SdkHttpError ? error.status : Reflect.get(Object(error), "code");
  return typeof status === "number" && status >= 400 ? status : undefined;
}

function describeError(error: unknown): string {
  const { cause } = Object(error) as { cause?: NodeJS.ErrnoException };
  const status = statusOf(error);
  return `${messageOf(error)}${cause ? ` (${cause.code ?? cause.message})` : status ? ` (HTTP ${status})` : ""}`;
}
