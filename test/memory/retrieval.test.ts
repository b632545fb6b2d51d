import { renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { agent } from "../../src/index.js";
import { acting, nextOf } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { endpoint, refusal } from "../support/endpoint.js";
import { folder, HANDBOOK, runtime, storeAt } from "../support/scratch.js";

const MEANINGS = [/dog|puppy|hound/i, /car\b|vehicle/i, /tea|brew/i];
const vectorOf = (text: string) => [
  ...MEANINGS.map((meaning) => Number(meaning.test(text))),
  Number(!MEANINGS.some((meaning) => meaning.test(text))),
];

/** An endpoint whose vectors are known. Its reranker likes short texts. */
async function knowing(chat: any = () => "Noted.", state = { isDown: false }) {
  const server = await endpoint(({ url, body }) => {
    if (url.endsWith("/chat/completions")) return chat(body);
    if (state.isDown) return refusal("down", 503);
    const usage = { prompt_tokens: 7 };
    if (url.endsWith("/rerank"))
      return {
        raw: {
          usage,
          results: body.documents.map((text, index) => ({ index, relevance_score: -text.length })).reverse(),
        },
      };
    return {
      raw: { usage, data: body.input.map((text, index) => ({ index, embedding: vectorOf(text) })).reverse() },
    };
  });
  const embedded = () => server.requests.flatMap(({ body }) => (body.input ? [body.input] : []));
  return {
    ...server,
    state,
    embedded,
    settings: { baseUrl: server.baseUrl, model: "gpt-4o-mini", embeddingModel: "text-embedding-3-small" },
  };
}

const NOTES = {
  "n/a.md": "A hound sleeps here.",
  "n/b.md": "The puppy has a red ball.",
  "n/c.md": "A ball, a ball, a ball.",
  "n/d.md": "Brew it hot.",
};
const filesFor = async (awf, query, more = {}) =>
  (await awf.searchDocs(query, more)).passages.map(({ file }) => file);

describe("added documents", () => {
  it("last, serve knowledge_search, and are read again only where they changed", async () => {
    const { awf, cwd } = workspace(HANDBOOK);
    expect((await awf(["docs", "search", "x"])).stderr).toContain("awf docs add");
    expect((await awf(["docs", "add", "docs"])).stdout).toContain(
      "Indexed 2 new or changed files. The index has 2 files.",
    );
    writeFileSync(join(cwd, "docs/office.txt"), "The plants are watered on Fridays.");
    expect((await awf(["docs", "add"])).stdout).toContain(
      "Indexed 1 new or changed file. The index has 2 files.",
    );
    expect((await awf(["run", "When are plants watered?"])).stdout).toMatch(/Fridays.*docs\/office.txt:1/);
    expect((await awf(["docs", "--json"])).json()).toEqual([
      { path: join(cwd, "docs"), files: 2, passages: 3, embedded: 0 },
    ]);
    expect((await awf(["docs", "remove", "docs"])).stdout).toContain(
      "Removed 2 files from the index. The index has 0 files.",
    );
    expect((await awf(["tools", "call", "knowledge_search", '{"query":"budget"}'])).stdout).toMatch(
      /^\[awf-manual\//,
    );
  });

  it("follow their files at each search, and outlast a folder that is away", async () => {
    const cwd = folder({ ...NOTES, "n/bad.md": Buffer.from([0xff, 0xfe, 0x41, 0]) });
    const awf = runtime({ cwd });
    expect(await awf.addDocs("n")).toMatchObject({
      files: 4,
      skipped: [expect.stringContaining("not UTF-8")],
    });
    await awf.addDocs("n/b.md");
    rmSync(join(cwd, "n/c.md"));
    expect(await filesFor(awf, "balls")).toEqual(["n/b.md"]);
    renameSync(join(cwd, "n"), join(cwd, "away"));
    expect(await awf.searchDocs("hound")).toMatchObject({
      passages: [{ file: "n/a.md" }],
      skipped: expect.arrayContaining([expect.stringContaining("is not there")]),
    });
    await awf.removeDocs("n");
    expect(await filesFor(awf, "hound ball")).toEqual(["n/b.md"]);
  });
});

describe("with an embedding model", () => {
  it("finds by meaning, and puts first what both rankings have", async () => {
    const { settings } = await knowing();
    const awf = runtime({ ...settings, cwd: folder(NOTES) });
    await awf.addDocs("n");
    expect(await filesFor(awf, "dog ball")).toEqual(["n/b.md", "n/c.md", "n/a.md"]);
    expect(await filesFor(awf, "tea")).toEqual(["n/d.md"]);
    expect(await filesFor(awf, "vehicle")).toEqual([]);
  });

  it("embeds in batches, once for each model, and counts that in the usage", async () => {
    const { settings, embedded } = await knowing();
    const cwd = folder(Object.fromEntries(Array.from({ length: 70 }, (_, n) => [`n/${n}.md`, `Note ${n}`])));
    const place = {
      ...settings,
      prices: { [settings.embeddingModel]: { input: 0.02, output: 0 } },
      cwd,
      home: folder(),
    };
    const awf = runtime(place);
    await awf.addDocs("n");
    writeFileSync(join(cwd, "n/3.md"), "A hound.");
    expect(await filesFor(awf, "dog")).toEqual(["n/3.md"]);
    await awf.addDocs();
    expect(embedded().map((texts) => texts.length)).toEqual([32, 32, 6, 2]);
    expect(await awf.usage({ by: "model" })).toMatchObject([
      { name: settings.embeddingModel, calls: 4, inputTokens: 28, usd: expect.closeTo(28 * 0.02e-6, 12) },
    ]);
    expect(await awf.docs()).toMatchObject([{ embedded: 70 }]);
    expect(await runtime({ ...place, embeddingModel: "other-1" }).docs()).toMatchObject([{ embedded: 0 }]);
  });

  it("recalls a fact by meaning in its namespace only, and forgets its vector", async () => {
    const { settings, requests } = await knowing();
    const home = folder();
    const awf = runtime({ ...settings, home });
    const { id } = await awf.addMemory("Ada has a hound.", { importance: 1 });
    for (const n of [1, 2, 3, 4, 5]) await awf.addMemory(`Vital ${n}.`);
    const { usage, provider } = await awf.run(agent(), { goal: "Which dog?" });
    expect(requests.at(-1)?.prompt).toContain("hound");
    expect(usage.calls).toBe(2);
    expect(provider).toBe("openai");
    expect(await awf.recallMemory("dog", { namespace: "bob" })).toEqual([]);
    await awf.forgetMemory(id);
    expect(await awf.recallMemory("dog")).toEqual([]);
    expect(await storeAt(home).db.read("SELECT COUNT(*) AS count FROM vectors")).toEqual([{ count: 5 }]);
  });

  it("keeps a run that searches without end within its plan and its caps", async () => {
    const searches: any = Array.from({ length: 10 }, (_, n) => ["knowledge_search", { query: `dog ${n}` }]);
    const { settings, requests } = await knowing(({ messages }) => nextOf([searches], messages));
    const awf = runtime({ ...settings, rerankModel: "rerank-1", cwd: folder(NOTES) });
    await awf.addDocs("n");
    for (const text of ["A hound.", "A puppy."]) await awf.addMemory(text);
    const workflow = acting(["knowledge_search"], { maxTurns: 2 });
    const plan = await awf.plan(workflow, { goal: "dog" });
    const { usage, run } = await awf.run(workflow, { goal: "dog" });
    expect(plan.calls).toBe(12);
    expect(usage.calls).toBe(12);
    const before = requests.length;
    expect((await awf.replay(run)).matches).toBe(true);
    const capped = await awf.run(workflow, { goal: "dog" }, { caps: { maxCalls: 5 } });
    expect(capped.status).toBe("exhausted");
    expect(requests.length - before).toBe(5);
    const resumed = await awf.resume(capped.run, { caps: { maxCalls: 50 } });
    expect(resumed.usage.calls).toBeGreaterThan(5);
    expect(resumed.usage.calls).toBeLessThanOrEqual(12);
  });

  it("goes on by keyword with one warning when that fails", async () => {
    const searches: any = [
      [["knowledge_search", { query: "hound" }]],
      [["knowledge_search", { query: "brew" }]],
    ];
    const { settings, state, embedded } = await knowing(({ messages }) => nextOf(searches, messages), {
      isDown: true,
    });
    const awf = runtime({ ...settings, cwd: folder(NOTES) });
    await awf.addDocs("n");
    expect(await awf.run(acting(["knowledge_search"]), {})).toMatchObject({
      status: "done",
      output: expect.stringMatching(/a\.md.*d\.md/s),
      warnings: [expect.stringMatching(/^Search continues without text-embedding-3-small.*503/)],
    });
    expect(embedded()).toHaveLength(2);
    state.isDown = false;
    expect(await filesFor(awf, "tea")).toEqual(["n/d.md"]);
  });

  it("embeds afresh when the vectors change their size, and keeps none of zeros", async () => {
    let change = (vector) => vector.map(() => 0);
    const { baseUrl } = await endpoint(({ body: { input } }) =>
      input ? { raw: { data: input.map((text) => ({ embedding: change(vectorOf(text)) })) } } : "OK",
    );
    const awf = runtime({ baseUrl, embeddingModel: "small-1", cwd: folder(NOTES) });
    expect((await awf.addDocs("n")).embedded).toBe(0);
    expect((await awf.doctor()).checks.at(-1)).toMatchObject({ name: "search", ok: false });
    change = (vector) => vector;
    expect((await awf.addDocs()).embedded).toBe(4);
    change = (vector) => [...vector, 0];
    await filesFor(awf, "tea");
    expect(await filesFor(awf, "tea")).toEqual(["n/d.md"]);
  });

  it("sends shorter texts to an endpoint that refuses long ones", async () => {
    const { baseUrl, requests } = await endpoint(({ body: { input } }) =>
      input.some(({ length }) => length > 512)
        ? refusal("input is too large to process", 500)
        : { raw: { data: input.map((text) => ({ embedding: vectorOf(text) })) } },
    );
    const awf = runtime({
      baseUrl,
      embeddingModel: "small-1",
      cwd: folder({ "a.md": "A hound. ".repeat(100) }),
    });
    await awf.addDocs("a.md");
    expect(await filesFor(awf, "dog")).toEqual(["a.md"]);
    expect(requests).toHaveLength(3);
  });

  it("sends nothing with no endpoint of the user's, while offline, or unpriced under a dollar cap", async () => {
    const { settings, requests } = await knowing();
    for (const [options, expected] of [
      [{ embeddingModel: "text-embedding-3-small" }, [/no OpenAI-compatible endpoint/]],
      [{ ...settings, provider: "offline" }, []],
      [{ ...settings, embeddingModel: "mine-1", maxUsd: 1 }, [/no known price/]],
    ] as any) {
      const warnings: string[] = [];
      const awf = runtime({ ...options, cwd: folder(NOTES) });
      await awf.addDocs("n");
      expect(await filesFor(awf, "hound", { onEvent: ({ message }) => warnings.push(message) })).toEqual([
        "n/a.md",
      ]);
      expect(warnings).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
    }
    expect(requests).toEqual([]);
  });
});

it("lets a reranker at a profile's own endpoint order the candidates", async () => {
  const { baseUrl, requests } = await knowing();
  const awf = runtime({
    cwd: folder(NOTES),
    rerankModel: "sorter",
    models: { sorter: { baseUrl: `${baseUrl}/rerank`, model: "bge" } },
  });
  await awf.addDocs("n");
  expect(await filesFor(awf, "red ball hound")).toEqual(["n/a.md", "n/c.md", "n/b.md"]);
  expect(requests).toMatchObject([{ url: "/v1/rerank", body: { model: "bge", query: "red ball hound" } }]);
});
