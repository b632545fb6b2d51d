import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { expect, it } from "vitest";
import { ROOT, workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { overStdio, refused, soon } from "../support/mcp.js";

/** Five runs at once. Started again, it resumes the same five. */
const FIVE_RUNS = `
import { createRuntime } from ${JSON.stringify(pathToFileURL(`${ROOT}/dist/index.js`).href)};
const awf = createRuntime();
const items = Array.from({ length: 200 }, (_, index) => "note " + index);
const run = (index) =>
  awf.run("map-reduce", { items }, { thread: process.argv[2] + "-" + index, account: "acme", concurrency: 4 });
console.log(JSON.stringify((await Promise.all([0, 1, 2, 3, 4].map(run))).map(({ code }) => code)));
await awf.close();
`;

async function setUp(respond) {
  const server = await endpoint(respond);
  const files = { "five.mjs": FIVE_RUNS };
  const space = workspace(files, {
    AWF_BASE_URL: server.baseUrl,
    AWF_MODEL: "tiny",
    AWF_MAX_OUTPUT_TOKENS: "1000",
  });
  await space.awf(["prices", "set", "tiny", "--input", "1", "--output", "4"]);
  return { ...server, ...space };
}

it("twenty runs in four processes, with kills, use 90% of one account and never pass it", async () => {
  const { awf, launch, requests, billed } = await setUp(({ body }) =>
    sleep(10, { content: "a result", usage: [100, Math.min(700, body.max_tokens)] }),
  );
  await awf(["accounts", "set", "acme", "--max-usd", "3", "--per", "total"]);
  const start = (index) => launch(process.execPath, ["five.mjs", `p${index}`]);
  const processes = [0, 1, 2, 3].map(start);
  for (const index of [0, 1, 2, 3]) {
    await soon(() => expect(requests.length).toBeGreaterThan(150 * (index + 1)));
    processes[index].child.kill("SIGKILL");
    await processes[index].ended;
    processes[index] = start(index);
  }

  const ended = await Promise.all(processes.map(({ ended }) => ended));
  expect(ended.flatMap(({ json }) => json())).toEqual(Array(20).fill("account"));
  const usd = (billed.input + 4 * billed.output) / 1e6;
  const { spent } = (await awf(["accounts", "show", "acme", "--json"])).json();
  expect(usd).toBeGreaterThanOrEqual(2.7);
  expect(usd).toBeLessThanOrEqual(spent.usd + 1e-9);
  expect(spent.usd).toBeLessThanOrEqual(3);
});

it("a server's guests are charged to its account, and can neither choose nor leave it", async () => {
  const space = await setUp(() => "ok");
  const { awf, requests } = space;
  expect(await awf(["serve", "--account", "guests"])).toMatchObject({
    stderr: expect.stringContaining("no account"),
  });
  await awf(["accounts", "set", "guests", "--max-calls", "1", "--per", "total"]);
  await awf(["accounts", "set", "own", "--max-calls", "0", "--per", "day"]);
  const own = (await awf(["run", "Mine", "-w", "agent", "--account", "own", "--json"])).json();
  await awf(["accounts", "set", "own", "--max-calls", "9", "--per", "day"]);

  const { call, names } = await overStdio(space, ["--account", "guests", "--toolsets", "all"]);
  expect((await names()).filter((name) => name.includes("account"))).toEqual([]);
  expect(await call("agent", { goal: "One", account: "own" })).toMatchObject(refused(/account/));
  expect(await call("run_resume", { run: own.run })).toMatchObject(refused(/another account/));
  expect(await call("agent", { goal: "One" })).toMatchObject({ status: "done" });
  const second = await call("agent", { goal: "Two" });
  expect(second).toMatchObject({
    status: "exhausted",
    code: "account",
    next: expect.stringContaining("operator"),
  });
  expect(await call("run_resume", { run: second.run, releaseHeld: true })).toMatchObject({ isError: true });
  expect(requests).toHaveLength(1);
  expect((await awf(["accounts"])).stdout).toMatch(/guests +1 call in total .* 1 +0\n/);
});
