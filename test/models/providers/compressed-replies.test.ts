import { once } from "node:events";
import { createServer } from "node:http";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { expect, it, onTestFinished } from "vitest";
import { asking } from "../../support/asking.js";
import { runtime } from "../../support/scratch.js";

const REPLY = JSON.stringify({ choices: [{ finish_reason: "stop", message: { content: "Héllo." } }] });

it.each([
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
])("reads a reply that a gateway has compressed with %s", async (encoding, compress) => {
  const headers = { "content-type": "application/json", "content-encoding": encoding };
  const server = createServer((_, response) => response.writeHead(200, headers).end(compress(REPLY)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const awf = runtime({ baseUrl: `http://127.0.0.1:${(server.address() as any).port}/v1`, model: "tiny" });
  expect((await awf.run(asking(), { goal: "Hi" })).output).toBe("Héllo.");
});
