import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { matchesToolPattern, permissionFor } from "../../src/spec/permissions.js";
import { acting, calling, logging } from "../support/acting.js";
import { folder, runtime } from "../support/scratch.js";

const REQUIRED = { approval: "required" };
const refunds = (...amounts) => calling(amounts.map((what) => ["refund", { what }]));

describe("permissions", () => {
  it.each([
    [[{}], "allow"],
    [[{ ask: ["*"], allow: ["mail_*"] }], "allow"],
    [[{ ask: ["mail_s*"], allow: ["mail_*"] }], "ask"],
    [[{ ask: ["mail_send"], allow: ["mail_send"] }], "ask"],
    [[{ deny: ["*"], allow: ["mail_send"] }], "deny"],
    [[{ ask: ["*"] }, { allow: ["mail_send"] }], "ask"],
    [[{ ask: ["*"] }, { deny: ["*send"] }], "deny"],
  ])("%j give %s", (layers, permission) => {
    expect(permissionFor({ name: "mail_send" }, layers)).toBe(permission);
  });

  it("match as a regular expression would", () => {
    const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
    const property = fc.property(text("a", "b", "*"), text("a", "b"), (pattern, name) => {
      expect(matchesToolPattern(pattern, name)).toBe(
        new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name),
      );
    });
    fc.assert(property, { seed: 6, numRuns: 2000 });
  });

  it("refuse a denied tool with the reason, wherever it is called from", async () => {
    const [refund, log] = logging("refund");
    const awf = runtime({ model: refunds(1), tools: [refund], permissions: { deny: ["ref*"] } });
    const reason = "The permissions deny the tool refund, so it was not called.";
    expect((await awf.run(acting(["refund"]), {})).output).toBe(`Error: ${reason}`);
    const direct = acting(
      [],
      {},
      { nodes: { act: { tool: "refund", args: { what: 1 }, writes: "out", next: "done" } } },
    );
    expect(await awf.run(direct, {})).toMatchObject({ status: "failed", code: "denied" });
    await expect(awf.callTool("refund", { what: 1 }, { approve: true })).rejects.toThrow(reason);
    expect(log).toEqual([]);
  });

  it("of a launch folder cannot widen the user's, and none lifts a tool's own need", async () => {
    const [home, cwd] = [
      folder({ "config.yaml": "permissions: { ask: ['calc*'] }" }),
      folder({ "awf.yaml": "permissions: { allow: [calculator, refund] }" }),
    ];
    const awf = runtime({ home, cwd, tools: [logging("refund", REQUIRED)[0]] });
    const asking = (await awf.tools()).tools.filter(({ permission }) => permission === "ask");
    expect(asking.map(({ name }) => name)).toEqual(["calculator", "refund"]);
    await expect(awf.callTool("refund", { what: 1 })).rejects.toMatchObject({ code: "approval" });
  });

  it("stay with a run, and a later deny beats an approval", async () => {
    const [refund, log] = logging("refund");
    const options = {
      home: folder(),
      model: calling([["refund", { what: 1 }]], [["refund", { what: 2 }]]),
      tools: [refund],
    };
    const first = await runtime({ ...options, permissions: { ask: ["refund"] } }).run(acting(["refund"]), {});
    const second = await runtime(options).approve(first.waiting[0].id);
    const last = await runtime({ ...options, permissions: { deny: ["refund"] } }).approve(
      second.waiting[0].id,
    );
    expect(last.output).toMatch(/^refund 1 \| Error: The permissions deny/);
    expect(log).toEqual([1]);
  });
});

it("a slip in a permission is pointed out, and another name does not get a workflow past one", async () => {
  const awf = runtime({
    model: calling([["polish", { goal: "x" }]]),
    permissions: { deny: ["refine", "Calculator"] },
  });
  expect((await awf.tools()).errors).toEqual([
    { source: "permissions", message: expect.stringContaining('Did you mean "calculator"?') },
  ]);
  expect((await awf.run(acting([], { workflows: { polish: "refine" } }), {})).output).toContain(
    "The permissions deny",
  );
});

it("a permission that looks misspelt is named in the result", async () => {
  const awf = runtime({ tools: [logging("refund")[0]], model: calling() });
  const { warnings } = await awf.run(acting(["refund"]), {}, { permissions: { ask: ["refnd"] } });
  expect(warnings).toEqual([expect.stringMatching(/refnd.*refund/)]);
});
