import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const BIN = fileURLToPath(new URL("../dist/bin/awf.js", import.meta.url));
const WORKFLOWS = ["agent", "refine", "hive", "orchestrator"];
/** Lets the server be asked what it holds, once all that it can free is freed. */
const PROBE =
  'data:text/javascript,process.on("message", () => (gc(), gc(), process.send(process.memoryUsage())))';

/** Runs its workflows one after the other, half of them through run_wait, and gives the ids of those that ended with their own goal. */
async function work(url, name, count) {
  const client = new Client({ name, version: "1" });
  const transport = new StreamableHTTPClientTransport(url);
  await client.connect(transport);
  const call = async (tool, args) =>
    (await client.callTool({ name: tool, arguments: args })).structuredContent ?? {};
  const runs = [];
  for (let n = 0; n < count; n++) {
    const mark = `${name}x${n}`;
    let result = await call(WORKFLOWS[(n >> 1) % WORKFLOWS.length], {
      goal: `Judge the plan ${mark} today.`,
      waitSeconds: n % 2 ? 0 : 45,
    });
    while (result.status === "running") result = await call("run_wait", { run: result.run });
    if (result.status === "done" && result.output.includes(mark)) runs.push(result.run);
  }
  await transport.terminateSession();
  await client.close();
  return runs;
}

/** One server, and for each round new clients that all work at once. */
export async function* rounds({ count, clients, each }) {
  const home = mkdtempSync(join(tmpdir(), "awf-bench-"));
  const server = spawn(
    process.execPath,
    ["--expose-gc", "--import", PROBE, BIN, "serve", "--http", "--port", "0"],
    {
      cwd: home,
      env: { AWF_HOME: home },
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    },
  );
  try {
    const url = new URL(/http:\S+/.exec(await once(server.stderr, "data"))[0]);
    server.stderr.pipe(process.stderr);
    for (let round = 0; round < count; round++) {
      const before = performance.now();
      const runs = await Promise.all(
        Array.from({ length: clients }, (_, index) => work(url, `r${round}c${index}`, each)),
      );
      const wall = (performance.now() - before) / 1000;
      server.send("measure");
      const [{ heapUsed, rss }] = await once(server, "message");
      yield { done: new Set(runs.flat()).size, wall, heap: heapUsed / 1e6, rss: rss / 1e6 };
    }
  } finally {
    server.kill();
    await once(server, "exit");
    rmSync(home, { recursive: true });
  }
}
