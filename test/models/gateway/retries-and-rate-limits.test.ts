import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { mapReduce, parallel } from "../../../src/index.js";
import { asking, inOrder } from "../../support/asking.js";
import { endpoint } from "../../support/endpoint.js";
import { folder, gate, runtime } from "../../support/scratch.js";

const goal = "hello";
const list = (count) => Array.from({ length: count }, (_, index) => `note ${index}`);

async function setUp(respond, options = {}) {
  const server = await endpoint(respond);
  const settings = {
    baseUrl: server.baseUrl,
    model: "tiny",
    retries: undefined,
    retryDelay: 0.001,
    home: folder(),
    ...options,
  };
  const awf = runtime(settings);
  return { ...server, awf, settings, ask: (context = {}) => awf.run(asking(), { goal }, context) };
}

function skipAhead(seconds) {
  vi.setSystemTime(Date.now() + seconds * 1000);
  onTestFinished(() => void vi.useRealTimers());
}

describe("retries", () => {
  it.each([
    [{ status: 429 }, 4],
    [{ status: 500 }, 4],
    [{ content: "Broken off", breakOff: true }, 4],
    [{ status: 400 }, 1],
  ])("%j is sent %d times", async (answer, attempts) => {
    const { ask, requests } = await setUp(() => answer);
    expect((await ask()).usage.attempts).toEqual(attempts);
    expect(requests).toHaveLength(attempts);
  });

  it("try a server that is not up, and count against the cap", async () => {
    const { ask, close } = await setUp(() => "ok");
    await close();
    expect(await ask()).toMatchObject({ code: "endpoint", usage: { attempts: 4 } });
    expect(await ask({ caps: { maxCalls: 2 } })).toMatchObject({ code: "cap", usage: { attempts: 2 } });
  });

  it.each([
    [{ status: 401, content: "Incorrect API key" }, "Incorrect API key"],
    [
      { status: 429, raw: { error: { type: "insufficient_quota", code: null, message: "You are out" } } },
      "You are out",
    ],
  ])("%j stops a map at once, in the provider's words, and it can be resumed", async (answer, words) => {
    let isMended = false;
    const { awf, requests } = await setUp(() => (isMended ? "ok" : answer));
    const first = await awf.run(mapReduce(), { items: list(50) });
    expect(first).toMatchObject({
      code: "endpoint",
      resumable: true,
      reason: expect.stringContaining(words),
    });
    expect(requests.length).toBeLessThanOrEqual(10);
    isMended = true;
    expect((await awf.resume(first.run)).status).toBe("done");
  });

  it.each([
    [{ "retry-after": "90" }, 0.001],
    [{}, 60],
  ])("after a 429 with %j, every run backs off together", async (headers, retryDelay) => {
    const { ask, awf, requests } = await setUp(inOrder({ status: 429, headers }, "ok"), { retryDelay });
    const delays: string[] = [];
    const first = ask({
      caps: { timeout: 1 },
      onEvent: (event) => event.type === "delay" && delays.push(event.message),
    });
    await vi.waitUntil(() => delays.length > 0);
    const others = await Promise.all([first, ask({ caps: { timeout: 0.3 } })]);
    expect(others.map(({ code }) => code)).toEqual(["timeout", "timeout"]);
    expect(requests).toHaveLength(1);
    expect((await awf.limits()).endpoints[0].pausedSeconds).toBeGreaterThan(20);
    skipAhead(91);
    expect((await ask()).output).toBe("ok");
  });

  it("do not wait past the deadline", async () => {
    const { ask, requests } = await setUp(() => ({ status: 429, headers: { "retry-after": "90" } }), {
      requestTimeout: 60,
    });
    for (const { reason } of [await ask(), await ask()])
      expect(reason).toMatch(/wait of \d+ s would pass the request's deadline/);
    expect(requests).toHaveLength(1);
  });

  it("500 items on an endpoint that fails 30% of requests end with each failure named, at the endpoint's count", async () => {
    const faults = fc.sample(fc.noBias(fc.nat(9)), { seed: 1, numRuns: 3000 });
    let answered = 0;
    const { awf, requests, billed } = await setUp(() => {
      const status = [429, 500, 503][faults.pop()];
      return status ? { status } : `result ${++answered}`;
    });
    const { status, usage, failures, run } = await awf.run(mapReduce(), { items: list(500) });
    expect(usage).toMatchObject({
      calls: answered,
      attempts: requests.length,
      inputTokens: billed.input,
      outputTokens: billed.output,
    });
    const [mapper] = await awf.usage({ run });
    expect(mapper.calls + failures.filter(({ node, item }) => node === "map" && item).length).toBe(500);
    expect(status).toEqual(failures.length > 0 ? "partial" : "done");
    expect(failures.length).toBeLessThan(15);
  });
});

describe("fallbacks", () => {
  it("answer in order, and the result says so", async () => {
    const second = await endpoint(() => ({ status: 401 }));
    const models = { second: { baseUrl: second.baseUrl, model: "b" } };
    const { ask, requests } = await setUp(() => ({ status: 503 }), {
      models,
      fallbacks: ["second", "offline"],
      apiKey: "first-key",
    });
    expect(await ask()).toMatchObject({
      status: "done",
      provider: "offline",
      warnings: ["The model tiny failed, so offline answered in its place."],
    });
    expect(requests).toHaveLength(4);
    expect(second.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer none"]);
  });

  it("are not tried for a request that is itself at fault", async () => {
    expect((await (await setUp(() => ({ status: 400 }), { fallbacks: ["offline"] })).ask()).code).toBe(
      "rejected",
    );
  });

  it("spare an endpoint whose breaker is open, until one probe succeeds", async () => {
    let isDown = true;
    const { ask, awf, requests } = await setUp(() => (isDown ? { status: 503 } : sleep(50, "ok")), {
      fallbacks: ["offline"],
    });
    const providers = async () =>
      (await Promise.all([ask(), ask(), ask()])).map(({ provider }) => provider).sort();
    for (let run = 0; run < 4; run++) await ask();
    expect(requests).toHaveLength(5);
    expect((await awf.limits()).endpoints[0].breaker).toBe("open");
    skipAhead(31);
    await providers();
    expect(requests).toHaveLength(6);
    isDown = false;
    skipAhead(31);
    expect(await providers()).toEqual(["offline", "offline", "openai"]);
    expect(await providers()).toEqual(["openai", "openai", "openai"]);
  });

  it("count in the plan and in what a cap needs", async () => {
    const prices = { tiny: { input: 1, output: 1 }, dear: { input: 100, output: 100 } };
    const usd = async (fallbacks) =>
      (await (await setUp(() => "ok", { prices, fallbacks })).awf.plan(asking(), { goal })).usd;
    expect((await usd(["dear"])) / (await usd([]))).toBeCloseTo(100, 0);
    await expect(
      (await setUp(() => "ok", { prices, fallbacks: ["unpriced"] })).ask({ caps: { maxUsd: 1 } }),
    ).rejects.toThrow(/"unpriced" has no known price/);
  });
});

describe("pace", () => {
  it.each([
    [{}, {}, 10],
    [{ maxInFlight: 2 }, {}, 2],
    [{}, { concurrency: 15 }, 15],
  ])("with %j and %j, all runs share a queue of %d", async (options, context, most) => {
    let [active, peak] = [0, 0];
    const { awf } = await setUp(async () => {
      peak = Math.max(peak, ++active);
      await vi.waitUntil(() => peak >= most, { interval: 5, timeout: 20_000 });
      await sleep(5);
      return `${active--}`;
    }, options);
    await Promise.all([1, 2, 3].map(() => awf.run(parallel(), { tasks: list(20) }, context)));
    expect(peak).toBe(most);
  });

  it("a limit on requests holds across runtimes, and a run waits for room", async () => {
    const { awf, settings, requests } = await setUp(() => "ok", { requestsPerMinute: 5 });
    let waits = 0;
    const onEvent = ({ type }) => (waits += Number(type === "delay"));
    const runs = [awf, runtime(settings)].map((each) =>
      each.run(parallel(), { tasks: list(4) }, { onEvent }),
    );
    await vi.waitUntil(() => waits >= 3 && requests.length >= 5, { timeout: 20_000 });
    expect(requests).toHaveLength(5);
    expect((await awf.limits()).rates[0]).toEqual({ name: "requestsPerMinute", used: 5, limit: 5 });
    skipAhead(61);
    expect((await Promise.all(runs)).map(({ usage }) => usage.attempts)).toEqual([4, 4]);
  });

  it.each([[{ threadRequestsPerMinute: 1 }], [{ threadTokensPerMinute: 100 }]])(
    "%j can refuse, and leaves other threads alone",
    async (limit) => {
      const { ask, awf } = await setUp(() => "ok", { ...limit, whenLimited: "refuse" });
      const [first, second, other] = [
        await ask({ thread: "a" }),
        await ask({ thread: "a" }),
        await ask({ thread: "b" }),
      ];
      expect(first.status).toBe("done");
      expect(other.status).toBe("done");
      expect(second).toMatchObject({
        status: "exhausted",
        code: "rate_limit",
        reason: expect.stringContaining(Object.keys(limit)[0]),
      });
      skipAhead(61);
      expect((await awf.resume(second.run)).status).toBe("done");
    },
  );
});

it("a run that waits for room under its cap leaves the queue to others", async () => {
  const { open, opened } = gate();
  const { baseUrl, requests } = await endpoint(({ prompt }) =>
    prompt === goal ? "ok" : opened.then(() => "ok"),
  );
  const awf = runtime({ baseUrl, maxInFlight: 2 });
  const capped = awf.run(
    mapReduce(),
    { goal: "Sum up", items: ["a", "b", "c"] },
    { caps: { maxTokens: 9000 } },
  );
  await vi.waitFor(() => expect(requests).toHaveLength(1), 10_000);
  expect((await awf.run(asking(), { goal })).output).toBe("ok");
  open();
  expect((await capped).status).toBe("done");
});
