import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { createRuntime, defineWorkflow } from "../dist/index.js";
import { slowModel } from "./slow-model.mjs";

const BIN = fileURLToPath(new URL("../dist/bin/awf.js", import.meta.url));
const [WARM_MS, WINDOW_MS] = [5000, 15_000];

const step = (next) => ({ agent: { system: "Work." }, prompt: "{{goal}}", writes: "out", next });
const THREE_CALLS = defineWorkflow({
  name: "three-calls",
  input: { goal: "string" },
  state: { out: "string" },
  output: "out",
  start: "a",
  nodes: { a: step("b"), b: step("c"), c: step("done") },
});

function busyMs() {
  return cpus().reduce((sum, { times }) => sum + times.user + times.sys + times.irq, 0);
}

/** The runs that end each second while workers draw on a queue that does not run dry, and the share of the cores that this takes. */
export async function throughput({ databaseUrl, workers, concurrency, queued }) {
  const home = mkdtempSync(join(tmpdir(), "awf-bench-"));
  // Unevenly, so that the runs do not end in waves.
  const model = await slowModel((_, count) => 300 + ((count * 137) % 400));
  const env = {
    AWF_HOME: home,
    AWF_DATABASE_URL: databaseUrl,
    AWF_BASE_URL: model.baseUrl,
    AWF_MAX_IN_FLIGHT: String(concurrency),
  };
  const awf = createRuntime({ cwd: home, env });
  const started = [];
  try {
    for (let n = 0; n < queued; n++) await awf.run(THREE_CALLS, { goal: String(n) }, { detach: true });
    for (let n = 0; n < workers; n++)
      started.push(
        spawn(process.execPath, [BIN, "worker", "--concurrency", String(concurrency)], { cwd: home, env }),
      );
    await Promise.all(started.map(({ stderr }) => once(stderr, "data")));
    let done = 0;
    for (const { stderr } of started)
      stderr.on("data", (lines) => (done += String(lines).split(" · done · ").length - 1));
    await sleep(WARM_MS);
    const before = { done, busy: busyMs(), at: performance.now() };
    await sleep(WINDOW_MS);
    const ms = performance.now() - before.at;
    if (done + workers * concurrency > queued)
      throw new Error(`The queue of ${queued} ran dry. Make it longer.`);
    return { rate: ((done - before.done) * 1000) / ms, load: (busyMs() - before.busy) / ms / cpus().length };
  } finally {
    await Promise.all(started.filter((child) => child.kill("SIGKILL")).map((child) => once(child, "exit")));
    await awf.close();
    model.close();
    rmSync(home, { recursive: true });
  }
}
