import { describe, expect, it } from "vitest";
import { FORMS } from "../../support/batch-server.js";
import { lookTool, mapOf, numbered, sleeping, withProvider } from "../../support/batches.js";
import { soon } from "../../support/mcp.js";
import { gate } from "../../support/scratch.js";

const TEN = { list: numbered(10) };
const SLOW = { endsAtOnce: false };

describe.each(FORMS)("a run that waits for %s's batch", (form) => {
  it("says what it waits for, needs no process, and is collected by a wait, even after its timeout has passed", async () => {
    const { server, awf, another } = await withProvider(form, SLOW);
    const { id } = await sleeping(awf, mapOf(), TEN, { caps: { timeout: 2 } });
    await awf.close();

    const later = another();
    expect(await later.show(id)).toMatchObject({
      status: "running",
      code: "batch",
      reason: expect.stringContaining("batch round 1 of about 1: 0 of 10 requests finished"),
      remedy: { action: "wait", run: id },
      batch: { round: 1, requests: 10, finished: 0, unsent: 0, ids: [server.batches[0].id] },
    });
    expect((await later.wait(id, { seconds: 2 })).code).toBe("batch");
    server.end();
    expect(await later.wait(id)).toMatchObject({ status: "done", usage: { calls: 10 } });
  });

  it("is collected once by two callers, and with the model that it was sent to", async () => {
    const { server, awf, another } = await withProvider(form, SLOW);
    const { id } = await sleeping(awf, mapOf(), TEN);
    await awf.close();
    server.end();
    const elsewhere = await another({ baseUrl: `${server.origin}/other/v1` }).wait(id);
    expect(elsewhere).toMatchObject({
      code: "missing",
      reason: expect.stringContaining("Its batch is for the model"),
    });
    const results = await Promise.all([another().wait(id), another({ model: "other-1" }).resume(id)]);
    expect(results.map(({ status }) => status)).toEqual(["done", "done"]);
    expect(server.sizes()).toEqual([10]);
  });

  it("holds no worker's slot, and a worker collects it", async () => {
    const { server, awf } = await withProvider(form, SLOW);
    const at = new Date(Date.now() + 2000).toISOString();
    await awf.addJob("first", mapOf(), TEN, { at, batch: true });
    await awf.addJob("second", mapOf(), { list: ["more"] }, { at, batch: true });
    await awf.work({ concurrency: 1 });
    await soon(() => expect(server.open()).toHaveLength(2));
    server.end();
    await soon(async () => expect((await awf.runs()).map(({ status }) => status)).toEqual(["done", "done"]));
  });

  it("stops its batch when it is cancelled, and keeps what that has finished", async () => {
    const { server, awf, another } = await withProvider(form, SLOW);
    const handle = await sleeping(awf, mapOf(), TEN, { caps: { maxCalls: 10 } });
    const [cancelled, again] = await Promise.all([another().cancel(handle.id), another().cancel(handle.id)]);
    expect(again.reason).toBe("It was cancelled.");
    expect(cancelled).toMatchObject({
      status: "cancelled",
      reason: "It was cancelled.",
      usage: { calls: 5 },
    });
    expect(cancelled.output).toHaveLength(5);
    expect((await handle.result()).status).toBe("cancelled");
    expect([server.held(), (await awf.usage({ by: "run" }))[0].heldUsd]).toEqual([[], 0]);

    expect((await awf.resume(handle.id, { batch: false })).status).toBe("done");
    expect([server.billed.direct.length, server.repeats()]).toEqual([5, 0]);
  });

  it("is cancelled by its signal", async () => {
    const { server, awf } = await withProvider(form, SLOW);
    const controller = new AbortController();
    const running = awf.run(mapOf(), TEN, { batch: true, signal: controller.signal });
    await soon(() => expect(server.routes).toContain("status"));
    controller.abort();
    expect(await running).toMatchObject({ status: "cancelled", usage: { calls: 5 } });
    expect(server.open()).toEqual([]);
  });

  it("says so if its batch cannot be stopped, and keeps that batch's reservations", async () => {
    const { server, awf } = await withProvider(form, {
      ...SLOW,
      on: (route) => (route === "cancel" ? 500 : undefined),
    });
    const { id } = await sleeping(awf, mapOf(), TEN);
    expect((await awf.cancel(id)).reason).toMatch(/could not be stopped/);
    expect((await awf.show(id)).openBatches).toEqual([server.batches[0].id]);
    await expect(awf.deleteRun(id)).rejects.toMatchObject({ code: "busy" });
    expect(await awf.prune({ olderThanDays: 0 })).toEqual({ deleted: [] });
    server.end();
    expect((await awf.resume(id, { releaseHeld: true })).status).toBe("done");
    expect([server.sizes(), (await awf.usage({ by: "run" }))[0].releasedUsd]).toEqual([[10], 0]);
  });

  it("stops if someone cancels its batch at the provider", async () => {
    const { server, awf } = await withProvider(form, SLOW);
    const handle = await sleeping(awf, mapOf(), TEN);
    server.end("cancelled", 0.3);
    const reason = expect.stringContaining("cancelled at the provider");
    expect(await handle.result()).toMatchObject({ status: "cancelled", reason, usage: { calls: 3 } });
    expect(server.sizes()).toEqual([10]);
  });

  it("outlasts a provider that cannot be asked", async () => {
    const { server, awf } = await withProvider(form, SLOW);
    const handle = await sleeping(awf, mapOf(), TEN);
    server.options.on = () => 503;
    await soon(async () => expect((await awf.show(handle.id)).batch?.reason).toMatch(/503/));
    server.options.on = undefined;
    server.end();
    expect((await handle.result()).status).toBe("done");
  });

  it.each([
    [{ retry: true }, "done", [10, 10]],
    [{ done: true }, "partial", [10]],
  ])("asks a person if its batch is gone, who may answer %j", async (answer, status, sizes) => {
    const { server, awf } = await withProvider(form, SLOW);
    const handle = await sleeping(awf, mapOf(), TEN);
    server.forget(server.batches[0].id);
    const asking = await handle.result();
    expect(asking).toMatchObject({
      status: "waiting",
      code: "unknown_outcome",
      remedy: { action: "resolve" },
    });
    expect(asking.reason).toMatch(/The batch batch_\d+ of 10 requests .* may have been billed/);
    await expect(awf.deleteRun(handle.id)).rejects.toMatchObject({ code: "busy" });
    expect((await awf.resume(handle.id)).status).toBe("waiting");

    server.options.endsAtOnce = true;
    expect((await awf.resolve(asking.waiting[0].id, answer)).status).toBe(status);
    expect(server.sizes()).toEqual(sizes);
    expect((await awf.usage({ by: "run" }))[0].heldUsd).toBeGreaterThan(0);
  });

  it("asks a person if a submit got no answer and batches cannot be listed, who can name the batch", async () => {
    let isBroken = false;
    const on = (route, when) => {
      if (route === "create" && when === "after") return ((isBroken = true), 504);
      return route === "list" && isBroken ? 403 : undefined;
    };
    const { server, awf } = await withProvider(form, { on });
    const { waiting } = await awf.run(mapOf(), TEN, { batch: true });
    const name = async ({ id }, batch) => awf.resolve(id, { done: true, result: batch });
    const afterTypo = await name(waiting[0], "batch_0");
    const afterForeign = await name(afterTypo.waiting[0], server.addForeign(form, 3).id);
    expect(afterForeign.reason).toContain("was not found to be that batch");
    const result = await name(afterForeign.waiting[0], server.batches[0].id);
    expect([result.status, server.sizes()]).toEqual(["done", [10, 3]]);
  });

  it("asks a person if a batch whose submit got no answer is looked for with another key", async () => {
    const on = (route, when) =>
      route === "create" && when === "after"
        ? 504
        : route === "list" && server.batches.length > 0
          ? 503
          : undefined;
    const { server, awf, another } = await withProvider(form, { on });
    const { id } = await awf.start(mapOf(), TEN, { batch: true });
    await soon(async () => expect((await awf.show(id)).code).toBe("batch"));
    await awf.close();
    server.options.on = undefined;
    server.forget(server.batches[0].id);
    const asking = await another({ apiKey: "sk-of-another-project" }).wait(id);
    expect([asking.code, asking.reason]).toEqual([
      "unknown_outcome",
      expect.stringContaining("submitted with another"),
    ]);
  });

  it("is not paid for again by a run that would reuse it, and a plain repeat is warned", async () => {
    const { awf } = await withProvider(form, SLOW);
    const { id } = await sleeping(awf, mapOf(), TEN);
    await expect(awf.run(mapOf(), TEN, { reuse: "last" })).rejects.toMatchObject({
      code: "busy",
      remedy: { action: "wait", run: id },
    });
    const warnings: string[] = [];
    await awf.run(mapOf(), TEN, {
      onEvent: (event) => event.type === "warning" && warnings.push(event.message),
    });
    expect(warnings).toContainEqual(
      expect.stringContaining(`${id} has the same input, and waits for a batch`),
    );
  });

  it("sends the other items' requests while one waits for approval", async () => {
    const respond = ({ prompt, results }) =>
      results.length > 0 ? "Done." : { call: prompt === "item 0" ? "pay" : "look", args: { what: prompt } };
    const { server, awf } = await withProvider(form, { respond });
    const workflow = mapOf({ tools: [lookTool(), { ...lookTool(), name: "pay" }] });
    const asking = await awf.run(workflow, TEN, { batch: true, permissions: { ask: ["pay"] } });
    expect([asking.code, server.sizes()]).toEqual(["approval", [10, 9]]);
    expect((await awf.approve(asking.waiting[0].id)).status).toBe("done");
    expect(server.sizes()).toEqual([10, 9, 1]);
  });
});

