import { setTimeout as sleep } from "node:timers/promises";
import { Annotation, StateGraph } from "@langchain/langgraph";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { mapReduce } from "../../src/index.js";
import { UNIT_OF } from "../../src/spec/caps.js";
import { asking } from "../support/asking.js";
import { endpoint, never } from "../support/endpoint.js";
import { soon } from "../support/mcp.js";
import { folder, gate, runtime, storeAt } from "../support/scratch.js";

const HELLO = { goal: "Hello" };
const prices = { tiny: { input: 1, output: 4 } };
const notes = (count) => ({ items: Array.from({ length: count }, (_, index) => `note ${index}`) });

async function setUp(respond: any = () => "ok", options = {}) {
  const server = await endpoint(respond);
  const settings = { baseUrl: server.baseUrl, model: "tiny", prices, home: folder(), ...options };
  const awf = runtime(settings);
  const billed = () => ({
    maxCalls: server.requests.length,
    maxTokens: server.billed.input + server.billed.output,
    maxUsd: (server.billed.input + 4 * server.billed.output) / 1e6,
  });
  const ask = (context = {}) => awf.run(asking(), HELLO, { account: "acme", ...context });
  return { ...server, awf, settings, billed, ask };
}

function at(time: string) {
  vi.setSystemTime(time);
  onTestFinished(() => void vi.useRealTimers());
}

describe("an account", () => {
  it.each([
    ["maxCalls", 60],
    ["maxTokens", 200_000],
    ["maxUsd", 0.5],
  ])("holds its %s over 20 runs in two runtimes, and they use most of it", async (cap, limit) => {
    const { awf, settings, billed } = await setUp(({ body }) =>
      sleep(2, { content: "a result", usage: [100, Math.min(2000, body.max_tokens)] }),
    );
    await awf.setAccount("acme", { [cap]: limit, per: "total" });
    const both = [awf, runtime(settings)];
    const results = await Promise.all(
      Array.from({ length: 20 }, (_, index) =>
        both[index % 2].run(mapReduce(), notes(30), { account: "acme" }),
      ),
    );
    for (const result of results) expect(result).toMatchObject({ status: "exhausted", code: "account" });
    expect(billed()[cap]).toBeLessThanOrEqual(limit);
    expect(billed()[cap]).toBeGreaterThanOrEqual(0.95 * limit);
    expect((await awf.showAccount("acme")).spent[UNIT_OF[cap]]).toBeCloseTo(billed()[cap], 9);
  });

  it("is named in the result, and in a plan that it has no room for", async () => {
    const { awf, ask } = await setUp();
    await awf.setAccount("acme", { maxCalls: 3, per: "day" });
    expect((await ask()).account).toBe("acme");
    expect((await awf.plan(mapReduce(), notes(5), { account: "acme" })).notes).toContain(
      'The account "acme" has 2 calls left, which is less than a typical run takes.',
    );
    await expect(awf.usage({ account: "acne" })).rejects.toThrow('Did you mean "acme"?');
  });

  it.each([{ account: "acme" }, { configurable: { account: "acme" } }])(
    "is refused where a graph would ignore it: %j",
    async (config) => {
      const graph = (await setUp()).awf.compile(asking());
      expect((await graph.invoke(HELLO, config as never)).status).toBe("done");
      const { awf } = await setUp();
      await awf.setAccount("acme", { maxCalls: 3, per: "day" });
      await expect(awf.compile(asking()).invoke(HELLO, config as never)).rejects.toThrow(
        "{ context: { account } }",
      );
    },
  );

  it("stops a run at its limit, and the run goes on unrepeated once the limit is raised", async () => {
    const { awf, requests } = await setUp();
    await awf.setAccount("acme", { maxCalls: 3, per: "month" });
    const first = await awf.run(mapReduce(), notes(5), { account: "acme" });
    expect(first).toMatchObject({
      status: "exhausted",
      code: "account",
      reason: expect.stringContaining('"acme"'),
      remedy: { action: "resume", raise: ["account"], account: "acme" },
    });
    await awf.setAccount("acme", { maxCalls: 10, per: "month" });
    expect((await awf.resume(first.run)).status).toBe("done");
    expect(requests).toHaveLength(6);
    expect(await awf.accounts()).toMatchObject([{ name: "acme", spent: { calls: 6 }, left: { calls: 4 } }]);
  });

  it.each([
    ["day", "2027-02-28T00:00:00Z", "2027-02-27T23:59:59Z"],
    ["month", "2027-03-01T00:00:00Z", "2027-02-28T23:59:59Z"],
  ])("with a limit for each %s starts again at %s", async (per, next, justBefore) => {
    const { awf, ask } = await setUp();
    at("2027-02-27T08:00:00Z");
    await awf.setAccount("acme", { maxCalls: 1, per });
    await ask();
    at(justBefore);
    const { run, code } = await ask();
    expect(code).toBe("account");
    expect((await awf.showAccount("acme")).resetsAt).toBe(Date.parse(next));
    at(next);
    expect((await awf.resume(run)).status).toBe("done");
  });

  it("gets nothing back when its runs are deleted, or when it is deleted and set again", async () => {
    const { awf, ask } = await setUp();
    await awf.setAccount("acme", { maxCalls: 1, per: "total" });
    await awf.deleteRun((await ask()).run);
    await awf.deleteAccount("acme");
    await awf.setAccount("acme", { maxCalls: 1, per: "total" });
    expect((await ask()).code).toBe("account");
  });

  it("must exist, have a limit, and have a price for a limit in dollars", async () => {
    const { awf, ask, requests } = await setUp();
    await awf.setAccount("acme", { maxUsd: 1, per: "day" });
    await expect(ask({ account: "acne" })).rejects.toMatchObject({
      code: "not_found",
      message: 'There is no account "acne". Did you mean "acme"?',
    });
    await expect(awf.addJob("j", "agent", HELLO, { every: "1h", account: "acne" })).rejects.toThrow(
      "no account",
    );
    await expect(awf.setAccount("free", { per: "day" })).rejects.toThrow("needs a limit");
    await expect(ask({ model: "unpriced" })).rejects.toThrow(/"acme".*no known price/);
    expect(requests).toEqual([]);
    expect(await awf.runs()).toEqual([]);
  });

  it("is named by a setting or a job, follows a fork and a parent graph, and groups the usage", async () => {
    const { awf, settings } = await setUp(undefined, { account: "house" });
    for (const name of ["house", "acme", "nightly"])
      await awf.setAccount(name, { maxCalls: 50, per: "total" });
    await awf.run("agent", HELLO);
    const { run } = await awf.run("agent", HELLO, { account: "acme", namespace: "acme-notes" });
    await awf.fork(run, (await awf.progress(run)).steps[0].step, { set: { goal: "Again" } });
    const parent = new StateGraph(Annotation.Root({ goal: Annotation() }))
      .addNode("child", awf.compile(asking()) as any)
      .addEdge("__start__", "child");
    await parent.compile().invoke(HELLO, { context: { account: "acme" } } as any);
    await awf.addJob("j", "agent", HELLO, { every: "1s", account: "nightly" });
    const worker = runtime({ ...settings, account: undefined });
    await worker.work();
    await soon(async () => expect((await awf.showAccount("nightly")).spent.calls).toBeGreaterThan(0));
    await worker.close();

    const callsBy = async (options) =>
      Object.fromEntries((await awf.usage(options)).map((row) => [row.name, row.calls]));
    expect(await callsBy({ by: "account" })).toMatchObject({ house: 1, acme: 3 });
    expect(await callsBy({ by: "namespace", account: "acme" })).toEqual({ "acme-notes": 2, default: 1 });
  });
});

