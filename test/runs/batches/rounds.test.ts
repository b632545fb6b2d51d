import { describe, expect, it } from "vitest";
import { agent, defineWorkflow, extract } from "../../../src/index.js";
import { CUT_OFF, FORMS } from "../../support/batch-server.js";
import { echoing, lookTool, mapOf, numbered, withProvider } from "../../support/batches.js";
import { endpoint } from "../../support/endpoint.js";
import { runtime } from "../../support/scratch.js";

const FINDINGS = JSON.stringify({
  findings: [{ text: "It is risky.", severity: "high", departments: ["Defense"] }],
  disagreements: [],
});

describe.each(FORMS)("in %s's batches", (form) => {
  /** Runs a workflow directly and in batches, and checks that only the cost differs. */
  async function compare(workflow, input, options = {}, context = {}) {
    const { server, awf } = await withProvider(form, options);
    const direct = await awf.run(workflow, input, { namespace: "a" });
    const plans = [await awf.plan(workflow, input), await awf.plan(workflow, input, { batch: true })];
    const batched = await awf.run(workflow, input, { batch: true, namespace: "b", ...context });
    expect(batched).toMatchObject({ status: "done", output: direct.output, route: direct.route });
    expect(batched.usage).toEqual({ ...direct.usage, usd: expect.closeTo(direct.usage.usd! / 2, 10) });
    expect(server.billed.batch.toSorted()).toEqual(server.billed.direct.toSorted());
    expect(server.held()).toEqual([]);
    expect((await awf.replay(batched.run)).divergences).toEqual([]);
    expect(plans[1].usd).toBeCloseTo(plans[0].usd! / 2, 5);
    return { sizes: server.sizes(), rounds: plans[1].rounds };
  }

  it("extract has one round for all of its rows, however low its concurrency", async () => {
    const respond = ({ prompt }) => JSON.stringify({ number: Number(/item (\d+)/.exec(prompt)![1]) });
    const workflow = extract({ schema: "number: integer" });
    const input = { goal: "Read the number.", items: numbered(600) };
    expect(await compare(workflow, input, { respond }, { concurrency: 1 })).toEqual({
      sizes: [600],
      rounds: 1,
    });
  });

  it("a map of agents with tools has a round for each turn, and calls each tool once", async () => {
    const log: string[] = [];
    const outcome = await compare(mapOf({ tools: [lookTool(log)] }), { list: numbered(30) });
    expect(outcome).toEqual({ sizes: [30, 30], rounds: 2 });
    expect(log).toHaveLength(60);
  });

  it("hive has a round for each wave, the critic and the chair", async () => {
    const respond = ({ system, prompt }) =>
      /You chair/.test(system) ? FINDINGS : `${system.slice(0, 30)} ${prompt.length}`;
    expect(await compare("hive", { goal: "Open a shop." }, { respond })).toEqual({
      sizes: [6, 1, 6, 1],
      rounds: 4,
    });
  });

  it("called workflows, and the calls that code makes together, share their rounds", async () => {
    const child = defineWorkflow({
      name: "child",
      input: { goal: "string" },
      state: { draft: "string", final: "string" },
      output: "final",
      start: "draft",
      nodes: {
        draft: { agent: { system: "Draft." }, prompt: "{{goal}}", writes: "draft", next: "polish" },
        polish: {
          code: async ({ draft }, { model }) =>
            (await model.batch([`a ${draft}`, `b ${draft}`, `c ${draft}`])).map(({ text }) => text).join(),
          maxCalls: 3,
          writes: "final",
          next: "done",
        },
      },
    });
    const each = { agent: undefined, prompt: undefined, call: child, args: { goal: "{{item}}" } };
    expect((await compare(mapOf(each), { list: numbered(4) })).sizes).toEqual([4, 12]);
  });

  it("a repair goes in a later round", async () => {
    const respond = ({ prompt }) => (/item [12]\b/.test(prompt) ? "I would say seven." : '{"number":7}');
    const input = { goal: "Read the number.", items: numbered(5) };
    expect((await compare(extract({ schema: "number: integer" }), input, { respond })).sizes).toEqual([5, 2]);
  });

  it("a round below minBatch is sent directly, and the plan's ceiling allows for that", async () => {
    const respond = (asked) => echoing({ ...asked, mayCall: /item [01]$/.test(asked.prompt) });
    const { server, awf } = await withProvider(form, { respond });
    const [workflow, input] = [mapOf({ tools: [lookTool()] }), { list: numbered(8) }];
    const result = await awf.run(workflow, input, { batch: true, minBatch: 3 });
    expect(result).toMatchObject({ status: "done", usage: { calls: 10, attempts: 10 } });
    expect([server.sizes(), server.billed.direct.length]).toEqual([[8], 2]);
    const plan = await awf.plan(workflow, input, { batch: true, minBatch: 3 });
    expect(plan.usd).toBe((await awf.plan(workflow, input)).usd);
  });

  it("what an expired batch has finished is kept, and the rest goes in the next round", async () => {
    const { server, awf } = await withProvider(form, {
      on(route, when) {
        if (route === "create" && when === "after" && server.batches.length === 1) server.end("expired", 0.6);
      },
    });
    const result = await awf.run(mapOf(), { list: numbered(10) }, { batch: true });
    expect(result).toMatchObject({ status: "done", usage: { calls: 10, attempts: 14 } });
    expect(result.output!.map(({ value }) => value)).toEqual(numbered(10).map((item) => `<${item}>`));
    expect([server.sizes(), server.repeats(), server.held()]).toEqual([[10, 4], 0, []]);
    expect((await awf.usage({ by: "run" }))[0].heldUsd).toBe(0);
  });

  it("a rejected request fails its item at once, and a failing one after four rounds", async () => {
    const statuses = { "item 1": 400, "item 2": 500 };
    const respond = (asked) =>
      statuses[asked.prompt] ? { status: statuses[asked.prompt], message: "No." } : echoing(asked);
    const { server, awf } = await withProvider(form, { respond });
    const result = await awf.run(mapOf(), { list: numbered(4) }, { batch: true });
    expect(result.status).toBe("partial");
    expect(result.failures.map(({ code }) => code)).toEqual(["rejected", "unavailable"]);
    expect(server.sizes()).toEqual([4, 1, 1, 1]);

    server.options.respond = echoing;
    expect((await awf.resume(result.run, { retryFailed: true })).status).toBe("done");
    expect([server.sizes().at(-1), server.repeats()]).toEqual([2, 0]);
  });

  it("a feature that the model rejects is left out of the next round, and of later runs", async () => {
    const respond = (asked) =>
      "temperature" in asked.body ? { status: 400, message: "temperature is not supported" } : echoing(asked);
    const { server, awf } = await withProvider(form, { respond }, { temperature: 0.2 });
    const first = await awf.run(mapOf(), { list: numbered(3) }, { batch: true });
    expect(first).toMatchObject({
      status: "done",
      warnings: [expect.stringContaining("takes no temperature")],
    });
    await awf.run(mapOf(), { list: ["more"] }, { batch: true });
    expect(server.sizes()).toEqual([3, 3, 1]);
  });

  it("a lack of credit stops the run after one round", async () => {
    const respond = () => ({ status: 402, message: "Your credit balance is too low." });
    const { server, awf } = await withProvider(form, { respond });
    const result = await awf.run(mapOf(), { list: numbered(3) }, { batch: true });
    expect(result).toMatchObject({
      status: "failed",
      code: "endpoint",
      reason: expect.stringContaining("credit"),
    });
    expect(server.sizes()).toEqual([3]);
  });

  it("a queue that is too small for a round takes it in parts", async () => {
    const { server, awf } = await withProvider(form, { queueLimit: 12 });
    const reasons = new Set();
    const onEvent = (event) => event.type === "batch" && reasons.add(event.reason);
    const result = await awf.run(
      mapOf(),
      { list: numbered(40) },
      { batch: true, caps: { maxCalls: 40 }, onEvent },
    );
    expect(result).toMatchObject({ status: "done", usage: { calls: 40, attempts: 40 } });
    expect([server.sizes(), server.repeats(), server.held()]).toEqual([[10, 10, 10, 10], 0, []]);
    expect([...reasons]).toContainEqual(expect.stringContaining("not accepting more batches"));
  });

  it("a queue that others have filled is tried again until it has room", async () => {
    let creates = 0;
    const { server, awf } = await withProvider(form, {
      queueLimit: 50,
      on(route, when) {
        if (route === "create" && when === "before" && ++creates === 4) server.end();
      },
    });
    const foreign = server.addForeign(form, 50);
    server.options.endsAtOnce = false;
    const running = awf.run(mapOf(), { list: numbered(16) }, { batch: true });
    await expect.poll(() => foreign.status, { timeout: 20_000 }).toBe("completed");
    server.options.endsAtOnce = true;
    expect(await running).toMatchObject({ status: "done", usage: { calls: 16, attempts: 16 } });
    expect(server.repeats()).toBe(0);
  });

  it.each(["before", "after"])(
    "an error %s the provider has created the batch leads to one batch",
    async (moment) => {
      let hasFailed = false;
      const on = (route, when) =>
        route === "create" && when === moment && !hasFailed ? ((hasFailed = true), 502) : undefined;
      const { server, awf } = await withProvider(form, { on });
      for (const size of [5, 2, 5]) server.addForeign(form, size);
      const result = await awf.run(mapOf(), { list: numbered(5) }, { batch: true });
      expect(result).toMatchObject({ status: "done", usage: { calls: 5, attempts: 5 } });
      expect(server.sizes()).toEqual([5, 2, 5, 5]);
    },
  );

  it("a download that breaks off is made again, and no request is", async () => {
    let downloads = 0;
    const on = (route, when) => route === "results" && when === "after" && ++downloads === 1 && (() => {});
    const { server, awf } = await withProvider(form, { on });
    const result = await awf.run(mapOf(), { list: numbered(1200) }, { batch: true });
    expect(result).toMatchObject({ status: "done", usage: { calls: 1200, attempts: 1200 } });
    expect([server.sizes(), downloads]).toEqual([[1200], 2]);
  });

  it("a cap bounds each round's reservations, and the plan counts the rounds that this adds", async () => {
    const { server, awf } = await withProvider(form, {}, { maxOutputTokens: 1000 });
    const [input, options] = [{ list: numbered(20) }, { batch: true, caps: { maxTokens: 12_000 } }];
    const plan = await awf.plan(mapOf(), input, options);
    expect(plan.rounds).toBeGreaterThan(1);
    expect(plan.notes.join()).toMatch(/A cap or the account adds/);
    expect((await awf.run(mapOf(), input, options)).status).toBe("done");
    expect(server.sizes()).toEqual([10, 10]);

    const stopped = await awf.run(mapOf(), input, { batch: true, caps: { maxCalls: 7 } });
    expect(stopped).toMatchObject({ status: "exhausted", code: "cap", usage: { calls: 7 } });
    expect((await awf.resume(stopped.run, { caps: { maxCalls: 20 } })).status).toBe("done");
    expect(server.sizes().slice(2)).toEqual([7, 13]);
  });

  it("an account is charged the batch price, and holds", async () => {
    const { server, awf } = await withProvider(form);
    await awf.setAccount("shop", { maxCalls: 8, per: "total" });
    const options = { batch: true, account: "shop" };
    const direct = await awf.run(mapOf(), { list: ["one"] }, { ...options, minBatch: 2 });
    const result = await awf.run(mapOf(), { list: numbered(10) }, options);
    expect(result).toMatchObject({ status: "exhausted", code: "account", usage: { calls: 7 } });
    const [{ spent, held }] = await awf.accounts();
    expect(spent).toMatchObject({
      calls: 8,
      usd: expect.closeTo(result.usage.usd! + direct.usage.usd!, 9),
    });
    expect([held.usd, server.sizes()]).toEqual([0, [7]]);
  });

  it("an endpoint without them is refused before anything is stored or spent", async () => {
    const server = await endpoint(() => ({ status: 404, content: "Not found" }));
    const awf = runtime({ provider: form, baseUrl: server.baseUrl, model: "some-model-1" });
    await expect(awf.run("agent", { goal: "Hello." }, { batch: true })).rejects.toMatchObject({
      code: "bad_input",
      message: expect.stringContaining("has no batch API"),
    });
    expect(server.requests.map(({ url }) => url)).toEqual([expect.stringContaining("/batches")]);
    expect(await awf.runs()).toEqual([]);
  });
});

