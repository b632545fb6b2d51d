/** Serves one client on stdin and stdout. Each message goes to the adapter of its revision, which is loaded on first use. */
import { once } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { mayHaveLongNumber } from "../spec/data/exact-json.js";
import { isRecord, tryParseJson, valueAt } from "../spec/values.js";
import { reportBadMessage } from "./handlers.js";
import type { McpService } from "./service.js";

/** The SDKs refuse a longer message. */
const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;
/** Since 2026-07-28, every request has this key in its `_meta`. */
const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";

type Adapter = (service: McpService, input: Readable, output: Writable) => Promise<void>;

const withSession: Adapter = async (...args) =>
  (await import("./protocol-2025/server.js")).serveSessionOnStdio(...args);
const stateless: Adapter = async (...args) =>
  (await import("./protocol-2026/transports.js")).statelessStdio(...args);

/** Serves until stdin ends and the open requests are answered, or until the signal fires. */
export async function serveStdio(service: McpService, stop: AbortSignal): Promise<void> {
  const output = takeStdout();
  const drained = forwardMessages(service, output).then(async () => {
    await nextTurn();
    service.disconnectClients();
    await service.answered();
  }, reportBadMessage);
  await Promise.race([drained, once(stop, "abort"), once(output, "error")]);
  await service.close();
  await new Promise((resolve) => output.write("", resolve));
}

/** The adapters' inputs are never ended, since an SDK may then drop the calls that are still open. */
async function forwardMessages(service: McpService, output: Writable): Promise<void> {
  const inputs = new Map<Adapter, PassThrough>();
  let adapter = withSession;
  for await (const line of linesOf(process.stdin)) {
    const message = tryParseJson(line);
    // A response or a notification belongs with the requests before it.
    if (isRecord(message) && "method" in message && "id" in message) {
      const meta = valueAt(message, "params._meta");
      adapter = isRecord(meta) && VERSION_KEY in meta ? stateless : withSession;
    }
    const input = inputs.get(adapter) ?? new PassThrough();
    if (!inputs.has(adapter)) await adapter(service, input, output);
    inputs.set(adapter, input);
    // An SDK would round a long number, such as an id, so it gets the digits as a string.
    input.write(`${(mayHaveLongNumber(line) && JSON.stringify(message)) || line}\n`);
  }
}

/** Reserves stdout for the protocol. Code that uses it later, such as a tool's logger, gets stderr instead. */
function takeStdout(): NodeJS.WriteStream {
  const { stdout, stderr } = process;
  Object.defineProperty(process, "stdout", { get: () => stderr });
  syncBuiltinESMExports();
  return stdout.setMaxListeners(0);
}

/** A request piped in by hand often lacks the newline that ends it, so the last line needs none. */
async function* linesOf(source: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let pending: Buffer[] = [];
  for await (const chunk of source) {
    const end = chunk.lastIndexOf(0x0a);
    const head = end < 0 ? chunk : chunk.subarray(0, chunk.indexOf(0x0a));
    if (pending.reduce((sum, { length }) => sum + length, head.length) >= MAX_MESSAGE_BYTES)
      throw new Error(`It has more than the limit of ${MAX_MESSAGE_BYTES / 1024 / 1024} MB.`);
    if (end >= 0) {
      yield* Buffer.concat([...pending, chunk.subarray(0, end)])
        .toString()
        .split("\n");
      pending = [];
    }
    pending.push(chunk.subarray(end + 1));
  }
  if (pending.some(({ length }) => length > 0)) yield Buffer.concat(pending).toString();
}
