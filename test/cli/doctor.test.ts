import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";

const thousand = () => ({ content: "ok", usage: [1000, 0] as [number, number] });

describe("awf doctor", () => {
  it("shows sources, tests each model, offers a server that it finds, and never shows or stores a key", async () => {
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
    expect(usage.stdout).toMatch(/tiny +4 +5 +4,000/);
    expect(limits.stdout).toMatch(/requestsPerMinute +5 +none/);
    expect(prices.stdout).toMatch(/tiny +none/);
    const stored = readdirSync(home).map((name) => readFileSync(join(home, name), "latin1"));
    expect(JSON.stringify([fine, failed, stored])).not.toContain(key);
  });
});
