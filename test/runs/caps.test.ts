import { setTimeout as sleep } from "node:timers/promises";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { reasonWithCommand } from "../../src/api/remedy-commands.js";
import { defineWorkflow, mapReduce } from "../../src/index.js";
import { endpoint, never } from "../support/endpoint.js";
import { runtime } from "../support/scratch.js";

const prices = { tiny: { input: 1, output: 4 } };
const items = (count) => Array.from({ length: count }, (_, index) => `note ${index}`);

async function setUp(respond, options = {}) {
  const server = await endpoint(respond);
  const awf = runtime({ baseUrl: server.baseUrl, model: "tiny", prices, ...options });
  const spent = () => ({
    maxCalls: server.requests.length,
    maxTokens: server.billed.input + server.billed.output,
    maxUsd: (server.billed.input + 4 * server.billed.output) / 1e6,
  });
  return { ...server, awf, spent };
}

const single = (answer: z.ZodType = z.string()) =>
  defineWorkflow({
    name: "one",
    state: { answer },
    output: "answer",
    start: "ask",
    nodes: { ask: { agent: { system: "" }, prompt: "Hello", writes: "answer", next: "done" } },
  });

describe("caps", () => {
  it.each([
    ["maxCalls", 100],
    ["maxTokens", 400_000],
    ["maxUsd", 2],
  ])(
    "%s holds at concurrency 32 where every reply bills its whole limit, and most of it is used",
    async (cap, limit) => {
      const { awf, spent } = await setUp(async ({ body }) => {
        await sleep(2);
        return {
          content: "a result",
          usage: [Math.ceil(JSON.stringify(body.messages).length / 4), body.max_tokens],
        };
      });
      const result = await awf.run(
        mapReduce(),
        { items: items(300) },
        { concurrency: 32, caps: { [cap]: limit } },
      );
      expect(result).toMatchObject({ status: "exhausted", code: "cap", output: "a result", resumable: true });
      expect(spent()[cap]).toBeLessThanOrEqual(limit);
      expect(spent()[cap]).toBeGreaterThanOrEqual(0.7 * limit);
      expect(result.usage.usd).toBeCloseTo(spent().maxUsd, 9);
    },
  );

  it("let requests wait for those in flight, so a cap smaller than their reservations is enough", async () => {
    const { awf } = await setUp(() => "short");
    expect(
      (await awf.run(mapReduce(), { items: items(40) }, { concurrency: 32, caps: { maxTokens: 20_000 } }))
        .status,
    ).toBe("done");
  });

  it.each([0, 1, 5])("of %d calls let the endpoint see no more from eight branches", async (maxCalls) => {
    const { awf, requests } = await setUp(() => "ok");
    const branches = defineWorkflow({
      name: "branches",
      input: { list: "string[]" },
      state: { results: z.array(z.unknown()) },
      output: "results",
      start: "a",
      nodes: {
        a: {
          map: "list",
          each: { agent: { system: "" }, prompt: "{{item}}" },
          writes: "results",
          next: "done",
        },
      },
    });
    const result = await awf.run(branches, { list: items(8) }, { caps: { maxCalls } });
    expect(result).toMatchObject({ status: "exhausted", code: "cap" });
    expect(requests).toHaveLength(maxCalls);
    expect(result.output?.length).toEqual(maxCalls);
  });

  it.each([{ maxCalls: 60 }, { maxTokens: 40_000 }, { maxUsd: 0.08 }])(
    "%j leaves room to reduce a tree of results, and a higher one finishes the job",
    async (caps) => {
      const { awf, requests } = await setUp(({ prompt }) =>
        (prompt.startsWith("Goal") ? "joined" : `on ${/note \d+/.exec(prompt)?.[0]}`).padEnd(1200, "."),
      );
      const first = await awf.run(mapReduce(), { items: items(120) }, { caps });
      expect(first).toMatchObject({
        status: "exhausted",
        code: "cap",
        output: expect.stringMatching(/^joined/),
      });
      expect(reasonWithCommand(first)).toMatch(
        /\d+ of 120 items did not run.*awf resume \w+ --max-(calls N|tokens N|usd X)/,
      );
      expect(first.route.map(({ to }) => to)).toContain("combine");

      const second = await awf.resume(first.run, { caps: { [Object.keys(caps)[0]]: 1e6 } });
      expect(second).toMatchObject({ status: "done", failures: [], usage: { attempts: requests.length } });
      expect(requests.filter(({ prompt }) => !prompt.startsWith("Goal"))).toHaveLength(120);
    },
  );

  it("count a repair", async () => {
    const { awf, requests } = await setUp(() => "not JSON");
    expect(await awf.run(single(z.number()), {}, { caps: { maxCalls: 1 } })).toMatchObject({
      status: "exhausted",
      code: "cap",
    });
    expect(requests).toHaveLength(1);
  });

  it("lower the output limit to fit, and a reply that this cuts off is asked for again under a higher cap", async () => {
    const { awf, requests } = await setUp(({ body }) =>
      body.max_tokens < 1000 ? { content: "half", finish: "length", usage: [5, body.max_tokens] } : "whole",
    );
    const first = await awf.run(single(), {}, { caps: { maxTokens: 500 } });
    expect(requests[0].body.max_tokens).toBeLessThan(500);
    expect(first).toMatchObject({ status: "exhausted", code: "cap", output: "half" });
    expect(reasonWithCommand(first)).toContain("--max-tokens N");
    expect(await awf.resume(first.run)).toEqual(first);
    expect(await awf.resume(first.run, { caps: { maxTokens: 9000 } })).toMatchObject({
      status: "done",
      output: "whole",
    });
  });

  it("keep the reservation of a request that may have been billed", async () => {
    const { awf, requests } = await setUp(() => ({ status: 504 }));
    const first = await awf.run(single(), {}, { caps: { maxTokens: 4300 } });
    expect(await awf.resume(first.run)).toMatchObject({
      code: "cap",
      reason: expect.stringContaining("whose reply was lost"),
    });
    expect(requests).toHaveLength(1);
  });

  it("count active time only, and close the open request when it is up", async () => {
    let hangs = true;
    const { awf, requests } = await setUp(() => (hangs ? never() : "ok"));
    const first = await awf.run(single(), {}, { caps: { timeout: 1 } });
    expect(first).toMatchObject({ status: "exhausted", code: "timeout" });
    await vi.waitFor(() => expect(requests).toMatchObject([{ dropped: true }]));
    hangs = false;
    expect((await awf.resume(first.run)).code).toBe("timeout");
    vi.setSystemTime(Date.now() + 3_600_000);
    const later = await awf.resume(first.run, { caps: { timeout: 60 } }).finally(() => vi.useRealTimers());
    expect(later.status).toBe("done");
  });

  it("come from the settings where a run sets none", async () => {
    const { awf } = await setUp(() => "ok", { maxCalls: 0 });
    expect((await awf.compile(single()).invoke({})).code).toBe("cap");
    expect((await awf.compile(single()).invoke({}, { context: { caps: { maxCalls: 1 } } })).status).toBe(
      "done",
    );
  });

  it.each([
    { caps: {} },
    { maxUsd: 1 },
    { configurable: { caps: {} } },
    { configurable: { namespace: "a" } },
  ])("and the like are refused where LangGraph would ignore them: %j", async (config) => {
    await expect(runtime().compile(single()).invoke({}, config)).rejects.toThrow(
      /no effect there. Pass { context/,
    );
  });

  it("are refused up front where they cannot be held", async () => {
    const { awf, requests } = await setUp(() => "ok", { prices: {} });
    await expect(awf.run(single(), {}, { caps: { maxUsd: 1 } })).rejects.toThrow(/"tiny" has no known price/);
    expect(await awf.runs()).toEqual([]);
    expect(requests).toEqual([]);
    const unlimited = runtime({ model: new FakeListChatModel({ responses: ["ok"] }) });
    await expect(unlimited.run(single(), {}, { caps: { maxTokens: 9000 } })).rejects.toThrow(
      /no output limit/,
    );
  });
});

describe("usage", () => {
  it("is priced from the table, unless the user gives a price", async () => {
    const cost = async (prices) =>
      (
        await (
          await setUp(() => ({ content: "ok", usage: [1000, 100] }), { model: "gpt-4o-mini", prices })
        ).awf.run(single(), {})
      ).usage.usd;
    expect(await cost({})).toBeCloseTo(0.00021, 10);
    expect(await cost({ "gpt-4o-mini": { input: 10, output: 0 } })).toBeCloseTo(0.01, 10);
  });

  it("equals the endpoint's count, split by agent, at an unknown cost where there is no price", async () => {
    const { awf, billed } = await setUp(() => "ok", { prices: {} });
    const { run, usage } = await awf.run(mapReduce(), { items: items(5) });
    expect(usage).toEqual({
      calls: 6,
      attempts: 6,
      inputTokens: billed.input,
      outputTokens: billed.output,
      usd: null,
    });
    expect(await awf.usage({ run: run })).toMatchObject([
      { name: "mapper", calls: 5, usd: null },
      { name: "reducer", calls: 1 },
    ]);
  });
});
