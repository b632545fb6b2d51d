import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { reasonWithCommand } from "../../src/api/remedy-commands.js";
import { mapReduce } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { batchResultsTool } from "../../src/tools/lists/batches.js";
import { endpoint, never } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const prompts = { mapPrompt: "map {item}", reducePrompt: "reduce {{results}}" };
const numbers = (count) => Array.from({ length: count }, (_, index) => `n${index + 1}`);
const isReduce = ({ prompt }) => prompt.startsWith("reduce");

/** Maps an item to a marked copy, and reduces to the marks that it was given. */
const marking =
  (padding = 0) =>
  (request) =>
    isReduce(request)
      ? request.prompt.match(/<\w+>/g).join("")
      : `<${request.prompt.slice(4)}>${".".repeat(padding)}`;
const marks = (items) => items.map((item) => `<${item}>`).join("");

async function setUp(respond, options = {}) {
  const server = await endpoint(respond);
  const awf = runtime({ baseUrl: server.baseUrl, model: "tiny", ...options });
  const run = (items, context = {}) => awf.run(mapReduce(prompts), { items }, context);
  return { ...server, awf, run };
}

describe("the map", () => {
  it("runs all six items at a concurrency of one", async () => {
    const { run } = await setUp(marking());
    expect(await run(numbers(6), { concurrency: 1 })).toMatchObject({
      status: "done",
      output: marks(numbers(6)),
      usage: { calls: 7 },
    });
  });

  it.each([
    [undefined, 10],
    [50, 50],
  ])(
    "with a concurrency of %s has %d calls in flight, in order and with no warning",
    async (concurrency, expected) => {
      const warn = vi.fn();
      process.on("warning", warn);
      onTestFinished(() => void process.off("warning", warn));
      let [active, peak] = [0, 0];
      const { run } = await setUp(async (request) => {
        peak = Math.max(peak, ++active);
        await vi.waitUntil(() => peak >= expected, { interval: 5, timeout: 20_000 });
        active--;
        return marking()(request);
      });
      expect((await run(numbers(70), { concurrency })).output).toBe(marks(numbers(70)));
      expect(peak).toBe(expected);
      expect(warn).not.toHaveBeenCalled();
    },
  );

  it("names a failed item, and a retry pays for that one and the reduce above it", async () => {
    let isBroken = true;
    const { run, awf, requests } = await setUp((request) =>
      isBroken && request.prompt === "map n3" ? { status: 400, content: "No" } : marking()(request),
    );
    const first = await run(numbers(10));
    expect(first).toMatchObject({
      status: "partial",
      resumable: true,
      output: marks(numbers(10).toSpliced(2, 1)),
      failures: [{ item: "item 3", code: "rejected" }],
    });
    expect(reasonWithCommand(first)).toContain(`awf resume ${first.run} --retry-failed`);
    isBroken = false;
    expect(await awf.resume(first.run)).toEqual(first);

    requests.length = 0;
    expect(await awf.resume(first.run, { retryFailed: true })).toMatchObject({
      run: first.run,
      status: "done",
      output: marks(numbers(10)),
      failures: [],
    });
    expect(requests.map(({ prompt }) => prompt.slice(0, 6))).toEqual(["map n3", "reduce"]);
  });

  it("fails where every item does", async () => {
    const { run } = await setUp(() => ({ status: 500 }));
    expect(await run(numbers(2))).toMatchObject({
      status: "failed",
      failures: [{ item: "item 1" }, { item: "item 2" }],
      usage: { attempts: 2 },
    });
  });

  it("does not try every item with a key that is refused", async () => {
    const { run, requests } = await setUp(() => ({ status: 401 }));
    expect(await run(numbers(100), { concurrency: 4 })).toMatchObject({
      status: "failed",
      code: "endpoint",
      resumable: true,
    });
    expect(requests.length).toBeGreaterThan(0);
    expect(requests.length).toBeLessThanOrEqual(8);
  });

  it("goes on past a cut-off reply, and asks for it again under a higher limit", async () => {
    const home = folder();
    const respond = (request) =>
      request.prompt === "map n2" && request.body.max_tokens < 200
        ? { content: "<cut", finish: "length" }
        : marking()(request);
    const first = await (await setUp(respond, { home, maxOutputTokens: 100 })).run(numbers(3));
    expect(first).toMatchObject({ status: "exhausted", code: "cut_off", output: "<n1><n3>" });
    const { awf, requests } = await setUp(respond, { home, maxOutputTokens: 200 });
    expect(await awf.resume(first.run)).toMatchObject({ status: "done", output: marks(numbers(3)) });
    expect(requests).toHaveLength(2);
  });
});

