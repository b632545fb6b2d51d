import { once } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import { Readable } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { mayHaveLongNumber } from "../spec/data/exact-json.js";
import { tryParseJson } from "../spec/values.js";
import { serveClient } from "./server.js";
import type { McpService } from "./service.js";

/** The SDK refuses a longer message. */
const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;

/** Serves one client until stdin ends and its open requests are answered, or until the signal fires. */
export async function serveStdio(service: McpService, stop: AbortSignal): Promise<void> {
  const input = Readable.from(withExactNumbers(withLastNewline(process.stdin)));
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

/** The SDK would round a long number, such as an id, so it gets the digits as a string. */
async function* withExactNumbers(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const exact = (line: string): string =>
    (mayHaveLongNumber(line) && JSON.stringify(tryParseJson(line))) || line;
  let pending: Buffer[] = [];
  for await (const chunk of source) {
    const end = chunk.lastIndexOf(0x0a) + 1;
    if (end > 0) {
      const lines = Buffer.concat([...pending, chunk.subarray(0, end)])
        .toString()
        .split("\n");
      yield Buffer.from(lines.map(exact).join("\n"));
      pending = [];
    }
    pending.push(chunk.subarray(end));
    if (pending.reduce((sum, { length }) => sum + length, 0) > MAX_MESSAGE_BYTES) yield* pending.splice(0);
  }
}
