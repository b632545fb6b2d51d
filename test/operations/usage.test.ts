import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { asking } from "../support/asking.js";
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
    const rows = async (filter) => (await awf.usage(filter)).map(({ name, usd }) => ({ name, usd }));
    expect(await rows({})).toEqual([
      { name: "2030-01-01", usd: 0.001 },
      { name: "2030-01-02", usd: 0.003 },
    ]);
    expect(await rows({ by: "thread" })).toEqual([{ name: "t", usd: 0.004 }]);
    expect(await rows({ by: "model", since: "2030-01-02" })).toEqual([{ name: "tiny", usd: 0.003 }]);
    expect(readFileSync(join(home, "config.yaml"), "utf8")).toMatch(
      /^# Mine\nmodel: tiny # the small one\nprices:\n {2}tiny: \{ input: 3, output: 0 \}/,
    );
    expect((await awf.unsetPrice("tiny")).models).toMatchObject([{ source: "none", input: null }]);
  });
});
