import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { asking, inOrder } from "../support/asking.js";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const goal = "hello";
const thousand = () => ({ content: "ok", usage: [1000, 0] as [number, number] });

describe("usage", () => {
  it("is grouped and filtered, and a record keeps the price that applied then", async () => {
    const { baseUrl } = await endpoint(thousand);
    const home = folder({ "config.yaml": "# Mine\nmodel: tiny # the small one\n" });
    const awf = runtime({ baseUrl, home });
    onTestFinished(() => void vi.useRealTimers());
    for (const [day, input] of [
      ["2030-01-01", 1],
      ["2030-01-02", 3],
    ] as const) {
      vi.setSystemTime(new Date(`${day}T23:59`));
      await awf.setPrice("tiny", { input, output: 0 });
      await awf.run(asking(), { goal }, { thread: "t" });
    }
    const rows = async (filter) => (await awf.usage(filter)).map(({ name, usd }) => [name, usd]);
    expect(await rows({})).toEqual([
      ["2030-01-01", 0.001],
      ["2030-01-02", 0.003],
    ]);
    expect(await rows({ by: "thread" })).toEqual([["t", 0.004]]);
    expect(await rows({ by: "model", since: "2030-01-02" })).toEqual([["tiny", 0.003]]);
    expect(readFileSync(join(home, "config.yaml"), "utf8")).toMatch(
      /^# Mine\nmodel: tiny # the small one\nprices:\n {2}tiny: \{ input: 3, output: 0 \}/,
    );
    expect((await awf.unsetPrice("tiny")).models).toMatchObject([{ source: "none", input: null }]);
  });
});

describe("prices", () => {
  const table = (input_mtok) => ({
    raw: [
      {
        id: "openai",
        models: [{ id: "gpt-4o-mini", match: { equals: "gpt-4o-mini" }, prices: { input_mtok } }],
      },
    ],
  });

  it("are refreshed only when asked, and a bad refresh leaves the last good table and its history", async () => {
    const bad = [{ status: 500 }, { raw: [] }, { raw: "<html>" }, table(-1)];
    const { baseUrl: url, requests } = await endpoint(inOrder(table(7), table(9), ...bad));
    const home = folder();
    const awf = runtime({ home });
    expect([(await awf.prices("gpt-4o-mini")).models[0], requests.length]).toMatchObject([
      { input: 0.15, cacheRead: 0.075, source: "bundled" },
      0,
    ]);
    for (let count = 0; count < 2; count++) await awf.refreshPrices({ url });
    for (let count = 0; count < bad.length; count++)
      await expect(awf.refreshPrices({ url })).rejects.toThrow(/last good table stays/);
    expect(await runtime({ home }).prices("gpt-4o-mini")).toMatchObject({
      models: [{ input: 9, source: "refreshed" }],
      tables: { length: 2 },
    });
    expect((await awf.prices("gpt-4o")).models[0].source).toBe("bundled");
  });
});

describe("the command", () => {
  it("doctor shows sources, tests each model, offers a server that it finds, and never shows or stores a key", async () => {
    const key = "sk-very-secret";
    const good = await endpoint(() => ({ ...thousand(), content: '{"isHot": true}' }));
    const other = await endpoint(thousand, { "/v1/models": { data: [{ id: "$(x)" }, { id: "llama3:8b" }] } });
    const bad = await endpoint(() => ({ status: 401, content: `Wrong key ${key}` }));
    const { awf, home } = workspace(
      {},
      { AWF_BASE_URL: good.baseUrl, AWF_API_KEY: key, AWF_MODEL: "tiny", AWF_CONTEXT_TOKENS: "2048" },
    );
    const fine = await awf(["doctor", "--ports", new URL(other.baseUrl).port]);
    expect(fine.code).toBe(0);
    expect(fine.stdout).toMatch(
      /model +tiny +AWF_MODEL in the environment.*ok {5}store.*ok {5}model: tiny answers.*AWF_MODEL=llama3:8b/s,
    );
    expect(other.questions[0].headers.authorization).toBeUndefined();

    const failed = await awf(["doctor"], { AWF_BASE_URL: bad.baseUrl, AWF_FALLBACKS: "offline" });
    expect(failed).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/FAILED model: .*Wrong key \[key\].*Check the key/),
    });
    const [usage, limits, prices] = await Promise.all([
      awf(["usage", "--by", "model"]),
      awf(["limits"]),
      awf(["prices"]),
    ]);
    expect([usage.stdout, limits.stdout, prices.stdout]).toEqual(
      [/tiny +4 +5 +4,000/, /requestsPerMinute +5 +none/, /tiny +none/].map((text) =>
        expect.stringMatching(text),
      ),
    );
    const stored = readdirSync(home).map((name) => readFileSync(join(home, name), "latin1"));
    expect(JSON.stringify([fine, failed, stored])).not.toContain(key);
  });
});
