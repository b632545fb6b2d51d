// node test/promises/write-store.mjs
// Writes the store of this schema version, once, for every later version to open.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { agent, createRuntime } from "../../dist/index.js";
import { MIGRATIONS } from "../../dist/store/migrations.js";
import { scriptedModel } from "../../dist/testing.js";
import { refunding, reply } from "./shop.mjs";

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
const killed = awf.run(
  "map-reduce",
  { items: ["tea", "jam", "crème"] },
  { thread: "interrupted", caps: { maxCalls: 9 }, account: "shop" },
);
await sleep(1000);

// A copy of the store as it is now is what a kill would leave.
const copy = join(home, "copy.sqlite");
new Sqlite(join(home, "awf.sqlite")).exec(`VACUUM INTO '${copy}'`).close();
new Sqlite(copy).exec("UPDATE runs SET host = '', pid = 1, lease_until = 0; VACUUM").close();
writeFileSync(
  new URL(`store-${MIGRATIONS.length}.sqlite.gz`, import.meta.url),
  gzipSync(readFileSync(copy)),
  { flag: "wx" },
);
await Promise.all([awf.close(), killed]);
rmSync(home, { recursive: true });
