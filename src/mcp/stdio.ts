import { once } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import { Readable } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { serveClient } from "./server.js";
import type { McpService } from "./service.js";

/** Serves one client until stdin ends and its open requests are answered, or until the signal fires. */
export async function serveStdio(service: McpService, stop: AbortSignal): Promise<void> {
  const input = Readable.from(withLastNewline(process.stdin));
  const output = takeStdout();
  const transport = new StdioServerTransport(input, output);
  // The SDK closes the transport on a message of more than 10 MB.
  const closed = new Promise<void>((resolve) => (transport.onclose = resolve));
  const host = await serveClient(service, transport, { isLocal: true, isListening: () => true });
  const drained = once(input, "end").then(() => {
    host.disconnect();
    return service.answered();
  });
  await Promise.race([drained, closed, once(stop, "abort"), once(output, "error")]);
  await service.close();
  await new Promise((resolve) => output.write("", resolve));
}

/** Reserves stdout for the protocol. Code that uses it later, such as a tool's logger, gets stderr instead. */
function takeStdout(): NodeJS.WriteStream {
  const { stdout, stderr } = process;
  Object.defineProperty(process, "stdout", { get: () => stderr });
  syncBuiltinESMExports();
  return stdout.setMaxListeners(0);
}

/** A request piped in by hand often lacks the newline that ends it. */
async function* withLastNewline(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let last: Buffer | undefined;
  for await (last of source) yield last;
  if (last && last.at(-1) !== 0x0a) yield Buffer.from("\n");
}