describe("held reservations", () => {
  async function cancelledMap(context) {
    let isSlow = true;
    const server = await setUp(() => (isSlow ? never() : "ok"));
    await server.awf.setAccount("acme", { maxUsd: 0.05, per: "total" });
    const handle = await server.awf.start(mapReduce(), notes(3), context);
    await soon(() => expect(server.requests.length).toBeGreaterThan(0));
    await expect(server.awf.resume(handle.id, { releaseHeld: true })).rejects.toMatchObject({ code: "busy" });
    await handle.cancel();
    await handle.result();
    isSlow = false;
    return { ...server, run: handle.id };
  }

  it("are named in the remedy, and a resume can release them on the record", async () => {
    const { awf, run } = await cancelledMap({ caps: { maxUsd: 0.03 } });
    const [{ heldUsd, heldTokens }] = await awf.usage({ run, by: "run" });
    const caps = { maxUsd: heldUsd };
    expect((await awf.resume(run, { caps })).remedy).toMatchObject({
      raise: ["maxUsd"],
      held: { usd: heldUsd, tokens: heldTokens },
    });
    expect((await awf.resume(run, { caps, releaseHeld: true })).status).toBe("done");
    expect(await awf.usage({ run, by: "run" })).toMatchObject([
      { heldUsd: 0, releasedUsd: heldUsd, releasedTokens: heldTokens },
    ]);
  });

  it("are not refunded again by a frozen owner that wakes after their release", async () => {
    const { open, opened } = gate();
    const { awf, ask, requests, settings } = await setUp(() => opened.then(() => "ok"));
    await awf.setAccount("acme", { maxTokens: 100_000, per: "total" });
    const result = ask();
    await soon(() => expect(requests).toHaveLength(1));
    const [{ run }] = await awf.runs();
    // This is how the owner's lease looks to others once it has been silent for too long.
    await storeAt(settings.home).db.write([["UPDATE runs SET lease_until = 0 WHERE id = ?", run]]);
    await expect(runtime(settings).resume(run, { releaseHeld: true, account: "typo" })).rejects.toThrow(
      "typo",
    );
    open();
    await result;
    expect((await awf.showAccount("acme")).spent.tokens).toBe(0);
  });

  it("stay on the account after the run is done, until they are released once", async () => {
    const { awf, run, billed } = await cancelledMap({ account: "acme" });
    await awf.setAccount("acme", { maxUsd: 1, per: "total" });
    await awf.resume(run);
    const spent = async () => (await awf.showAccount("acme")).spent;
    expect((await spent()).usd).toBeGreaterThan(billed().maxUsd + 0.016);
    expect((await awf.showAccount("acme")).held.usd).toBeCloseTo((await spent()).usd - billed().maxUsd, 9);
    await awf.resume(run, { releaseHeld: true });
    await awf.resume(run, { releaseHeld: true });
    expect((await spent()).usd).toBeCloseTo(billed().maxUsd, 9);
    expect((await spent()).tokens).toBe(billed().maxTokens);
  });
});
