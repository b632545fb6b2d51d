// node test/promises/write-store.mjs
// Writes the store of this schema version, once, for every later version to open.
// Beside it goes what this version reports of that store, whose keys and values later versions must keep.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { createJiti } from "jiti";
import { agent, createRuntime } from "../../dist/index.js";
import { MIGRATIONS } from "../../dist/store/migrations.js";
import { scriptedModel } from "../../dist/testing.js";
import { refunding, reply, reportsOf } from "./shop.mjs";

const { batchServer } = await createJiti(import.meta.url).import("../support/batch-server.ts");

const home = mkdtempSync(join(tmpdir(), "awf-store-"));
const model = scriptedModel((request) =>
  request.prompt.endsWith("crème") ? new Promise(() => {}) : reply(request),
);
const awf = createRuntime({ home, cwd: "/", env: {}, model, tools: [refunding([])] });

await awf.setAccount("shop", { maxCalls: 100, per: "total" });
await awf.addMemory("The shop in Zürich sells green tea.", { importance: 4 });
await awf.setBlock("finished", "user_profile", "Likes metric units.");
await awf.run("agent", { goal: "What do you sell?" }, { thread: "finished" });
await awf.addJob("weekly", "agent", { goal: "What is new?" }, { cron: "0 9 * * 1", timezone: "UTC" });
await awf.run(
  agent({ system: "Refund.", tools: ["refund"] }),
  { goal: "It came broken." },
  { thread: "waiting" },
);
await awf.run("agent", { goal: "Any news?" }, { thread: "waiting", whenWaiting: "continue" });
await awf.run("map-reduce", { items: ["tea", "jam", "milk"] }, { thread: "sample", sample: 2 });
await awf.evaluate([{ goal: "What is for sale?", answer: "tea" }], {
  expect: "answer",
  scorer: "contains",
  thread: "evaluation",
});

const provider = await batchServer({ respond: () => "Tea.", endsAtOnce: false });
const batching = createRuntime({ home, cwd: "/", env: {}, ...provider.settings("openai") });
const { id } = await batching.start("agent", { goal: "What is cheap?" }, { thread: "batch", batch: true });
while (!(await batching.show(id)).batch?.ids.length) await sleep(50);
await batching.close();
await provider.close();

const killed = awf.run(
  "map-reduce",
  { items: ["tea", "jam", "crème"] },
  { thread: "interrupted", caps: { maxCalls: 9 }, account: "shop" },
);
await sleep(1000);

// A copy of the store as it is now is what a kill would leave.
const copyHome = join(home, "copy");
const copy = join(copyHome, "awf.sqlite");
mkdirSync(copyHome);
new Sqlite(join(home, "awf.sqlite")).exec(`VACUUM INTO '${copy}'`).close();
new Sqlite(copy).exec("UPDATE runs SET host = '', pid = MIN(pid, 1), lease_until = 0; VACUUM").close();
writeFileSync(
  new URL(`store-${MIGRATIONS.length}.sqlite.gz`, import.meta.url),
  gzipSync(readFileSync(copy)),
  { flag: "wx" },
);
const reader = createRuntime({ home: copyHome, cwd: "/", env: {} });
writeFileSync(
  new URL(`store-${MIGRATIONS.length}.json`, import.meta.url),
  JSON.stringify(await reportsOf(reader), null, 2),
);
await Promise.all([awf.close(), reader.close(), killed]);
rmSync(home, { recursive: true });
