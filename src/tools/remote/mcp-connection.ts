import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { getDefaultEnvironment } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { StdioServerTransport as PipeTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  type CallToolResult,
  ErrorCode,
  McpError,
  type Tool as McpTool,
} from "@modelcontextprotocol/sdk/types.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import type {
  JsonSchemaType,
  JsonSchemaValidator,
  jsonSchemaValidator,
} from "@modelcontextprotocol/sdk/validation/types.js";
import { VERSION } from "../../files/package.js";
import { absolutePath, statOf } from "../../files/text.js";
import { untilAborted } from "../../spec/async.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import { plural, type Scope } from "../../spec/values.js";
import type { ServerConfig } from "../config.js";
import { startProcessGroup } from "../local/process-group.js";
import { withPatternTimeLimit } from "../pattern-limit.js";
import type { Variables } from "../variables.js";
import { fetchSameOrigin, neverArrived } from "./fetch.js";

const CONNECT_TIMEOUT = 30;
const MAX_TOOLS = 1000;
/** The gate enforces the timeout. */
const NO_TIMEOUT = 2 ** 31 - 1;

export interface McpConnection {
  tools: McpTool[];
  call(name: string, args: Scope, signal: AbortSignal): Promise<string>;
  isOpen(): boolean;
  close(): Promise<void>;
}

interface ServerLink {
  transport: Transport;
  /** Describes how the server's process exited and its last stderr output. Unset for a remote server. */
  exitReport?(): string;
  end(): Promise<unknown>;
}

/** Connects to a server and lists its tools. On failure, closes the connection and stops the process. */
export async function connectMcpServer(
  config: ServerConfig,
  variables: Variables,
  stop: AbortSignal,
): Promise<McpConnection> {
  const { connectTimeout = CONNECT_TIMEOUT } = config;
  const link = config.url ? remote(config, variables) : local(config, variables);
  const client = new Client({ name: "awf", version: VERSION }, { jsonSchemaValidator: timedValidator() });
  const close = async (): Promise<void> => {
    await link.end().catch(() => {});
    await client.close();
  };
  const deadline = AbortSignal.timeout(connectTimeout * 1000);
  try {
    const listing = client.connect(link.transport, { timeout: NO_TIMEOUT }).then(() => listTools(client));
    const tools = await untilAborted(untilAborted(listing, deadline), stop);
    const isOpen = (): boolean => client.transport !== undefined;
    return { tools, close, isOpen, call: (...call) => callTool(client, link, ...call) };
  } catch (error) {
    const cause = deadline.aborted
      ? `it did not answer within ${plural(connectTimeout, "second")}. ${link.exitReport?.() ?? ""}`
      : link.exitReport?.() || describeError(error);
    await close();
    throw new Error(cause.trim());
  }
}

/** The SDK checks a result against its tool's output schema, whose patterns the server has chosen. */
function timedValidator(): jsonSchemaValidator {
  const ajv = new AjvJsonSchemaValidator();
  return {
    getValidator<T>(schema: JsonSchemaType): JsonSchemaValidator<T> {
      const validate = ajv.getValidator<T>(schema);
      return (result) => withPatternTimeLimit(schema, () => validate(result));
    },
  };
}

function local({ command = "", args = [], env, cwd = "." }: ServerConfig, variables: Variables): ServerLink {
  const argv = [command, ...args]
    .map((word) => variables.expandNonSecret(word))
    .map((word) => (word.startsWith("~/") ? absolutePath(word, cwd) : word));
  if (!statOf(cwd)) throw new Error(`there is no folder ${cwd} to start it in`);
  const childEnv = { ...getDefaultEnvironment(), ...variables.expandAll(env) };
  const { child, ended, stop } = startProcessGroup(argv, { cwd, env: childEnv });
  // The SDK's client transport would kill only the process that it started, not a server under npx.
  const transport = new PipeTransport(child.stdout, child.stdin);
  let [stderr, exitMessage] = ["", ""];
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-4000)));
  const exited = ended
    .then(
      ({ code, signal }) => `its process ended with ${code ?? signal}.`,
      ({ code }: NodeJS.ErrnoException) => `the command ${command} cannot be started (${code}).`,
    )
    .then((text) => {
      exitMessage = text;
      return transport.close();
    });
  return {
    transport,
    exitReport() {
      const withoutStack = variables.redact(stderr).replace(/\n\s+at .*/g, "");
      const lastOutput = withoutStack.replace(/\s+/g, " ").trim().slice(-400);
      return stderr.trim() ? `${exitMessage} It last said: ${lastOutput}` : exitMessage;
    },
    end() {
      child.stdin.end();
      const timer = setTimeout(stop, 500);
      return exited.finally(() => clearTimeout(timer));
    },
  };
}

