import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { acting, calling, logging } from "../support/acting.js";
import { ROOT, workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const [refund, paid] = logging("refund", { approval: "required" });
const shop = acting([refund], {}, { name: "shop" });
const model = () => calling([["refund", { what: "A" }]]);

async function withWaitingRun(options = {}) {
  const home = folder();
  const before = runtime({ home, model: model() });
  await before.setAccount("ada", { maxCalls: 10, per: "day" });
  const { run } = await before.run(shop, {}, { thread: "t", ...options });
  await before.run(acting([], {}, { name: "ended" }), {});
  await before.close();
  return { home, run };
}

describe("checking the unfinished runs", () => {
  it("passes code that has only edited a prompt, and changes nothing", async () => {
    const { home, run } = await withWaitingRun();
    const scripted = model();
    const awf = runtime({ home, model: scripted });
    awf.compile(acting([refund], { prompt: "Please: {{goal}}" }, { name: "shop" }));
    const before = await awf.show(run);
    expect((await awf.check(undefined, { runs: true })).runs).toEqual({ total: 1, blocked: [] });
    expect(await awf.show(run)).toEqual(before);
    expect({ requests: scripted.requests, paid }).toEqual({ requests: [], paid: [] });
    expect(await awf.check()).not.toHaveProperty("runs");
  });

  it.each([
    ["a renamed workflow", acting([refund], {}, { name: "store" }), model(), /the tool refund/],
    ["a renamed tool", acting([logging("repay")[0]], {}, { name: "shop" }), model(), /the tool refund/],
    [
      "a renamed node",
      acting(
        [],
        {},
        { name: "shop", start: "b", nodes: { b: { tool: refund, writes: "out", next: "done" } } },
      ),
      model(),
      /the tool refund/,
    ],
    ["another provider", shop, undefined, /the provider scripted/],
  ])("gives the reason that a resume gives after %s", async (_, workflow, model, reason) => {
    const { home, run } = await withWaitingRun();
    const awf = runtime({ home, model });
    awf.compile(workflow);
    const { runs } = await awf.check(undefined, { runs: true });
    expect(runs?.blocked).toEqual([
      {
        run,
        thread: "t",
        workflow: "shop",
        status: "waiting",
        code: "missing",
        reason: expect.stringMatching(reason),
      },
    ]);
    expect(await awf.resume(run)).toMatchObject({ code: "missing", reason: runs?.blocked[0].reason });
  });

  it("finds a run whose account is gone", async () => {
    const { home, run } = await withWaitingRun({ account: "ada" });
    const awf = runtime({ home, model: model() });
    await awf.deleteAccount("ada");
    const { runs } = await awf.check(shop, { runs: true });
    awf.compile(shop);
    await expect(awf.resume(run)).rejects.toMatchObject({ message: runs?.blocked[0].reason });
  });

  it("checks only the runs of a given workflow, and does not keep that workflow", async () => {
    const awf = runtime({ home: (await withWaitingRun()).home, model: model() });
    expect((await awf.check("hive", { runs: true })).runs).toEqual({ total: 0, blocked: [] });
    expect((await awf.check(shop, { runs: true })).runs).toEqual({ total: 1, blocked: [] });
    expect((await awf.check(undefined, { runs: true })).runs?.blocked).toHaveLength(1);
  });

  it("asks the model's server nothing", async () => {
    const server = await endpoint(() => ({ toolCalls: [{ name: "refund", args: { what: "A" } }] }));
    const settings = { home: folder(), baseUrl: server.baseUrl };
    await runtime(settings).run(shop, {});
    const asked = server.requests.length + server.questions.length;
    expect((await runtime(settings).check(shop, { runs: true })).runs).toEqual({ total: 1, blocked: [] });
    expect(server.requests.length + server.questions.length).toBe(asked);
  });

  it("is a flag of the command, which exits with 2 if a run is blocked", async () => {
    const pay = `import { defineWorkflow } from ${JSON.stringify(join(ROOT, "dist/index.js"))};
      export default defineWorkflow({ name: "pay", input: { goal: "string" }, state: { out: "string" }, output: "out", start: "ask",
        nodes: { ask: { ask: "Sure?", writes: "out", next: "pay" }, pay: { tool: () => "Paid.", writes: "out", next: "done" } } });`;
    const { awf, cwd } = workspace({ "pay.mjs": pay });
    expect(await awf(["check", "--runs"])).toMatchObject({
      code: 0,
      stdout: "There are no unfinished runs.\n",
    });
    const { run } = (
      await awf(["run", "Go", "-w", "./pay.mjs", "--json", "--when-waiting", "continue"])
    ).json();
    expect(await awf(["check", "--runs"])).toMatchObject({
      code: 0,
      stdout: "1 unfinished run can be resumed.\n",
    });
    rmSync(join(cwd, "pay.mjs"));
    expect(await awf(["check", "--runs"])).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(new RegExp(`^${run} \\(pay, waiting, .*It needs the tool`)),
      stderr: "1 of 1 unfinished run could not be resumed.\n",
    });
  });
});
