/** The transports that reach an MCP server: a child process, streamable HTTP, or the older SSE. */
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import {
  ReadBuffer,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type StreamableHTTPClientTransportOptions,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import { absolutePath, statOf } from "../../files/text.js";
import { untilAborted } from "../../spec/async.js";
import type { ServerConfig } from "../config.js";
import { startProcessGroup } from "../local/process-group.js";
import { fetchSameOrigin } from "../remote/fetch.js";
import type { Variables } from "../variables.js";

export interface ServerLink {
  transport: Transport;
  /** Describes how the server's process exited and its last stderr output. Unset for a remote server. */
  exitReport?(): string;
  end(): Promise<unknown>;
}

export function localLink(
  { command = "", args = [], env, cwd = "." }: ServerConfig,
  variables: Variables,
): ServerLink {
  const argv = [command, ...args]
    .map((word) => variables.expandNonSecret(word))
    .map((word) => (word.startsWith("~/") ? absolutePath(word, cwd) : word));
  if (!statOf(cwd)) throw new Error(`there is no folder ${cwd} to start it in`);
  const childEnv = { ...getDefaultEnvironment(), ...variables.expandAll(env) };
  const { child, ended, stop } = startProcessGroup(argv, { cwd, env: childEnv });
  // The SDK's client transport would kill only the process that it started, not a server under npx.
  const transport = pipeTransport(child);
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

function pipeTransport({
  stdin,
  stdout,
}: Pick<ChildProcessWithoutNullStreams, "stdin" | "stdout">): Transport {
  const buffer = new ReadBuffer();
  let isClosed = false;
  const onData = (chunk: Buffer): void => {
    try {
      buffer.append(chunk);
    } catch {
      // The message is longer than the SDK's limit.
      return void transport.close();
    }
    for (;;) {
      try {
        const message = buffer.readMessage();
        if (!message) return;
        transport.onmessage?.(message);
      } catch {
        // Servers log to stdout by mistake, and such a line is skipped.
      }
    }
  };
  const transport: Transport = {
    start: async () => void stdout.on("data", onData),
    send: async (message) => void stdin.write(serializeMessage(message)),
    async close() {
      if (isClosed) return;
      isClosed = true;
      stdout.off("data", onData);
      transport.onclose?.();
    },
  };
  return transport;
}

export function serverUrlOf({ url: given = "" }: ServerConfig, variables: Variables): URL {
  const url = URL.parse(variables.expand(given));
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error("its url must start with http:// or https://");
  return url;
}

export function usesSse({ type }: ServerConfig, url: URL): boolean {
  return type ? type === "sse" : /\/sse\/?$/.test(url.pathname);
}

export function remoteLink(
  config: ServerConfig,
  variables: Variables,
  authProvider: StreamableHTTPClientTransportOptions["authProvider"],
): ServerLink {
  const url = serverUrlOf(config, variables);
  const options = {
    requestInit: { headers: variables.expandAll(config.headers) },
    fetch: fetchSameOrigin,
    authProvider,
  };
  if (usesSse(config, url)) {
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
