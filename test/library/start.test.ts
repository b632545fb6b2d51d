import { describe, expect, it } from "vitest";
import { agent, mapReduce } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling, logging } from "../support/acting.js";
import { gate, runtime } from "../support/scratch.js";

const assistant = agent({ system: "Answer.", tools: [] });
const goal = { goal: "Hello." };

/** A runtime whose model answers only once `open` is called. */
function held() {
  const { open, opened } = gate();
  const model = scriptedModel(() => opened.then(() => "Hi."));
  return { open, model, awf: runtime({ model }) };
}

async function typesOf(events) {
  const types: string[] = [];
  for await (const { type } of events) types.push(type);
  return types;
}

describe("awf.start", () => {
  it("returns once the run is stored, and every reader gets every event", async () => {
    const { awf, open } = held();
    const run = await awf.start(assistant, goal);
    expect(await awf.show(run.id)).toMatchObject({ status: "running", remedy: { action: "wait" } });

    const early = typesOf(run.events());
    for await (const event of run.events()) if (event.type === "node") break;
    open();
    expect(await run.result()).toMatchObject({ run: run.id, status: "done", output: "Hi." });
    expect(await early).toEqual(["start", "node", "model", "route"]);
    expect(await typesOf(run.events())).toEqual(await early);
  });

  it("rejects a bad request, and stores no run", async () => {
    const awf = runtime();
    await expect(awf.start("nothing", goal)).rejects.toMatchObject({ code: "not_found" });
    await expect(awf.start(assistant, {})).rejects.toMatchObject({ code: "bad_input" });
    await expect(awf.start(assistant, goal, { maxCalls: 1 })).rejects.toThrow("is a cap");
    await expect(awf.start(assistant, goal, { signal: new AbortController() })).rejects.toThrow(
      "AbortSignal",
    );
    expect(await awf.runs()).toEqual([]);
  });

  it("joins the run of a repeated start, and a cancel ends both", async () => {
    const { awf, model } = held();
    const first = await awf.start(assistant, goal, { thread: "t" });
    const second = await awf.start(assistant, goal, { thread: "t" });
    expect(second.id).toBe(first.id);
    await expect.poll(() => model.requests).toHaveLength(1);

    expect(await second.cancel()).toMatchObject({ status: "cancelled", remedy: { action: "resume" } });
    expect((await first.result()).status).toBe("cancelled");
    expect((await second.result()).status).toBe("cancelled");
  });

  it("cancels a run that it has joined when its signal fires, and lets an idle reader leave at once", async () => {
    const { awf } = held();
    const first = await awf.start(assistant, goal, { thread: "t" });
    const stop = new AbortController();
    const second = await awf.start(assistant, goal, { thread: "t", signal: stop.signal });

    const reader = first.events()[Symbol.asyncIterator]();
    while ((await reader.next()).value.type !== "node");
    const pending = reader.next();
    await reader.return();
    expect((await pending).done).toBe(true);

    stop.abort();
    expect((await second.result()).status).toBe("cancelled");
  });

  it("stops the run when an async listener fails", async () => {
    const onEvent: any = () => Promise.reject(new Error("boom"));
    const run = await held().awf.start(assistant, goal, { onEvent });
    expect(await run.result()).toMatchObject({ status: "failed", reason: "boom." });
  });

  it("ends its events where the run waits for a person, or the runtime closes", async () => {
    const [refund] = logging("refund", { approval: "required" });
    const waiting = await runtime({ model: calling([["refund", { what: 1 }]]) }).start(acting([refund]), {});
    expect(await typesOf(waiting.events())).toContain("model");
    expect((await waiting.result()).status).toBe("waiting");

    const { awf } = held();
    const run = await awf.start(assistant, goal);
    await awf.close();
    expect(await typesOf(run.events())).toContain("start");
    expect(await run.result()).toMatchObject({ status: "interrupted", code: "closed" });
  });

  it("keeps only the last 1,000 events for a reader that comes late", async () => {
    const items = Array.from({ length: 600 }, (_, index) => `item ${index}`);
    const run = await runtime({ model: scriptedModel(() => "Fine.") }).start(mapReduce(), { items });
    await run.result();
    expect(await typesOf(run.events())).toHaveLength(1000);
  });
});
