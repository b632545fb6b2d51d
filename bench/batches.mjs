// Labels a large CSV file through the command, directly and in batches, against the loopback provider of the tests.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { createJiti } from "jiti";

const COMMAND = fileURLToPath(new URL("../dist/bin/awf.js", import.meta.url));
const { batchServer } = await createJiti(import.meta.url).import("../test/support/batch-server.ts");

export async function extractBothWays(form, size) {
  const home = mkdtempSync(join(tmpdir(), "awf-batches-"));
  const rows = Array.from(
    { length: size },
    (_, id) => `${id},"I was charged twice for my order. Ticket ${id}."`,
  );
  writeFileSync(join(home, "in.csv"), ["id,text", ...rows].join("\n"));
  const server = await batchServer({
    respond: ({ prompt }) => `{"ticket":${/Ticket (\d+)/.exec(prompt)[1]}}`,
  });
  const { provider, baseUrl, apiKey, model } = server.settings(form);
  const env = {
    HOME: home,
    AWF_HOME: home,
    AWF_PROVIDER: provider,
    AWF_BASE_URL: baseUrl,
    AWF_API_KEY: apiKey,
    AWF_MODEL: model,
  };

  const run = async (out, ...flags) => {
    const args = [
      "run",
      "-w",
      "extract",
      "--items",
      "in.csv",
      "--schema",
      "ticket: integer",
      "--out",
      out,
      "--json",
    ];
    const startedAt = performance.now();
    const child = spawn(process.execPath, [COMMAND, ...args, ...flags], {
      cwd: home,
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [json] = await Promise.all([text(child.stdout), once(child, "exit")]);
    const { status, reason, usage } = JSON.parse(json);
    if (status !== "done") throw new Error(reason);
    return {
      usd: usage.usd,
      seconds: (performance.now() - startedAt) / 1000,
      table: readFileSync(join(home, out), "utf8"),
    };
  };
  try {
    const [direct, batched] = [await run("direct.csv"), await run("batched.csv", "--batch")];
    return {
      isSame: direct.table === batched.table,
      cost: batched.usd / direct.usd,
      time: batched.seconds / direct.seconds,
      sizes: server.sizes(),
      held: server.held().length,
    };
  } finally {
    await server.close();
    rmSync(home, { recursive: true });
  }
}
