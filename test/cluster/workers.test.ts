import { describe, expect, it } from "vitest";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling, logging } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { httpServer, soon } from "../support/mcp.js";
import { folder, gate, runtime, storeAt } from "../support/scratch.js";
import { worker } from "./worker.js";

const STEPS = `
name: steps
input: { goal: string }
state: { a: string, b: string, c: string }
output: c
start: a
nodes:
  a: { agent: { system: Work. }, prompt: "first {{goal}}", writes: a, next: b }
  b: { agent: { system: Work. }, prompt: "second", writes: b, next: c }
  c: { agent: { system: Work. }, prompt: "third after {{b}}", writes: c, next: done }`;

/** A run of three steps, whose second request is held back the first time. */
async function held(env = {}) {
  const { open, opened } = gate();
  const model = await endpoint(async ({ prompt }) => {
    const count = model.requests.filter((seen) => seen.prompt === prompt).length;
    if (prompt === "second" && count === 1) await opened;
    return `${prompt} ${count}`;
  });
  const space = workspace({ "workflows/steps.yaml": STEPS }, { AWF_BASE_URL: model.baseUrl, ...env });
  const awf = runtime({ home: space.home, cwd: space.cwd, baseUrl: model.baseUrl });
  const asked = () => model.requests.map(({ prompt }) => prompt.split(" ")[0]);
  const reached = (count) => soon(() => expect(asked().length).toBeGreaterThanOrEqual(count));
  return { space, awf, open, asked, reached, model };
}

describe("a worker", () => {
  it.each(["SIGKILL", "SIGSTOP"] as const)(
    "that gets %s loses its run within 10 s, and only the request in flight repeats",
    async (signal) => {
      const { space, awf, open, asked, reached } = await held();
      const first = await worker(space);
      const run = (await space.awf(["run", "go", "-w", "steps", "--detach"])).stdout.trim();
      await reached(2);
      await worker(space);
      first.child.kill(signal);
      const { updatedAt: lastSeen } = await awf.progress(run);
      const result = await awf.wait(run);
      expect(result).toMatchObject({
        status: "done",
        output: "third after second 2 1",
        usage: { calls: 3, attempts: 4 },
      });
      expect((await awf.calls(run)).calls[2].at - lastSeen).toBeLessThan(10_000);

      open();
      first.child.kill("SIGCONT");
      first.child.kill("SIGTERM");
      await first.ended;
      expect(await awf.show(run)).toEqual(result);
      expect(asked()).toEqual(["first", "second", "second", "third"]);
    },
  );

  it("that gets SIGTERM lets its request land, and hands the run back", async () => {
    const { space, awf, open, asked, reached } = await held();
    const first = await worker(space, "--port", "0");
    const { run } = await awf.run("steps", { goal: "go" }, { detach: true });
    await reached(2);
    first.child.kill("SIGTERM");
    const ready = /http:\S+/.exec(first.output.stderr)![0].replace("healthz", "readyz");
    await soon(async () => expect((await fetch(ready)).status).toBe(503));
    open();
    expect(await first.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("handed back") });
    expect(await awf.show(run)).toMatchObject({ status: "running", code: "queued" });
    expect(asked()).toMatchObject(["first", "second"]);
    await worker(space);
    expect((await awf.wait(run)).status).toBe("done");
    expect(asked()).toEqual(["first", "second", "third"]);
  });

  it("has the tools of what its runtime has compiled, and goes on after an approval from a process that lacks them", async () => {
    const [home, [pay, paid]] = [folder(), logging("pay", { approval: "required" })];
    const options = { home, model: calling([["pay", { what: 5 }]]) };
    const [caller, working, approver] = [runtime(options), runtime(options), runtime({ home })];
    working.compile(acting([pay]));
    await working.work();
    const { run } = await caller.run(acting([pay]), {}, { detach: true });
    const { waiting } = await approver.wait(run);
    expect(await approver.approve(waiting[0].id)).toMatchObject({ status: "done", output: "pay 5" });
    expect(paid).toMatchObject([5]);

    const lacking = await caller.run(
      acting([logging("ship")[0]], {}, { name: "other" }),
      {},
      { detach: true },
    );
    expect(await approver.wait(lacking.run)).toMatchObject({
      status: "interrupted",
      reason: expect.stringMatching(/needs the tool ship/),
    });
    expect((await caller.resume(lacking.run, { detach: false })).status).toBe("done");
  });

  it("gives up a run that has lost ten owners in a row", async () => {
    const [home, model] = [folder(), scriptedModel(() => "Hello.")];
    const awf = runtime({ home, model });
    const { run } = await awf.run("agent", { goal: "Hi" }, { detach: true });
    await storeAt(home).db.write([["UPDATE runs SET losses = 10"]]);
    await awf.work();
    expect(await awf.wait(run)).toMatchObject({
      status: "interrupted",
      reason: expect.stringMatching(/10 workers in a row/),
    });
    expect((await awf.resume(run)).status).toBe("done");
  });
});

