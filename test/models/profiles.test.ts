import { describe, expect, it } from "vitest";
import { agent, pipeline } from "../../src/index.js";
import { PROVIDERS } from "../../src/models/providers/defaults.js";
import { asking } from "../support/asking.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const goal = "hello";

describe("profiles", () => {
  it("mix models in one workflow, chosen by call, thread, agent and default in that order", async () => {
    const [usual, strong] = [await endpoint(() => "ok"), await endpoint(() => "ok")];
    const models = {
      cheap: { model: "small", maxOutputTokens: 100 },
      strong: { baseUrl: strong.baseUrl, apiKeyEnv: "STRONG", model: "large" },
    };
    const awf = runtime({
      baseUrl: usual.baseUrl,
      apiKey: "usual-key",
      model: "usual",
      models,
      env: { STRONG: "strong-key" },
    });
    const workflow = pipeline({ agents: [{ name: "writer", model: "strong" }, "critic"] });
    const asked = async (context) => {
      await awf.run(workflow, { goal }, context);
      return [...strong.requests.splice(0), ...usual.requests.splice(0)].map(({ body, headers }) =>
        [body.model, body.max_tokens, headers.authorization].join(" "),
      );
    };
    await awf.setThreadModel("t", "cheap");
    expect(await asked({})).toEqual(["large 4096 Bearer strong-key", "usual 4096 Bearer usual-key"]);
    expect(await asked({ thread: "t" })).toEqual(Array(2).fill("small 100 Bearer usual-key"));
    expect(await asked({ thread: "t", model: "strong" })).toEqual(
      Array(2).fill("large 4096 Bearer strong-key"),
    );
  });

  it("each have their own window", async () => {
    const { baseUrl } = await endpoint(() => "ok");
    const awf = runtime({
      baseUrl,
      contextTokens: 100_000,
      models: { narrow: { model: "n", contextTokens: 4000 } },
    });
    const parts = async (model) =>
      (await awf.plan("map-reduce", { items: ["word ".repeat(1000)] }, { model })).nodes[0].calls;
    expect(await parts(undefined)).toBe(1);
    expect(await parts("narrow")).toBeGreaterThan(3);
  });
});

describe("the default model", () => {
  it.each([undefined, "https://api.openai.com/v1/", "https://eu.api.openai.com/v1"])(
    "at OpenAI (%s) has a price",
    async (baseUrl) => {
      expect((await runtime({ apiKey: "k", baseUrl }).prices()).models).toMatchObject([
        { model: "gpt-6-luna", input: expect.any(Number) },
      ]);
    },
  );

  it("on another server is the one that the first release asked for", async () => {
    const { baseUrl, requests } = await endpoint(() => "ok");
    await runtime({ baseUrl }).run(asking(), { goal });
    expect(requests[0].body).toMatchObject({ model: "gpt-4o-mini", max_tokens: 4096 });
  });

  it.each([undefined, "last"])(
    "resumes a run of the first release's default without paying again (reuse: %s)",
    async (reuse) => {
      let [replies, allowed] = [0, Infinity];
      const { baseUrl } = await endpoint(() => {
        if (replies === allowed) return { status: 401 };
        replies++;
        return "word ".repeat(2000);
      });
      // The items and replies are long, so that a model with less room for a prompt would regroup them.
      const items = Array.from(
        { length: 30 },
        (_, index) => `Item ${index}. ${"text ".repeat(index * 1000)}`,
      );
      const input = { items: ["A new item.", ...items] };
      const afterEarlierRun = async () => {
        const settings = { home: folder(), baseUrl, model: "gpt-4o-mini" };
        if (reuse) await runtime(settings).run("map-reduce", { items });
        replies = 0;
        return settings;
      };
      await runtime(await afterEarlierRun()).run("map-reduce", input, { reuse });
      const needed = replies;

      const settings = await afterEarlierRun();
      allowed = reuse ? 0 : needed - 3;
      const { run, code } = await runtime(settings).run("map-reduce", input, { reuse, concurrency: 1 });
      expect(code).toBe("endpoint");
      allowed = Infinity;
      const { status } = await runtime({ ...settings, model: PROVIDERS.openai.model }).resume(run);
      expect({ status, replies }).toEqual({ status: "done", replies: needed });
    },
  );
});

describe("a profile's name", () => {
  const models = { cheap: { model: "gpt-4o-mini" } };

  it("that is misspelt sends nothing", async () => {
    const { baseUrl, requests } = await endpoint(() => "ok");
    const awf = runtime({ baseUrl, models });
    await expect(awf.run(asking(), { goal }, { model: "chaep" })).rejects.toThrow('Did you mean "cheap"?');
    await expect(awf.setThreadModel("t", "chaep")).rejects.toThrow('Did you mean "cheap"?');
    expect(requests).toEqual([]);
  });

  it("stands for its model when a price is set", async () => {
    const awf = runtime({ apiKey: "k", models });
    expect((await awf.setPrice("cheap", { input: 1, output: 2 })).models).toMatchObject([
      { model: "gpt-4o-mini", input: 1, source: "yours" },
    ]);
  });
});

it("the call's model takes the place of an agent's own endpoint", async () => {
  const { baseUrl, requests } = await endpoint(() => "ok");
  const awf = runtime({ home: folder({ "agents/far.md": `---\napi_base: ${baseUrl}\n---\nHelp.` }) });
  expect((await awf.run(agent({ agent: "far" }), { goal }, { model: "offline" })).provider).toBe("offline");
  expect(requests).toEqual([]);
});
