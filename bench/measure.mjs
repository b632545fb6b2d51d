// Measures one workload in this process, after its imports, and prints the figures as JSON.
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { WORKLOADS } from "./workloads.mjs";

const job = JSON.parse(process.argv[2]);
const home = mkdtempSync(join(tmpdir(), "awf-bench-"));
try {
  const work = await WORKLOADS[job.workload]({ ...job, home });
  const [cpuBefore, wallBefore] = [process.cpuUsage(), performance.now()];
  const done = await work();
  const [{ user, system }, wall] = [process.cpuUsage(cpuBefore), performance.now() - wallBefore];
  if (done !== job.size) throw new Error(`It did ${done} of ${job.size}.`);

  // The reserve beside awf's store has a fixed size, and holds no data.
  const stores = readdirSync(home).filter((name) => /\.sqlite(-wal)?$/.test(name));
  const disk = stores.reduce((sum, name) => sum + statSync(join(home, name)).size, 0);
  const memory = process.resourceUsage().maxRSS * 1024;
  console.log(
    JSON.stringify({ cpu: (user + system) / 1e6, wall: wall / 1e3, disk: disk / 1e6, memory: memory / 1e6 }),
  );
} finally {
  rmSync(home, { recursive: true });
}
