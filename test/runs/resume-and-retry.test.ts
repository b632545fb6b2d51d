import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { messageWithCommand } from "../../src/api/remedy-commands.js";
import { defineWorkflow, mapReduce } from "../../src/index.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const prices = { tiny: { input: 1, output: 4 } };
const notes = (count) => Array.from({ length: count }, (_, index) => `note ${index} ${"word ".repeat(60)}`);
const isReduce = ({ prompt }) => prompt.startsWith("Goal");

async function setUp(respond) {
  const server = await endpoint(respond);
  return { ...server, awf: runtime({ baseUrl: server.baseUrl, model: "tiny", prices }) };
}

const mapping = (more = {}) =>
  defineWorkflow({
    name: "each",
    input: { list: z.array(z.unknown()) },
    state: { results: z.array(z.any()) },
    output: "results",
    start: "a",
    nodes: {
      a: {
        map: "list",
        each: { agent: { system: "" }, prompt: "{{item}}" },
        writes: "results",
        next: "done",
        ...more,
      },
    },
  });

describe("under a higher cap", () => {
  it("most of a cap that is only a little higher is used", async () => {
    const { awf, billed } = await setUp(() => "result ".repeat(40));
    const { run, reason } = await awf.run(
      mapReduce(),
      { items: notes(700) },
      { caps: { maxTokens: 80_000 } },
    );
    expect(reason).toMatch(/had kept \S+ for the steps that follow/);
    await awf.resume(run, { caps: { maxTokens: 130_000 } });
    expect(billed.input + billed.output).toBeGreaterThan(0.7 * 130_000);
  });

  it("items with the same prompt each get a reply of their own", async () => {
    const { awf, requests } = await setUp(() => `idea ${requests.length}`);
    const options = { concurrency: 1, caps: { maxCalls: 4 } };
    const { run } = await awf.run(mapping({ reserve: 0 }), { list: Array(8).fill("An idea") }, options);
    const { output } = await awf.resume(run, { caps: { maxCalls: 20 } });
    expect(new Set(output.map(({ value }) => value)).size).toBe(8);
    expect(requests).toHaveLength(8);
  });

  it("a dollar cap is refused once requests were made with no price", async () => {
    const { baseUrl } = await endpoint(() => "ok");
    const options = { baseUrl, model: "tiny", home: folder() };
    const { run } = await runtime(options).run(mapReduce(), { items: notes(5) }, { caps: { maxCalls: 3 } });
    await expect(runtime({ ...options, prices }).resume(run, { caps: { maxUsd: 1 } })).rejects.toThrow(
      /had no price/,
    );
  });
});

describe("a retry", () => {
  it("keeps the earlier answer until it can pay for a new one", async () => {
    const { awf, requests } = await setUp((request) =>
      requests.length === 1 ? { status: 400 } : isReduce(request) ? "joined" : "ok",
    );
    const { run } = await awf.run(
      mapReduce(),
      { items: notes(3) },
      { concurrency: 1, caps: { maxCalls: 4 } },
    );
    await awf.resume(run, { retryFailed: true, caps: { maxCalls: 5 } });
    const { status, output } = await awf.resume(run, { retryFailed: true, caps: { maxCalls: 0 } });
    expect(status).toBe("exhausted");
    expect(output).toBe("joined");
  });

  it("does not take a bad reply from the reused run again", async () => {
    const stop = new AbortController();
    const { awf, requests } = await setUp(() => (requests.length === 1 ? "" : "ok"));
    const onEvent = ({ type }) => type === "model" && stop.abort();
    const source = await awf.run(
      mapping(),
      { list: ["a", "b"] },
      { concurrency: 1, onEvent, signal: stop.signal },
    );
    const { run } = await awf.run(mapping(), { list: ["a", "b"] }, { reuse: source.run });
    expect((await awf.resume(run, { retryFailed: true })).status).toBe("done");
  });
});

it("an outage stops a map early, and a plain resume mends it", async () => {
  let isDown = true;
  const { awf, requests } = await setUp(() => (isDown ? { status: 502 } : "ok"));
  const first = await awf.run(mapReduce(), { items: notes(200) });
  expect(first).toMatchObject({ status: "failed", code: "unavailable" });
  expect(requests.length).toBeGreaterThan(0);
  expect(requests.length).toBeLessThan(20);
  expect((await awf.usage({ run: first.run }))[0].heldTokens).toBeGreaterThan(4096 * requests.length);
  isDown = false;
  expect((await awf.resume(first.run)).status).toBe("done");
  expect((await awf.usage({ run: first.run }))[0]).toMatchObject({ name: "mapper", calls: 200 });
});

it("replies with no token count are charged their whole output limit", async () => {
  const { awf, requests } = await setUp(() => ({ content: "ok", usage: null }));
  const result = await awf.run(mapping(), { list: notes(50) }, { caps: { maxTokens: 50_000 } });
  expect(result).toMatchObject({ status: "exhausted", code: "cap" });
  const allowedOutput = requests.reduce((sum, { body }) => sum + body.max_tokens, 0);
  expect(allowedOutput).toBeGreaterThan(0.7 * 50_000);
  expect(allowedOutput).toBeLessThanOrEqual(50_000);
});

it("a new run with the input of an unfinished one says so", async () => {
  const awf = runtime();
  const { run } = await awf.run("supervisor", { goal: "x" }, { caps: { maxCalls: 0 } });
  const events: unknown[] = [];
  await awf.run("supervisor", { goal: "x" }, { onEvent: (event) => events.push(event) });
  const warnings = events.filter(({ type }) => type === "warning").map(messageWithCommand);
  expect(warnings).toContainEqual(expect.stringContaining(`awf resume ${run}`));
});

it("items with one name get a result file each", async () => {
  const out = folder();
  await runtime().run(
    mapping({ save: true }),
    { list: [{ name: "a" }, { name: "A" }, { name: "b" }] },
    { out },
  );
  expect(readdirSync(out).sort()).toEqual(["A (item 2).result.md", "a (item 1).result.md", "b.result.md"]);
});
