import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineWorkflow, extract, hive, mapReduce, supervisor } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const workflow = extract({ schema: "topic: billing|bug" });
/** Rows whose lengths differ by a factor of a hundred. */
const rows = (count) => Array.from({ length: count }, (_, n) => `row ${n} ${"word ".repeat((n * n) % 199)}`);
const tokensOf = ({ inputTokens, outputTokens }) => inputTokens + outputTokens;

async function priced(reply = '{"topic":"bug"}') {
  const server = await endpoint(() => reply);
  return {
    ...server,
    awf: runtime({ baseUrl: server.baseUrl, model: "tiny", prices: { tiny: { input: 1, output: 10 } } }),
  };
}

describe("a sample", () => {
  it("projects the whole run, which then pays only for the rest, as do added rows", async () => {
    const { awf, requests, billed } = await priced();
    const { sample, output } = await awf.run(workflow, { items: rows(300) }, { sample: 20 });
    expect(output).toHaveLength(20);
    expect((await awf.run(workflow, { items: rows(300) }, { reuse: "last" })).usage.calls).toBe(280);

    const { calls, tokens, usd, seconds } = sample!.projected!;
    const spent = { tokens: billed.input + billed.output, usd: (billed.input + 10 * billed.output) / 1e6 };
    expect(calls).toBe(300);
    expect(tokens.estimate / spent.tokens).toBeCloseTo(1, 1);
    expect(usd!.estimate / spent.usd).toBeCloseTo(1, 1);
    expect(tokens.low).toBeLessThan(spent.tokens);
    expect(tokens.high).toBeGreaterThan(spent.tokens);
    expect(seconds!.high).toBeGreaterThan(0);

    // A sample in between must not hide the whole run from "last".
    await awf.run(workflow, { items: rows(400) }, { sample: 10, reuse: "last" });
    await awf.run(workflow, { items: rows(400) }, { reuse: "last" });
    expect(requests).toHaveLength(400);
  });

  it("is the same for the same seed, and a larger one includes it", async () => {
    const awf = runtime();
    const chosen = async (context) =>
      (await awf.run(workflow, { items: rows(100) }, context)).output!.map(({ text }) => text);
    const five = await chosen({ sample: 5 });
    expect(five).not.toEqual(rows(5).map((row) => row.trim()));
    expect(await chosen({ sample: 10 })).toEqual(expect.arrayContaining(five));
    expect(await chosen({ sample: 5, seed: 1 })).not.toEqual(five);
    expect(await chosen({ sample: 1000 })).toHaveLength(100);
  });

  it("of a map-reduce counts the tree that only the whole run needs", async () => {
    const { awf } = await priced("A short result of a few words. ".repeat(8));
    const { sample } = await awf.run(mapReduce(), { items: rows(400) }, { sample: 20 });
    const { usage } = await awf.run(mapReduce(), { items: rows(400) });
    expect(Math.abs(sample!.projected!.tokens.estimate / tokensOf(usage) - 1)).toBeLessThan(0.25);
  });

  it("has no dollars without a price, and needs a list", async () => {
    const { baseUrl } = await endpoint(() => '{"topic":"bug"}');
    const awf = runtime({ baseUrl, model: "tiny" });
    const { run } = await awf.run(workflow, { items: rows(9) }, { sample: 3 });
    expect((await awf.show(run)).sample).toMatchObject({ size: 3, total: 9, projected: { usd: null } });
    await expect(awf.run(hive(), { goal: "Tea" }, { sample: 3 })).rejects.toThrow("no list of items");
  });
});

it("reuses nothing, and says so, where there is no last run", async () => {
  expect(await runtime().run(workflow, { items: rows(1) }, { reuse: "last" })).toMatchObject({
    status: "done",
    warnings: [expect.stringContaining("no earlier run of extract")],
  });
});

