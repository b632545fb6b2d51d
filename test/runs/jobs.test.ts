import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { defineWorkflow } from "../../src/index.js";
import { tickAfter } from "../../src/runs/jobs/timing.js";
import { scriptedModel } from "../../src/testing.js";
import { logging } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { soon } from "../support/mcp.js";
import { folder, gate, runtime } from "../support/scratch.js";

const HOUR = 3_600_000;
const HELLO = { goal: "Say hello." };

/** Sets the clock, which then stands still. */
function at(time: string | number) {
  vi.setSystemTime(time);
  onTestFinished(() => void vi.useRealTimers());
}

const ticksOf = (awf, name, count) =>
  soon(async () => {
    const { ticks } = await awf.showJob(name);
    expect(ticks).toHaveLength(count);
    return ticks.toReversed();
  });

async function workers(count, options) {
  const all = Array.from({ length: count }, () => runtime(options));
  await Promise.all(all.map((awf) => awf.work()));
  return all[0];
}

describe("a job", () => {
  it("fires once for each tick however many workers there are, under its caps, and once for all that were missed", async () => {
    const [home, model] = [folder(), scriptedModel(() => "Hello.")];
    const start = Date.now();
    at(start);
    await runtime({ home, model }).addJob("hello", "agent", HELLO, { every: "1h", caps: { maxCalls: 2 } });
    at(start + 5.5 * HOUR);
    const awf = await workers(3, { home, model });
    const [first] = await ticksOf(awf, "hello", 1);
    expect((await awf.wait(first.run)).status).toBe("done");
    expect((await awf.progress(first.run)).caps).toEqual({ maxCalls: 2 });
    expect((await awf.showJob("hello")).nextAt).toBe(start + 6 * HOUR);

    at(start + 6 * HOUR);
    const [, second] = await ticksOf(awf, "hello", 2);
    await awf.wait(second.run);
    expect(await awf.runs()).toHaveLength(2);
    expect(model.requests).toHaveLength(2);
  });

  it("skips what was missed if it is told to, what falls in a pause, and a tick while its last run has not ended", async () => {
    const asks = defineWorkflow({
      name: "asks",
      state: { a: "string" },
      output: "a",
      start: "a",
      nodes: { a: { ask: "Well?", writes: "a", next: "done" } },
    });
    const awf = runtime();
    at("2031-01-01T00:30:00Z");
    await awf.addJob("j", asks, {}, { cron: "0 * * * *", timezone: "UTC", missed: "skip" });
    at("2031-01-01T03:30:00Z");
    await awf.work();
    await ticksOf(awf, "j", 1);
    at("2031-01-01T05:00:10Z");
    const [, { run }] = await ticksOf(awf, "j", 2);
    await awf.wait(run);
    at("2031-01-01T06:00:00Z");
    expect((await ticksOf(awf, "j", 3)).map(({ outcome }) => outcome)).toEqual([
      "missed",
      "started",
      "overlapped",
    ]);

    expect(await awf.pauseJob("j")).toMatchObject({ status: "paused", nextAt: null });
    at("2031-01-01T09:10:00Z");
    expect(await awf.resumeJob("j")).toMatchObject({
      status: "active",
      nextAt: Date.parse("2031-01-01T10:00:00Z"),
      ticks: [{ outcome: "overlapped" }],
    });
    await awf.removeJob("j");
    expect(await awf.jobs()).toEqual([]);
    expect(await awf.runs()).toHaveLength(1);
  });

  it("calls no model until its condition holds, and reads its files afresh", async () => {
    const answers: unknown[] = ['{"count": 0}', new Error("down"), { count: 2 }];
    const [unread] = logging("unread", {
      effect: "none",
      run: () => (answers[0] instanceof Error ? Promise.reject(answers.shift()) : answers.shift()),
    });
    const [home, cwd, model] = [folder(), folder({ "note.md": "Old words" }), scriptedModel(() => "Read.")];
    const when = { tool: "unread", args: { what: 1 }, guard: { field: "result.count", gt: 0 } };
    const start = Date.now();
    at(start);
    await runtime({ home, cwd, model, tools: [unread] }).addJob(
      "mail",
      "agent",
      { ...HELLO, files: ["note.md"] },
      { every: "1h", when },
    );
    writeFileSync(join(cwd, "note.md"), "New words");
    const awf = await workers(2, { home, model, tools: [unread] });
    for (const count of [1, 2, 3]) {
      expect(model.requests).toEqual([]);
      at(start + count * HOUR);
      await ticksOf(awf, "mail", count);
    }
    const ticks = await ticksOf(awf, "mail", 3);
    expect(ticks).toMatchObject([
      { outcome: "unmet" },
      { outcome: "failed", reason: expect.stringMatching(/down/) },
      { outcome: "started" },
    ]);
    await awf.wait(ticks[2].run);
    expect(JSON.stringify(model.requests)).toContain("New words");
  });

  it("for a single time has its run handed on by a worker that stops, and is then finished", async () => {
    const [home, { open, opened }] = [folder(), gate()];
    const model = scriptedModel(() => opened.then(() => "Hello."));
    const first = runtime({ home, model });
    at("2031-06-01T06:00:00Z");
    await first.addJob("once", "agent", HELLO, { at: "2031-06-01 09:00", timezone: "Europe/Oslo" });
    await first.work({ graceSeconds: 0 });
    at("2031-06-01T07:00:00Z");
    await soon(() => expect(model.requests).toHaveLength(1));
    await first.close();
    open();
    at("2031-06-01T07:01:00Z");
    const awf = await workers(1, { home, model });
    await soon(async () => expect(await awf.runs()).toMatchObject([{ status: "done" }]));
    expect(await awf.jobs()).toMatchObject([{ status: "finished", ticks: [{ outcome: "started" }] }]);
  });

  it("keeps the permissions and the provider of whoever added it, and its worker lets a tool end before it stops", async () => {
    const { open, opened } = gate();
    const [pay, paid] = logging("pay");
    const [slow] = logging("slow", {
      run: (_, { signal }) => (paid.push("slow"), opened.then(() => signal.throwIfAborted())),
    });
    const home = folder();
    const calls = (tool) =>
      defineWorkflow({
        name: tool,
        state: { a: {} },
        output: "a",
        start: "a",
        nodes: { a: { tool, args: { what: 1 }, set: { a: 1 }, next: "done" } },
      });
    const adder = runtime({
      home,
      tools: [pay, slow],
      permissions: { ask: ["pay"] },
      model: scriptedModel([]),
    });
    const start = Date.now();
    at(start);
    for (const workflow of [calls("pay"), calls("slow")])
      await adder.addJob(workflow.spec.name, workflow, {}, { every: "1h" });
    await adder.addJob("talk", "agent", HELLO, { every: "1h" });
    at(start + HOUR);
    const awf = await workers(1, { home, tools: [pay, slow] });
    expect(await ticksOf(awf, "talk", 1)).toMatchObject([
      { outcome: "failed", reason: expect.stringMatching(/this worker has offline/) },
    ]);
    expect((await awf.wait((await ticksOf(awf, "pay", 1))[0].run)).code).toBe("approval");
    await soon(() => expect(paid).toEqual(["slow"]));
    setTimeout(open, 200);
    await awf.close();
    expect(await adder.resume((await ticksOf(adder, "slow", 1))[0].run, { detach: false })).toMatchObject({
      status: "done",
    });
  });

  it.each([
    [{}, /one of cron, every and at/],
    [{ cron: "61 * * * *" }, /cannot be read/],
    [{ cron: "0 0 31 2 *" }, /never matches a date/],
    [{ cron: "* * * * *", timezone: "Europe/Olso" }, /Did you mean "Europe\/Oslo"/],
    [{ every: "15" }, /such as 30s/],
    [{ at: "2001-01-01T09:00" }, /has passed/],
    [{ at: "2099-02-30T09:00" }, /is not a time/],
    [{ every: "1h", when: { tool: "pay", guard: { field: "result", is: 1 } } }, /must not be repeated/],
    [
      { every: "1h", when: { tool: "calculator", guard: { field: "count", is: 1 } } },
      /tests the field "result"/,
    ],
    [
      { every: "1h", when: { tool: "calculator", guard: { field: "result", is: 1 } } },
      /Bad arguments for calculator/,
    ],
  ])("is refused with %j", async (options, words) => {
    const awf = runtime({ tools: [logging("pay")[0]] });
    await expect(awf.addJob("j", "agent", HELLO, options)).rejects.toThrow(words);
    expect(await awf.jobs()).toEqual([]);
  });
});