describe("prompts", () => {
  it("are built from the goal by default, and work offline", async () => {
    const cwd = folder({
      "notes/a.md": "Tea is grown on hills. Cats nap.",
      "notes/b.md": "Tea is picked by hand.",
    });
    const { status, output } = await runtime({ cwd }).run("map-reduce", {
      goal: "Tell me about tea",
      items: "notes",
    });
    expect(status).toBe("done");
    expect(output).toBe("- Tea is grown on hills.\n- Tea is picked by hand.");
  });

  it("leave braces in items and in the prompt as text", async () => {
    const model = scriptedModel(() => "{{goal}} {results}");
    await runtime({ model }).run(
      mapReduce({ mapPrompt: '{goal} {"a": {item}} {{ name }}', reducePrompt: "{results}" }),
      { goal: "{item}", items: ["{{goal}}"] },
    );
    expect(model.requests.map(({ prompt }) => prompt)).toEqual([
      '{item} {"a": {{goal}}} item 1',
      "### {{goal}}\n{{goal}} {results}",
    ]);
  });

  it("are refused where they would hide the item or name something else", () => {
    expect(() => mapReduce({ mapPrompt: "Summarise." })).toThrow("mapPrompt must have {{item}}");
    expect(() => mapReduce({ reducePrompt: "{{results}} {{item.price}}" })).toThrow(
      "can only use {{results}}, {{goal}}",
    );
  });
});

describe("the tree", () => {
  const small = { contextTokens: 4096, maxOutputTokens: 1000 };
  const bytesOf = ({ body }) =>
    body.messages.reduce((sum, { content }) => sum + Buffer.byteLength(content) + 32, 64);

  it("keeps every request within the context, and every result in order", async () => {
    const { run, requests } = await setUp(marking(300), small);
    const result = await run(numbers(300));
    expect(result).toMatchObject({ status: "done", output: marks(numbers(300)) });
    expect(Math.max(...requests.map(bytesOf))).toBeLessThanOrEqual(4096 - 1000);
    expect(requests.filter(isReduce).length).toBeLessThan(100);
  });

  it("cuts a long item into parts that fit, and loses none of it", async () => {
    const text = fc.array(fc.constantFrom("word ", "é", "😀", "文。", "\n\n", "x".repeat(700)), {
      minLength: 20,
      maxLength: 80,
      size: "max",
    });
    const { run, requests } = await setUp(() => "ok", small);
    const keeps = fc.asyncProperty(text, async (pieces) => {
      requests.length = 0;
      const item = `a${pieces.join("")}z`;
      await run([item], { concurrency: 1 });
      expect(
        requests
          .filter((request) => !isReduce(request))
          .map(({ prompt }) => prompt.slice(4))
          .join(""),
      ).toBe(item);
      expect(Math.max(...requests.map(bytesOf))).toBeLessThanOrEqual(4096 - 1000);
    });
    await fc.assert(keeps, { seed: 4, numRuns: 10 });
  });

  it("stops with the results where reducing does not shorten them", async () => {
    const { run } = await setUp(() => "x".repeat(2000), small);
    const result = await run(numbers(4));
    expect(result).toMatchObject({
      status: "exhausted",
      usage: { calls: 8 },
      reason: expect.stringContaining("does not shorten"),
    });
    expect(result.output).toHaveLength(4);
  });

  it("pays, with reuse, for changed and added items and the reduces above them", async () => {
    const cwd = folder(Object.fromEntries(numbers(200).map((name) => [`notes/${name}.md`, name])));
    const { run, requests, awf } = await setUp(marking(300), { ...small, cwd });
    const first = await run("notes");
    const reduces = requests.splice(0).filter(isReduce).length;
    writeFileSync(join(cwd, "notes/n50.md"), "changed");
    writeFileSync(join(cwd, "notes/a.md"), "added");

    const second = await run("notes", { reuse: first.run });
    expect(second.output).toBe(`<added>${(first.output as string).replace("<n50>", "<changed>")}`);
    expect(
      requests
        .filter((request) => !isReduce(request))
        .map(({ prompt }) => prompt)
        .sort(),
    ).toEqual(["map added", "map changed"]);
    expect(reduces).toBeGreaterThan(30);
    expect(requests.filter(isReduce).length).toBeGreaterThan(0);
    expect(requests.filter(isReduce).length).toBeLessThanOrEqual(5);
    await awf.deleteRun(first.run);
    expect((await awf.replay(second.run)).matches).toBe(true);
  });

  it("reuses neither a failed reply nor another model's", async () => {
    const home = folder();
    const first = await (
      await setUp((request) => (request.prompt === "map n1" ? "" : marking()(request)), { home })
    ).run(numbers(2));
    expect((await (await setUp(marking(), { home })).run(numbers(2), { reuse: first.run })).output).toBe(
      "<n1><n2>",
    );
    await expect(
      (await setUp(marking(), { home, model: "other" })).run(numbers(2), { reuse: first.run }),
    ).rejects.toThrow(/cannot reuse/);
  });
});