describe("a run in batches", () => {
  it("does not count against the limit on requests in a minute", async () => {
    const { awf } = await withProvider("openai", SLOW, { requestsPerMinute: 2, whenLimited: "refuse" });
    await sleeping(awf, mapOf(), TEN);
    expect((await awf.run("agent", { goal: "Hello." })).status).toBe("done");
  });

  it("asks a person where Anthropic's submit has timed out, since it may yet succeed", async () => {
    const { open, opened } = gate();
    const { server, awf } = await withProvider(
      "anthropic",
      { on: (route, when) => route === "create" && when === "before" && opened },
      { requestTimeout: 0.5 },
    );
    const asking = await awf.run(mapOf(), TEN, { batch: true });
    expect(asking.reason).toContain("timed out");
    open();
    await soon(() => expect(server.batches).toHaveLength(1));
    expect([(await awf.resume(asking.run)).status, server.sizes()]).toEqual(["done", [10]]);
  });

  it("keeps the results around a damaged line, and asks a person about the rest", async () => {
    const { server, awf } = await withProvider("anthropic", SLOW);
    const handle = await sleeping(awf, mapOf(), TEN);
    server.end();
    Object.assign(server.batches[0].results[4], { toJSON: () => "damaged" });
    expect(await handle.result()).toMatchObject({ code: "unknown_outcome", usage: { calls: 9 } });
  });

  it("gives a graph's stream one result, and no interrupt", async () => {
    const { awf } = await withProvider("openai");
    const chunks: any[] = [];
    for await (const chunk of await awf.compile(mapOf()).stream(TEN, { context: { batch: true } }))
      chunks.push(chunk);
    expect(chunks.flatMap(Object.keys)).toEqual(["map", "$result"]);
    expect(chunks.at(-1).$result.status).toBe("done");
  });
});