function remote({ url: given = "", type, headers }: ServerConfig, variables: Variables): ServerLink {
  const url = URL.parse(variables.expand(given));
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error("its url must start with http:// or https://");
  const options = { requestInit: { headers: variables.expandAll(headers) }, fetch: fetchSameOrigin };
  if (type ? type === "sse" : /\/sse\/?$/.test(url.pathname)) {
    // oxlint-disable-next-line typescript/no-deprecated -- many servers speak nothing newer
    const transport = new SSEClientTransport(url, options);
    // All replies arrive on one stream, so losing the stream means losing the connection.
    transport.onerror = ({ message }) => {
      if (message.startsWith("SSE error")) setImmediate(() => void transport.close());
    };
    return { transport, end: async () => {} };
  }
  const transport = new StreamableHTTPClientTransport(url, options);
  return { transport, end: () => untilAborted(transport.terminateSession(), AbortSignal.timeout(1000)) };
}

async function listTools(client: Client): Promise<McpTool[]> {
  const tools: McpTool[] = [];
  if (!client.getServerCapabilities()?.tools) return tools;
  for (let cursor: string | undefined; ; ) {
    const page = await client.listTools({ cursor }, { timeout: NO_TIMEOUT });
    if (tools.push(...page.tools.slice(0, MAX_TOOLS + 1)) > MAX_TOOLS)
      throw new Error(`it has more than ${plural(MAX_TOOLS, "tool")}`);
    if (!page.nextCursor) return tools.filter(({ execution }) => execution?.taskSupport !== "required");
    cursor = page.nextCursor;
  }
}

async function callTool(
  client: Client,
  link: ServerLink,
  name: string,
  args: Scope,
  signal: AbortSignal,
): Promise<string> {
  const reply = await client
    .callTool({ name, arguments: args }, undefined, { signal, timeout: NO_TIMEOUT })
    .catch(async (error: unknown) => {
      signal.throwIfAborted();
      if (error instanceof McpError && error.code !== Number(ErrorCode.ConnectionClosed)) throw error;
      const cause = link.exitReport?.() || describeError(error);
      const status = Number(Reflect.get(Object(error), "code"));
      // The next call starts a new session, which a server that has restarted needs.
      if (!(error instanceof McpError)) await client.close();
      const wasRefused = (status >= 400 && status < 500) || neverArrived(error);
      throw new AwfError(wasRefused ? "tool" : "unknown_outcome", `the connection was lost: ${cause}`);
    });
  const { content, structuredContent, isError } = reply as CallToolResult;
  const text = content.map(textOf).join("\n") || JSON.stringify(structuredContent) || "";
  if (isError) throw new Error(text);
  return text;
}

function textOf(part: CallToolResult["content"][number]): string {
  if (part.type === "text") return part.text;
  if (part.type === "resource_link") return `[${part.name}](${part.uri})`;
  if (part.type === "resource" && "text" in part.resource) return part.resource.text;
  return `[A result of the type ${part.type === "resource" ? part.resource.mimeType : part.mimeType} is left out.]`;
}

function describeError(error: unknown): string {
  const { code, cause } = Object(error) as { code?: unknown; cause?: NodeJS.ErrnoException };
  const status = typeof code === "number" && code >= 400 ? ` (HTTP ${code})` : "";
  return `${messageOf(error)}${cause ? ` (${cause.code ?? cause.message})` : status}`;
}
