import { describe, expect, it } from "vitest";
import { defineWorkflow, mapReduce } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling, logging } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { slowEndpoint, soon, TASKS } from "../support/mcp.js";
import { runtime } from "../support/scratch.js";

const [pay, paid] = logging("pay");
const drafting = defineWorkflow({
  name: "drafting",
  input: { goal: "string" },
  state: { drafts: "string[]", last: "string" },
  output: "drafts",
  budgets: { more: 2 },
  start: "write",
  nodes: {
    write: {
      agent: { system: "Write." },
      prompt: "{{goal}} after {{drafts}}",
      appends: "drafts",
      next: [{ spend: "more", to: "write" }, { to: "bill" }],
    },
    bill: { tool: pay, args: { what: "{{goal}}" }, writes: "last", next: "done" },
  },
});

function numbering() {
  const model = scriptedModel(() => `d${model.requests.length}`);
  return { model, awf: runtime({ model }) };
}

describe("a fork", () => {
  it("goes on from an earlier step with changed state, pays only for what follows, and asks before it repeats an effect", async () => {
    const { awf, model } = numbering();
    paid.length = 0;
    const first = await awf.run(drafting, { goal: "tea" });
    expect(await awf.state(first.run, "write#3")).toEqual({
      step: "write#3",
      node: "write",
      fields: { goal: "tea", drafts: ["d1", "d2"], files: null, last: null },
      budgets: { more: 0 },
    });

    const fork = await awf.fork(first.run, "write#2", { set: { goal: "jam", drafts: ["mine"] } });
    expect(fork.status).toBe("waiting");
    expect(fork.usage.calls).toBe(2);
    expect(model.requests[3].prompt).toBe('jam after ["mine"]');
    expect(paid).toEqual(["tea"]);
    expect((await awf.approve(fork.waiting[0].id)).output).toEqual(["mine", "d4", "d5"]);
    expect(paid).toEqual(["tea", "jam"]);
    expect((await awf.replay(fork.run)).matches).toBe(true);
    expect(await awf.show(first.run)).toEqual(first);
    expect((await awf.progress(fork.run)).forked).toEqual({ run: first.run, step: "write#2" });

    await awf.deleteRun(first.run);
    expect((await awf.fork(fork.run, "write#1", { set: { more: 0 } })).output).toEqual(["mine", "d6"]);
  });

  it("asks before an effect that threw, or that a retry has left off the route, and keeps a field that was cleared", async () => {
    let tries = 0;
    const [send, sent] = logging("send");
    const [flaky] = logging("flaky", {
      run: () => (++tries === 2 ? "fine" : Promise.reject(new Error("502"))),
    });
    const workflow = defineWorkflow({
      name: "mending",
      state: { note: { type: "string", default: "DEFAULT" }, out: "string" },
      output: "out",
      start: "clear",
      nodes: {
        clear: { set: { note: null }, next: "try" },
        try: { tool: flaky, args: { what: 1 }, writes: "out", next: "done", onError: "tell" },
        tell: { tool: send, args: { what: "[{{note}}]" }, writes: "out", next: "done" },
      },
    } as never);
    const awf = runtime();
    const { run } = await awf.run(workflow, {} as never);
    expect((await awf.fork(run, "try")).waiting).toMatchObject([{ tool: "flaky" }]);
    await awf.resume(run, { retryFailed: true });
    const { waiting } = await awf.fork(run, "try");
    expect((await awf.approve(waiting[0].id)).waiting).toMatchObject([
      { tool: "send", args: { what: "[]" } },
    ]);
    expect(sent).toMatchObject(["[]"]);
  });

  it("finds its step in a run that was resumed", async () => {
    const { awf } = numbering();
    const { run } = await awf.run(drafting, { goal: "tea" }, { caps: { maxCalls: 1 } });
    expect((await awf.state(run)).step).toBe("write#2");
    await awf.resume(run, { caps: { maxCalls: 9 } });
    expect((await awf.state(run, "write")).fields.drafts).toEqual(["d1", "d2"]);
    expect((await awf.state(run, "write#1")).fields.drafts).toEqual([]);
  });

  it("refuses a step, a field or a value that the run does not have, and stores nothing", async () => {
    const { awf } = numbering();
    const { run } = await awf.run(drafting, { goal: "tea" });
    await expect(awf.fork(run, "writ#1")).rejects.toThrow(/Did you mean "write#1"/);
    for (const [set, words] of [
      [{ draft: [] }, /Did you mean "drafts"/],
      [{ drafts: 1 }, /Bad value for drafts/],
      [{ goal: "" }, /empty/],
      [{ more: -1 }, /Bad value for more/],
    ] as any)
      await expect(awf.fork(run, "write", { set })).rejects.toThrow(words);
    expect(await awf.runs()).toHaveLength(1);
  });

  it("is not done where an item failed before it", async () => {
    const awf = runtime({ model: scriptedModel(({ prompt }) => (prompt.includes("tart") ? "" : "Fine.")) });
    const { run } = await awf.run(mapReduce(), { goal: "Taste", items: ["sweet", "tart"] });
    expect(await awf.fork(run)).toMatchObject({ status: "partial", failures: [{ item: "item 2" }] });
  });
});

describe("a run's calls", () => {
  it("are listed in order with their cost, and each gives what it was asked and what came back", async () => {
    const model = calling([
      ["look", { what: "left" }],
      ["look", {}],
    ]);
    const awf = runtime({ model });
    const [look] = logging("look", {
      effect: "none",
      run: ({ what }) => what ?? Promise.reject(new Error("blind")),
    });
    const { run, usage } = await awf.run(acting([look]), {});
    const { calls } = await awf.calls(run);
    expect(calls.map(({ kind, state }) => `${kind} ${state}`).sort()).toEqual([
      "model ok",
      "model ok",
      "tool failed",
      "tool ok",
    ]);
    expect(calls.reduce((sum, { inputTokens }) => sum + (inputTokens ?? 0), 0)).toBe(usage.inputTokens);
    expect(await awf.showCall(run, "act#1/2")).toMatchObject({
      messages: model.requests[1].messages,
      reply: { text: expect.stringMatching(/^left/) },
    });
    const [failed] = (await awf.calls(run, { failed: true, node: "act" })).calls;
    expect(await awf.showCall(run, failed.path)).toMatchObject({
      args: {},
      error: expect.stringMatching(/look/),
    });
    await expect(awf.calls(run, { node: "ac" })).rejects.toThrow(/Did you mean "act"/);
    expect(model.requests).toHaveLength(2);
  });

  it("can be watched from another process while it runs", async () => {
    const server = await slowEndpoint();
    const space = workspace({}, server.env);
    space.start(["run", "Be thorough", "-w", "parallel", "--tasks", JSON.stringify(TASKS.tasks)]);
    const awf = runtime({ home: space.home });
    const run = await soon(async () => (await awf.runs({ matching: "THORough" }))[0].run);
    await soon(async () =>
      expect((await awf.progress(run)).activity?.items).toEqual({ done: 1, failed: 0, total: 2 }),
    );
    const open = (await awf.calls(run)).calls.find(({ state }) => state === "open");
    expect((await awf.showCall(run, open!.path)).messages?.at(-1)?.content).toContain("slow");
    expect(await awf.runs({ matching: "%" })).toEqual([]);
  });
});