it("a daily time fires once on the days that the clocks change", () => {
  const ticks = (from) => {
    let time = Date.parse(from);
    return [1, 2, 3].map(() =>
      new Date((time = tickAfter({ cron: "30 2 * * *", timezone: "Europe/Oslo" }, time, 0)!))
        .toISOString()
        .slice(5, 16),
    );
  };
  expect(ticks("2031-03-29T00:00Z")).toEqual(["03-29T01:30", "03-30T01:00", "03-31T00:30"]);
  expect(ticks("2031-10-25T00:00Z")).toEqual(["10-25T00:30", "10-26T00:30", "10-27T01:30"]);
});

it("the command adds a job with a workflow's flags, which awf worker fires", async () => {
  const { awf, start } = workspace();
  const worker = start(["worker", "--port", "0"]);
  const add = ["jobs", "add", "tea", "Write of tea.", "-w", "refine", "--every", "1s", "--max-calls", "9"];
  expect((await awf(add)).stdout).toMatch(/tea · every 1s · next at.*--max-calls 9/s);
  await soon(() => expect(worker.output.stderr).toMatch(/job tea · started.*refine · done/s));
  expect((await fetch(/http:\S+/.exec(worker.output.stderr)![0].replace("healthz", "readyz"))).status).toBe(
    200,
  );
  worker.child.kill("SIGTERM");
  const [addedAgain, listed, stopped] = await Promise.all([awf(add), awf(["jobs"]), worker.ended]);
  expect(addedAgain.code).toBe(2);
  expect(listed.stdout).toMatch(/^tea +refine/);
  expect(stopped.code).toBe(0);
});
