import { describe, expect, it } from "vitest";
import { inOrder } from "../support/asking.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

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
    expect((await awf.prices("gpt-4o-mini")).models[0]).toMatchObject({
      input: 0.15,
      cacheRead: 0.075,
      source: "bundled",
    });
    expect(requests).toHaveLength(0);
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
