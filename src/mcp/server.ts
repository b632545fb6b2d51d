import { once } from "node:events";
import { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
} from "@modelcontextprotocol/sdk/types.js";
import { VERSION } from "../files/version.js";
import type { Engine } from "../runtime/engine.js";
import { choices, messageOf } from "../spec/errors.js";
import { HostUser } from "./elicit.js";
import { mcpTools } from "./tools.js";

/** Serves MCP on stdio until stdin ends and every open request is answered, or until the signal fires. */
export async function serveStdio(engine: Engine, stop: AbortSignal): Promise<void> {
  const tools = mcpTools(engine);
  const roots = [engine.settings.cwd, ...engine.settings.docs, ...engine.settings.vault];
  const gone = new AbortController();
  const open = new Set<Promise<unknown>>();
  const server = new Server({ name: "awf", version: VERSION }, { capabilities: { tools: {} } });

  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: tools.map(({ call: _, ...listed }) => listed),
  }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, { signal }) => {
    const tool = tools.find(({ name }) => name === params.name);
    if (!tool) {
      throw new McpError(
        ErrorCode.InvalidParams,
        `There is no tool "${params.name}". ${choices(tools.map(({ name }) => name))}`,
      );
    }
    const user = new HostUser(server, AbortSignal.any([signal, gone.signal]));
    // The request's own signal is left out: a host's time-out fires it, and that must not end a run.
    const answer = tool.call(params.arguments ?? {}, { roots }, user).catch(errorReply);
    open.add(answer);
    return answer.finally(() => open.delete(answer));
  });
  server.onerror = (error) =>
    console.error(`awf: a message was not understood: ${error.message.split("\n")[0]}`);

  const input = Readable.from(withLastNewline(process.stdin));
  await server.connect(new StdioServerTransport(input));
  const drained = async (): Promise<void> => {
    await once(input, "end");
    gone.abort();
    await nextTurn();
    await Promise.all(open);
  };
  await Promise.race([drained(), once(stop, "abort")]);
  gone.abort();
  await engine.close();
  await nextTurn();
  await server.close();
}

function errorReply(error: unknown): CallToolResult {
  return { content: [{ type: "text", text: messageOf(error) }], isError: true };
}

/** A request piped in by hand often lacks the newline that ends it. */
async function* withLastNewline(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let last: Buffer | undefined;
  for await (last of source) yield last;
  if (last && last.at(-1) !== 0x0a) yield Buffer.from("\n");
}