describe("a queued run", () => {
  it("can be cancelled before and after a worker has it, or be taken on by its caller", async () => {
    const { space, awf, asked, reached } = await held();
    const start = async (goal) => (await awf.run("steps", { goal }, { detach: true })).run;
    const early = await start("early");
    expect((await awf.cancel(early)).status).toBe("cancelled");
    const own = await awf.run("agent", { goal: "own" }, { detach: true });
    expect((await awf.resume(own.run, { detach: false })).status).toBe("done");

    await worker(space);
    const late = await start("late");
    await reached(3);
    expect((await awf.cancel(late)).status).toBe("cancelled");
    expect(asked()).toEqual(["own", "first", "second"]);
    expect((await awf.resume(late)).status).toBe("done");
  });

  it("takes a second answer at once, and stays cancelled", async () => {
    const [home, [pay, paid]] = [folder(), logging("pay", { approval: "required" })];
    const awf = runtime({
      home,
      tools: [pay],
      model: calling([
        ["pay", { what: 1 }],
        ["pay", { what: 2 }],
      ]),
    });
    const { run, waiting } = await awf.run(acting(["pay"]), {});
    expect((await awf.approve(waiting[0].id, { detach: true })).code).toBe("queued");
    const second = awf.approve(waiting[1].id);
    await soon(async () => expect(await awf.approvals({ status: "pending" })).toEqual([]));
    await awf.cancel(run);
    expect((await second).status).toBe("cancelled");
    expect((await awf.show(run)).status).toBe("cancelled");
    expect(paid).toEqual([]);
  });

  it("is found by the workers though its entry in the queue was lost", async () => {
    const [home, model] = [folder(), scriptedModel(() => "Hello.")];
    const awf = runtime({ home, model });
    const { run } = await awf.run("agent", { goal: "Hi" }, { detach: true });
    const { db } = storeAt(home);
    expect(await db.write([[`DELETE FROM ${db.name.split("=")[1]}_queue.job`]])).toBe(1);
    await awf.work();
    expect((await awf.wait(run)).status).toBe("done");
  });
});

it("a server with useWorkers leaves its callers' runs to workers, which share one rate limit", async () => {
  const { space, awf, model } = await held({
    AWF_USE_WORKERS: "true",
    AWF_REQUESTS_PER_MINUTE: "4",
    AWF_WHEN_LIMITED: "refuse",
  });
  const [server, ...workers] = await Promise.all([
    httpServer(space),
    worker(space, "--concurrency", "2"),
    worker(space, "--concurrency", "2"),
  ]);
  const { call } = await server.join();
  const results = await Promise.all(
    Array.from({ length: 12 }, (_, n) => call("agent", { goal: `goal ${n}` })),
  );
  expect(results.filter(({ status }) => status === "done")).toHaveLength(4);
  expect(model.requests).toHaveLength(4);
  await soon(() =>
    expect(workers.flatMap(({ output }) => output.stderr.match(/agent · /g) ?? [])).toHaveLength(12),
  );
  expect(await awf.runs({ status: "exhausted" })).toHaveLength(8);
});