describe("a plan", () => {
  it("takes its estimate from earlier runs, also for longer rows, and says so", async () => {
    const { awf } = await priced();
    const input = { items: rows(50).map((row) => row.repeat(8)) };
    expect(await awf.plan(workflow, input)).toMatchObject({
      basedOn: [],
      summary: expect.stringMatching(/^As a rough estimate, this run will cost about \$/),
    });
    const { run } = await awf.run(workflow, { items: rows(30) });
    const plan = await awf.plan(workflow, input);
    expect(plan).toMatchObject({
      basedOn: [run],
      summary: expect.stringMatching(/^Based on 1 earlier run, /),
    });
    const { usage } = await awf.run(workflow, input);
    expect(Math.abs(plan.typical.usd! / usage.usd! - 1)).toBeLessThan(0.25);
  });

  it("does not expect a cap to stop a run whose worst case fits it, however long earlier replies were", async () => {
    const [{ baseUrl }, home] = [await endpoint(() => "word ".repeat(3000)), folder()];
    const [settings, input] = [{ home, baseUrl, model: "gpt-4o-mini" }, { goal: "Say hello." }];
    const { run } = await runtime(settings).run("agent", input);
    const plan = await runtime({ ...settings, maxOutputTokens: 200 }).plan("agent", input, {
      caps: { maxTokens: 1000 },
    });
    expect(plan).toMatchObject({ basedOn: [run], summary: expect.stringContaining("cannot cost more than") });
  });

  it("learns how long the replies of a workflow with no list are", async () => {
    const { awf } = await priced("Some notes. ".repeat(3));
    const { usage } = await awf.run(supervisor(), { goal: "budgets" });
    const { typical } = await awf.plan(supervisor(), { goal: "budgets" });
    expect(typical.calls).toBe(usage.calls);
    expect(typical.tokens / tokensOf(usage)).toBeCloseTo(1, 1);
  });

  it.each(["gpt-4o", "claude-sonnet-4-5"])("prices %s with no key", async (model) => {
    const plan = await runtime().plan(hive(), { goal: "Tea" }, { model });
    expect(plan.typical.usd).toBeGreaterThan(0.01);
    expect(plan.notes).toEqual([expect.stringContaining("No key or endpoint is set")]);
  });

  it("names the limit on a map's items, as does the run, which no resume can mend", async () => {
    const mapping = defineWorkflow({
      name: "mapping",
      input: { items: "string[]" },
      output: "items",
      start: "each",
      nodes: { each: { map: "items", each: { agent: { system: "" }, prompt: "{{item}}" }, next: "done" } },
    });
    const [awf, input] = [runtime(), { items: Array(2000).fill("x") }];
    const limit = '"items" has 2,000 items, and maxItems is 1000. Raise maxItems';
    expect((await awf.plan(mapping, input)).summary).toContain(`This run would fail. ${limit}`);
    expect(await awf.run(mapping, input)).toMatchObject({
      reason: expect.stringContaining(limit),
      remedy: null,
    });
  });

  it("leaves out what reuse makes free", async () => {
    const { awf } = await priced();
    await awf.run(workflow, { items: rows(30) });
    expect(await awf.plan(workflow, { items: rows(40) }, { reuse: "last" })).toMatchObject({
      calls: 20,
      typical: { calls: 10 },
    });
    expect(await awf.plan(workflow, { items: rows(30) }, { reuse: "last" })).toMatchObject({
      calls: 0,
      usd: 0,
    });
  });

  it("counts a stored reply once, however often its request is made", async () => {
    const { awf } = await priced("Fine.");
    await awf.run(mapReduce(), { items: ["same"] });
    const { nodes } = await awf.plan(mapReduce(), { items: ["same", "same", "same"] }, { reuse: "last" });
    expect(nodes[0]).toMatchObject({ node: "map", calls: 2 });
  });

  it("counts only the bytes that an agent's limits let into its prompts", async () => {
    const long = () => "文".repeat(50_000);
    const limited = defineWorkflow({
      name: "limited",
      state: { found: "string", answer: "string" },
      output: "answer",
      start: "find",
      nodes: {
        find: {
          tool: { name: "find", description: "", input: z.object({}), effect: "none", run: long },
          writes: "found",
          next: "read",
        },
        read: {
          agent: { system: "" },
          prompt: "{{found}}",
          tools: ["find"],
          maxTurns: 2,
          maxBytes: { found: 1000 },
          maxResultBytes: 8000,
          writes: "answer",
          next: "done",
        },
      },
    });
    const calls = [1, 2].map((n) => ({ name: "find", args: { n } }));
    const model = scriptedModel([{ toolCalls: calls }, "Done."]);
    const awf = runtime({ model, contextTokens: 1_000_000, maxOutputTokens: 100 });
    expect((await awf.plan(limited, {})).tokens).toBeLessThan(50_000);
    expect((await awf.run(limited, {})).warnings).toEqual([
      "The step read was shown only the first 1,000 bytes of found.",
    ]);
    const [prompt, , ...results] = model.requests[1].messages.map(({ content }) => content);
    expect(Buffer.byteLength(prompt)).toBeLessThanOrEqual(1000);
    expect(prompt).toMatch(/The rest is left out/);
    expect(Buffer.byteLength(results.join(""))).toBeLessThanOrEqual(8000);
    expect(results).toEqual(Array(2).fill(expect.stringContaining("call read_result")));
  });
});