describe("repeated items", () => {
  const batchesOf = (texts) => {
    const batch = batchResultsTool({ promptBytes: 12_000, replyBytes: 4096 });
    const results = texts.map((text) => ({
      item: { name: text, title: "", text },
      ok: true,
      value: "x".repeat(90),
    }));
    return (batch as any).run({ results, isFirst: true, beside: "", copies: 1 }).batches.length;
  };

  it.each([600, 60_000])("make about as many batches as %d distinct ones", (count) => {
    const sorted = Array.from({ length: count }, (_, index) => "abc"[Math.floor((index * 3) / count)]);
    expect(batchesOf(sorted)).toBeLessThan(batchesOf(numbers(count)) * 1.5);
  });
});

describe("out", () => {
  it("gets each result as it finishes, beside the items and never over them", async () => {
    const cwd = folder({ "notes/a.md": "a", "notes/deep/b.md": "b", "notes/slow.md": "slow" });
    const { run } = await setUp((request) => (request.prompt === "map slow" ? never() : marking()(request)), {
      cwd,
    });
    const stop = new AbortController();
    const onEvent = (event) => event.type === "item" && event.done === 2 && stop.abort();
    const result = await run("notes", { out: "notes", signal: stop.signal, onEvent });
    expect(result).toMatchObject({ status: "cancelled", output: [{ value: "<a>" }, { value: "<b>" }] });
    expect(readdirSync(join(cwd, "notes"), { recursive: true, encoding: "utf8" }).sort()).toEqual([
      "a.md",
      "a.md.result.md",
      "deep",
      "deep/b.md",
      "deep/b.md.result.md",
      "slow.md",
    ]);
    expect(readFileSync(join(cwd, "notes/a.md"), "utf8")).toBe("a");
    expect(readFileSync(join(cwd, "notes/a.md.result.md"), "utf8")).toBe("<a>\n");
  });

  it("is refused before anything is spent if it cannot be a folder", async () => {
    const { run, requests } = await setUp(marking(), { cwd: folder({ taken: "" }) });
    await expect(run(["a"], { out: "taken" })).rejects.toMatchObject({ code: "bad_input" });
    expect(requests).toEqual([]);
  });
});
