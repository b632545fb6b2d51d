// Labels a large CSV file through the command, kills it halfway, and resumes it. It reads peak memory from Linux's /proc.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const COMMAND = fileURLToPath(new URL("../dist/bin/awf.js", import.meta.url));
const REPLY = JSON.stringify({
  choices: [
    { message: { role: "assistant", content: '{"topic":"billing","urgent":false}' }, finish_reason: "stop" },
  ],
  usage: { prompt_tokens: 120, completion_tokens: 12 },
});
const TEXT =
  "I was charged twice for my order last month, and nobody has answered my two emails about it since then. ";

export async function extractAcrossKill(size, out) {
  const home = mkdtempSync(join(tmpdir(), "awf-rows-"));
  const lines = Array.from(
    { length: size },
    (_, id) => `${id},2026-05-01,web,"${TEXT.repeat(2)}Ticket ${id}."`,
  );
  writeFileSync(join(home, "in.csv"), ["id,day,channel,text", ...lines].join("\n"));
  let [requests, child] = [0, undefined];
  const server = createServer((request, response) => {
    if (request.method !== "POST") return void response.writeHead(404).end("{}");
    if (++requests === size / 2) child.kill("SIGKILL");
    request
      .resume()
      .on("end", () => response.writeHead(200, { "content-type": "application/json" }).end(REPLY));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const env = {
    HOME: home,
    AWF_HOME: home,
    AWF_MODEL: "gpt-4o-mini",
    AWF_API_KEY: "key",
    AWF_BASE_URL: `http://127.0.0.1:${server.address().port}/v1`,
  };

  const run = async (args) => {
    child = spawn(process.execPath, [COMMAND, "run", "-w", "extract", "--thread", "rows", ...args], {
      cwd: home,
      env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    let [peak, log] = [0, ""];
    child.stderr.on("data", (text) => (log += text));
    const watch = setInterval(() => {
      const [, kb = 0] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8")) ?? [];
      peak = Math.max(peak, Math.round(kb / 1024));
    }, 20);
    await once(child, "exit");
    clearInterval(watch);
    return { peak, log };
  };
  try {
    const startedAt = performance.now();
    const first = await run([
      "--items",
      "in.csv",
      "--schema",
      "topic: billing|bug, urgent: boolean",
      "--out",
      out,
      "--max-usd",
      "50",
    ]);
    const second = await run([]);
    const [, rows] = /Wrote ([\d,]+) rows/.exec(second.log) ?? [];
    if (child.exitCode !== 0) throw new Error(second.log);
    return {
      peaks: [first.peak, second.peak],
      seconds: (performance.now() - startedAt) / 1000,
      rows,
      repeated: requests - size,
    };
  } finally {
    server.close();
    rmSync(home, { recursive: true });
  }
}
