import { z } from "zod";
import { hashOf } from "../../files/hash.js";
import type { JsonSchema } from "../../spec/data/fields.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import type { ExternalTool } from "../../spec/tool.js";
import { oneLine, type Scope } from "../../spec/values.js";
import type { ServerConfig } from "../config.js";
import { type VariableLookup, Variables } from "../variables.js";
import type { McpConnection } from "./mcp-connection.js";

/** An external MCP server as a source of tools. It connects on first use, and reconnects when needed. */
export class McpServer {
  readonly prefix: string;
  readonly #variables: Variables;
  readonly #stop = new AbortController();
  #connection: Promise<McpConnection> | undefined;

  constructor(
    readonly name: string,
    private readonly config: ServerConfig,
    lookUp: VariableLookup,
  ) {
    this.prefix = `${name}__`;
    this.#variables = new Variables(lookUp, "it");
  }

  async tools(): Promise<ExternalTool[]> {
    const { tools } = await this.#connected();
    return tools.map(({ name, description = "", inputSchema, annotations = {} }) => {
      const { $schema: _, ...parameters } = inputSchema as JsonSchema;
      return {
        name: this.#nameFor(name),
        description,
        input: z.looseObject({}),
        parameters: { properties: {}, ...parameters },
        effect: annotations.readOnlyHint ? "none" : annotations.idempotentHint ? "idempotent" : "once",
        timeout: this.config.toolTimeout,
        run: (args, { signal }) => this.#call(name, args as Scope, signal),
      };
    });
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

  async #call(name: string, args: Scope, signal: AbortSignal): Promise<string> {
    const connection = await this.#connected();
    try {
      return this.#variables.redact(await connection.call(name, args, signal));
    } catch (error) {
      const message = `The tool ${this.#nameFor(name)} failed: ${this.#variables.redact(messageOf(error))}`;
      throw new AwfError(error instanceof AwfError ? error.code : "tool", message);
    }
  }

  async #connected(): Promise<McpConnection> {
    const pending = (this.#connection ??= this.#connect());
    const forget = (): void => {
      if (this.#connection === pending) this.#connection = undefined;
    };
    const connection = await pending.catch((error: unknown) => {
      forget();
      const cause = oneLine(this.#variables.redact(messageOf(error)), 600).replace(/\.?$/, ".");
      throw new AwfError(
        "missing",
        `The MCP server "${this.name}" cannot be used: ${cause} Check mcpServers.${this.name} with: awf tools`,
      );
    });
    if (connection.isOpen()) return connection;
    forget();
    await connection.close();
    return this.#connected();
  }

  async #connect(): Promise<McpConnection> {
    const { connectMcpServer: connect } = await import("./mcp-connection.js");
    this.#stop.signal.throwIfAborted();
    return connect(this.config, this.#variables, this.#stop.signal);
  }
}
