import { z } from "zod";
import { hashOf } from "../../files/hash.js";
import type { JsonSchema } from "../../spec/data/fields.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import type { ExternalTool } from "../../spec/tool.js";
import { asText, oneLine, type Scope } from "../../spec/values.js";
import type { ServerConfig } from "../config.js";
import { withoutImages } from "../image-results.js";
import { type VariableLookup, Variables } from "../variables.js";
import type { McpConnection } from "./connection.js";
import type { Login } from "./login.js";
import { type ServerTool, toolResultOf } from "./messages.js";

/** An external MCP server as a source of tools. It connects on first use, and reconnects when needed. */
export class McpServer {
  readonly prefix: string;
  readonly #variables: Variables;
  readonly #stop = new AbortController();
  #connection: Promise<McpConnection> | undefined;
  #login: Login | undefined;

  constructor(
    readonly name: string,
    private readonly config: ServerConfig,
    lookUp: VariableLookup,
    private readonly home: string,
  ) {
    this.prefix = `${name}__`;
    this.#variables = new Variables(lookUp, "it");
  }

  /** `warnings` name the tools that cannot be used. */
  async tools(): Promise<{ tools: ExternalTool[]; warnings: string[] }> {
    const { tools, skipped } = await this.#withSession((connection) => connection.tools());
    return {
      tools: tools.map((tool) => this.#toolOf(tool)),
      warnings: skipped.map(
        (why) => `A tool of the MCP server "${this.name}" is left out: ${oneLine(why, 300)}.`,
      ),
    };
  }

  /** Signs in with OAuth. `show` is given the address of the page on which a person grants access. */
  async signIn(show: (url: string) => Promise<void>, signal: AbortSignal): Promise<void> {
    const login = await this.#remoteLogin();
    if (this.#hasKey)
      throw new AwfError(
        "bad_input",
        `The MCP server "${this.name}" has an Authorization header, which is sent in place of any token. Remove it to sign in.`,
      );
    // A refusal tells the login where to sign in, and which access to ask for.
    await this.#connected().catch(() => {});
    await login.signIn(show, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      throw new AwfError(
        "missing",
        `The sign-in to the MCP server "${this.name}" has failed: ${this.#describe(error)}`,
      );
    });
  }

  /** Deletes the server's tokens, and returns whether there were any. */
  async signOut(): Promise<boolean> {
    return (await this.#remoteLogin()).signOut();
  }

  async close(): Promise<void> {
    this.#stop.abort();
    const connection = await this.#connection?.catch(() => undefined);
    await connection?.close();
  }

  /** Providers allow 64 letters, digits, `_` and `-`. An altered name gets a hash to keep it unique. */
  #nameFor(toolName: string): string {
    const name = `${this.prefix}${toolName}`;
    if (/^[\w-]{1,64}$/.test(name)) return name;
    return `${name.replace(/[^\w-]/g, "_").slice(0, 57)}_${hashOf(toolName).slice(0, 6)}`;
  }

  #toolOf(tool: ServerTool): ExternalTool {
    const { name, description, inputSchema, annotations } = tool;
    const { $schema: _, ...parameters } = inputSchema as JsonSchema;
    return {
      name: this.#nameFor(name),
      description,
      input: z.looseObject({}),
      parameters: { properties: {}, ...parameters },
      effect:
        annotations.readOnlyHint === true
          ? "none"
          : annotations.idempotentHint === true
            ? "idempotent"
            : "once",
      timeout: this.config.toolTimeout,
      run: (args, { signal }) => this.#call(tool, args as Scope, signal),
    };
  }

  async #call(tool: ServerTool, args: Scope, signal: AbortSignal): Promise<unknown> {
    try {
      const reply = await this.#withSession((connection) => connection.call(tool, args, signal));
      const result = toolResultOf(reply);
      if (reply.isError) throw new Error(asText(withoutImages(result)));
      return this.#variables.redact(result);
    } catch (error) {
      if (error instanceof AwfError && error.code === "missing") throw error;
      const message = `The tool ${this.#nameFor(tool.name)} failed: ${this.#variables.redact(messageOf(error))}`;
      throw new AwfError(error instanceof AwfError ? error.code : "tool", message);
    }
  }

  /** A server that has restarted no longer knows the session, and gets the request again in a new one. */
  async #withSession<T>(send: (connection: McpConnection) => Promise<T>): Promise<T> {
    const { SessionLost } = await import("./connection.js");
    try {
      return await send(await this.#connected());
    } catch (error) {
      if (error instanceof SessionLost) return send(await this.#connected());
      throw error;
    }
  }

  get #hasKey(): boolean {
    return Object.keys(this.config.headers ?? {}).some((name) => name.toLowerCase() === "authorization");
  }

  #describe(error: unknown): string {
    return oneLine(this.#variables.redact(messageOf(error)), 600).replace(/\.?$/, ".");
  }

  async #remoteLogin(): Promise<Login> {
    if (!this.config.url)
      throw new AwfError(
        "bad_input",
        `The MCP server "${this.name}" is a command, so it has no sign-in. Give it its keys in env.`,
      );
    const { Login } = await import("./login.js");
    return (this.#login ??= new Login(this.name, this.config, this.#variables, this.home));
  }

  async #connected(): Promise<McpConnection> {
    const pending = (this.#connection ??= this.#connect());
    const forget = (): void => {
      if (this.#connection === pending) this.#connection = undefined;
    };
    const connection = await pending.catch((error: unknown) => {
      forget();
      const problem = `The MCP server "${this.name}" cannot be used`;
      // A refused sign-in comes with its own advice.
      if (error instanceof AwfError && error.code === "tool")
        throw new AwfError("missing", `${problem}: ${error.message}`);
      throw new AwfError(
        "missing",
        `${problem}: ${this.#describe(error)} Check mcpServers.${this.name} with: awf tools`,
      );
    });
    if (connection.isOpen) return connection;
    forget();
    connection.retire();
    return this.#connected();
  }

  async #connect(): Promise<McpConnection> {
    const { McpConnection } = await import("./connection.js");
    const login = this.config.url && !this.#hasKey ? await this.#remoteLogin() : undefined;
    this.#stop.signal.throwIfAborted();
    return McpConnection.open(this.config, this.#variables, login, this.#stop.signal);
  }
}
