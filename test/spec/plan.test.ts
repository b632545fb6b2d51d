import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import {
  auto,
  defineWorkflow,
  delegate,
  hive,
  mapReduce,
  orchestrator,
  refine,
  supervisor,
} from "../../src/index.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const goal = "Tea";
const agent = { agent: { system: "" }, prompt: "{{goal}}" };
const looping = (budgets, nodes = {}) =>
  defineWorkflow({
    name: "loop",
    input: { goal: "string" },
    state: { log: "string[]" },
    output: "log",
    budgets,
    start: "a",
    nodes: {
      a: {
        ...agent,
        appends: "log",
        next: [...Object.keys(budgets).map((spend) => ({ spend, to: "a" })), "done"],
      },
      ...nodes,
    },
  } as never);

describe("plan", () => {
  it.each([
    // Three drafts, each with a review and its repair.
    ["refine", refine(), { goal }, 9, 2],
    // Two waves of six, the critic between them, and the chair with a repair.
    ["hive", hive(), { goal }, 15, 14],
    ["orchestrator", orchestrator({ workers: 5 }), { goal }, 8, 5],
    ["delegate", delegate(), { goal: "Wash the car; feed the cat; water the plants" }, 3, 3],
    ["auto, for the workflow that it would pick", auto(), { goal: "Write a poem" }, 9, 2],
    // A plan does not know that notes will be there, so both visits may go to the researcher's four turns.
    ["supervisor", supervisor({ maxSteps: 2 }), { goal }, 8, 3],
  ])("counts the calls of %s", async (_, workflow, input, calls, typical) => {
    expect(await runtime().plan(workflow as never, input)).toMatchObject({
      calls,
      typical: { calls: typical },
    });
  });

  it("prices each node, makes no request, calls no tool and stores nothing", async () => {
    const { baseUrl, requests } = await endpoint(() => "ok");
    const awf = runtime({
      baseUrl,
      model: "tiny",
      maxOutputTokens: 100,
      prices: { tiny: { input: 1, output: 10 } },
    });
    const workflow = defineWorkflow({
      name: "w",
      input: { goal: "string" },
      state: { text: "string" },
      output: "text",
      start: "a",
      nodes: {
        a: { ...agent, writes: "text", next: "b" },
        b: { tool: () => requests.push({} as never), next: "done" },
      },
    });
    // 64 for the request, 32 for its message and 3 for the goal.
    const most = { calls: 1, tokens: 199, usd: 0.001099 };
    expect(await awf.plan(workflow, { goal })).toMatchObject({ ...most, nodes: [{ node: "a", ...most }] });
    expect(await awf.runs()).toEqual([]);
    expect(requests).toEqual([]);
  });

  it("gives no price where the model has none, and is lowered by a cap", async () => {
    const { baseUrl } = await endpoint(() => "ok");
    const plan = await runtime({ baseUrl, model: "tiny" }).plan(hive(), { goal }, { caps: { maxCalls: 4 } });
    expect(plan).toMatchObject({ calls: 4, usd: null, typical: { calls: 4, usd: null } });
    expect(plan.summary).toMatch(
      /needs about 14 calls, so it will probably stop early at its cap of 4 calls/,
    );
    expect(plan.notes).toEqual([
      expect.stringMatching(/Even a typical run/),
      expect.stringMatching(/window of tiny is assumed/),
    ]);
  });

  it("bounds a map-reduce by its real items, and a run with the longest replies stays within that", async () => {
    const { baseUrl, billed } = await endpoint(() => "word ".repeat(400));
    const awf = runtime({ baseUrl, model: "tiny", contextTokens: 8000, maxOutputTokens: 500 });
    const [input, out] = [
      { items: Array.from({ length: 60 }, (_, n) => `note ${n}`) },
      join(folder(), "out"),
    ];
    const plan = await awf.plan(mapReduce(), input, { out });
    expect(existsSync(out)).toBe(false);
    expect(plan.nodes[0].calls).toBe(60);
    expect(plan.calls).toBeLessThanOrEqual(4 * 60);
    const { status, usage } = await awf.run(mapReduce(), input);
    expect(status).toBe("done");
    expect(usage.calls).toBeGreaterThan(80);
    expect(usage.calls).toBeLessThanOrEqual(plan.calls);
    expect(billed.input + billed.output).toBeLessThanOrEqual(plan.tokens);
  });

  it("bounds a list that a model writes by its type, or else by maxItems", async () => {
    const calls = async (list) => {
      const workflow = defineWorkflow({
        name: "w",
        input: { goal: "string" },
        state: { list },
        output: "list",
        start: "a",
        nodes: {
          a: { ...agent, writes: "list", next: "b" },
          b: { map: "list", each: agent, maxItems: 50, next: "done" },
        },
      });
      return (await runtime().plan(workflow, { goal })).calls;
    };
    expect(await calls(z.array(z.string()).max(7))).toBe(9);
    expect(await calls(z.array(z.string()))).toBe(52);
  });

  it.each([[{ a: 1_000_000 }], [{ a: 90_000, b: 90_000 }]])(
    "counts roughly where %j has too many paths",
    async (budgets) => {
      const plan = await runtime().plan(looping(budgets), { goal } as never);
      expect(plan.calls).toBe(Object.values(budgets).reduce((sum, trips) => sum + trips, 1));
      expect(plan.notes).toEqual([expect.stringContaining("too many paths")]);
    },
  );
});