describe("a run in batches", () => {
  const HELLO = { goal: "Hello." };

  it("is refused on the offline model, and where a list of batches has another form", async () => {
    await expect(runtime().run("agent", HELLO, { batch: true })).rejects.toThrow("has no batch API");
    const { baseUrl } = await endpoint(() => ({ raw: [] }));
    await expect(runtime({ baseUrl }).run("agent", HELLO, { batch: true })).rejects.toThrow(
      "has no batch API",
    );
    await expect(runtime().run("agent", HELLO, { minBatch: 5 })).rejects.toThrow("no effect without batch");
  });

  it("counts the standard price where no other is known, and says so", async () => {
    const { awf } = await withProvider("openai", {}, { model: "own-1" });
    const costOf = async (options = {}) =>
      (await awf.run(agent({ system: "Hi." }), HELLO, options)).usage.usd!;
    await awf.setPrice("own-1", { input: 2, output: 4 });
    const standard = await costOf();
    const batched = await awf.run(agent({ system: "Hi." }), HELLO, { batch: true });
    expect(batched.usage.usd).toBe(standard);
    expect(batched.warnings).toContainEqual(expect.stringContaining("No batch price is known for own-1"));
    await awf.setPrice("own-1", { input: 2, output: 4, batchFactor: 0.25 });
    expect(await costOf({ batch: true })).toBeCloseTo(standard / 4, 12);
  });

  it("pays once for a reply that is cut off at the highest limit that its model takes", async () => {
    const respond = ({ body }) =>
      body.max_tokens > 4096 ? { status: 400, message: "The maximum context length is passed." } : CUT_OFF;
    const { server, awf } = await withProvider("openai", { respond }, { model: "gpt-5.4" });
    expect((await awf.run("agent", HELLO, { batch: true })).code).toBe("cut_off");
    expect(server.billed.batch).toHaveLength(1);
  });

  it("ends even if its code asks something else each time that it runs", async () => {
    let count = 0;
    const code = async (_, { model }) => (await model.invoke(`Try ${count++}`)).text;
    const workflow = mapOf({ agent: undefined, prompt: undefined, code, maxCalls: 2 });
    const { server, awf } = await withProvider("openai");
    expect((await awf.run(workflow, { list: ["a"] }, { batch: true, minBatch: 2 })).status).toBe("done");
    server.options.respond = () => ({ status: 500, message: "No." });
    const failed = await awf.run(workflow, { list: ["b"] }, { batch: true });
    expect([failed.failures[0].code, server.sizes()]).toEqual(["unavailable", [1, 1, 1, 1]]);
  });

  it("plans a round for each request if its cap is below one reservation", async () => {
    const { awf } = await withProvider("openai");
    const plan = await awf.plan(mapOf(), { list: numbered(20) }, { batch: true, caps: { maxUsd: 0.001 } });
    expect(plan.rounds).toBe(20);
  });

  it("reaches Azure's files and batches beside its deployments", async () => {
    const { server, another } = await withProvider("openai");
    const awf = another({
      baseUrl: `${server.origin}/openai/deployments/mini?api-version=2025-04-01-preview`,
    });
    expect((await awf.run(mapOf(), { list: ["a"] }, { batch: true })).status).toBe("done");
    expect(server.batches[0].fields).toMatchObject({ endpoint: "/chat/completions" });
  });
});

describe("the flex tier", () => {
  it("is asked for, and its price counts only if the reply confirms it", async () => {
    const run = async (serviceTier, servedAs) => {
      const usage = { prompt_tokens: 1000, completion_tokens: 100 };
      const choices = [{ message: { content: "Hello." }, finish_reason: "stop" }];
      const server = await endpoint(() => ({ raw: { choices, usage, service_tier: servedAs } }));
      const awf = runtime({
        baseUrl: server.baseUrl,
        model: "cheap",
        models: { cheap: { model: "gpt-5.4", serviceTier } },
      });
      const result = await awf.run("agent", { goal: "Hello." });
      expect(server.requests[0].body.service_tier).toBe(serviceTier);
      return result.usage.usd!;
    };
    const standard = await run(undefined, "default");
    expect(await run("flex", "flex")).toBeCloseTo(standard / 2, 12);
    expect(await run("flex", "default")).toBe(standard);
  });
});
