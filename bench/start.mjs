import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const ROUNDS = 11;
const at = (path) => fileURLToPath(new URL(path, import.meta.url));

async function untilListed(args, home) {
  const client = new Client({ name: "bench", version: "1" });
  const before = performance.now();
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, cwd: home, env: { AWF_HOME: home } }),
  );
  await client.listTools();
  const ms = performance.now() - before;
  await client.close();
  return ms;
}

const CASES = {
  async empty() {
    const before = performance.now();
    await once(spawn(process.execPath, ["-e", ""], { env: {} }), "exit");
    return performance.now() - before;
  },
  plain: (home) => untilListed([at("plain-server.mjs")], home),
  awf: (home) => untilListed([at("../dist/bin/awf.js"), "serve"], home),
};

/** The median of each case, in ms. The cases take turns. */
export async function startTimes() {
  const home = mkdtempSync(join(tmpdir(), "awf-bench-"));
  const samples = Object.entries(CASES).map(([name, measure]) => ({ name, measure, times: [] }));
  for (let round = 0; round < ROUNDS; round++)
    for (const { measure, times } of samples) times.push(await measure(home));
  rmSync(home, { recursive: true });
  return Object.fromEntries(
    samples.map(({ name, times }) => [name, times.sort((a, b) => a - b)[ROUNDS >> 1]]),
  );
}
