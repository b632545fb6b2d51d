import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { agent, mapReduce } from "../../../src/index.js";
import { asking, inOrder } from "../../support/asking.js";
import { endpoint, refusal } from "../../support/endpoint.js";
import { folder, gate, runtime } from "../../support/scratch.js";

const goal = "hello";

async function ask(respond, options = {}, workflow = asking({ tools: true })) {
  const { baseUrl, requests } = await endpoint(respond);
  const awf = runtime({ baseUrl, ...options });
  return { ...(await awf.run(workflow, { goal })), awf, requests, calls: workflow.calls };
}

describe("a reply's marks", () => {
  const call = '<tool_call>{"name":"look","arguments":{}}</tool_call>';

  it.each([
    ["End it with `</think>`, like this."],
    ["Like this:\n```\n</think>\n```\nSee?"],
    ['{"tag": "</think>"}'],
    [`Write:\n\n    ${call}`],
    [`Write:\n\`\`\`\n${call}\n\`\`\``],
    ["The <tool_call> tag opens a call."],
  ])("are only quoted in %j", async (text) => {
    expect(await ask(() => text)).toMatchObject({ output: text, calls: [] });
  });

  it.each([["Hmm.</think>ok"], ["<think>a</think>\n<think>b</think>ok"], ["[THINK]a[/THINK]ok"]])(
    "end the thinking in %j",
    async (text) => {
      expect((await ask(() => text)).output).toBe("ok");
    },
  );

  it.each([[`Let me see. ${call}`], [`\`\`\`xml\n${call}\n\`\`\``]])("make a call of %j", async (text) => {
    expect(await ask(inOrder(text, "ok"))).toMatchObject({ output: "ok", calls: [{}] });
  });
});

describe("a refusal", () => {
  it.each([["temperature: range: 0..1"], [`Bad field, 'input': 'What temperature is it?'`]])(
    "%j is not taken for a missing feature",
    async (words) => {
      expect(await ask(() => refusal(words), { temperature: 1.5 })).toMatchObject({
        code: "rejected",
        requests: { length: 1 },
      });
    },
  );

  it("is remembered only if doing without the part helps", async () => {
    const { awf, requests } = await ask(inOrder(refusal("temperature"), refusal("no"), "ok"), {
      temperature: 1,
    });
    await awf.run(asking(), { goal });
    expect(requests.map(({ body }) => body.temperature)).toEqual([1, undefined, 1]);
  });

  it.each([
    [refusal("Your input was flagged", 403), "rejected"],
    [refusal("No field billing_address"), "rejected"],
    [refusal("You exceeded your current quota. Please retry in 2s", 429), "unavailable"],
    [{ content: "Half", finish: "error" }, "unavailable"],
  ])("%j is %s", async (answer, code) => {
    expect((await ask(() => answer)).code).toBe(code);
  });

  it("by a fallback leads to the next one", async () => {
    const answers = { a: refusal("down", 500), b1: refusal("too long"), c1: "ok" };
    expect(
      (await ask(({ body }) => answers[body.model], { model: "a", fallbacks: ["b1", "c1"] })).output,
    ).toBe("ok");
  });

  it("names the setting of the profile that met it", async () => {
    const { baseUrl } = await endpoint(inOrder(refusal("no", 401), refusal("no", 404)));
    const awf = runtime({
      model: "work",
      models: { work: { baseUrl, apiKeyEnv: "WORK_KEY" } },
      env: { WORK_KEY: "k" },
    });
    expect((await awf.run(asking(), { goal })).reason).toContain("Check the key, WORK_KEY.");
    expect((await awf.run(asking(), { goal })).reason).toContain("Check models.work.baseUrl");
  });
});

describe("what a user gives", () => {
  const models = { cheap: { model: "gpt-4o-mini" } };

  it("a misspelt profile sends nothing", async () => {
    const { baseUrl, requests } = await endpoint(() => "ok");
    const awf = runtime({ baseUrl, models });
    await expect(awf.run(asking(), { goal }, { model: "chaep" })).rejects.toThrow('Did you mean "cheap"?');
    await expect(awf.setThreadModel("t", "chaep")).rejects.toThrow('Did you mean "cheap"?');
    expect(requests).toEqual([]);
  });

  it("a profile's price is its model's", async () => {
    const awf = runtime({ apiKey: "k", models });
    expect((await awf.setPrice("cheap", { input: 1, output: 2 })).models).toMatchObject([
      { model: "gpt-4o-mini", input: 1, source: "yours" },
    ]);
  });

  it("a file that only has an image's name is refused", async () => {
    const awf = runtime({ cwd: folder({ "a.png": "text" }) });
    await expect(awf.run(asking(), { goal, files: ["a.png"] })).rejects.toThrow("a.png: it is not a PNG");
  });
});

it("a run that waits for room under its cap leaves the queue to others", async () => {
  const { open, opened } = gate();
  const { baseUrl, requests } = await endpoint(({ prompt }) =>
    prompt === goal ? "ok" : opened.then(() => "ok"),
  );
  const awf = runtime({ baseUrl, maxInFlight: 2 });
  const capped = awf.run(
    mapReduce(),
    { goal: "Sum up", items: ["a", "b", "c"] },
    { caps: { maxTokens: 9000 } },
  );
  await vi.waitFor(() => expect(requests).toHaveLength(1), 10_000);
  expect((await awf.run(asking(), { goal })).output).toBe("ok");
  open();
  expect((await capped).status).toBe("done");
});

describe("a key", () => {
  it("that was set beside one endpoint does not go to another", async () => {
    const [mine, other] = [await endpoint(() => "ok"), await endpoint(() => "ok")];
    await runtime({
      env: { OPENAI_BASE_URL: mine.baseUrl, OPENAI_API_KEY: "a-long-secret", AWF_BASE_URL: other.baseUrl },
    }).run(asking(), { goal });
    expect(other.requests[0].headers.authorization).not.toContain("secret");
  });

  it("is not taken through a link out of an untrusted folder, nor shown in a message", () => {
    const cwd = folder();
    symlinkSync(join(folder({ ".env": "AWF_API_KEY=k" }), ".env"), join(cwd, ".env"));
    expect(() => runtime({ cwd })).toThrow("link that leads out");
    expect(() => runtime({ home: folder({ "config.yaml": "models: { w: { apiKey:secret } }" }) })).toThrow(
      'no setting "apiKey:…"',
    );
  });
});

it("the call's model takes the place of an agent's own endpoint", async () => {
  const { baseUrl, requests } = await endpoint(() => "ok");
  const awf = runtime({ home: folder({ "agents/far.md": `---\napi_base: ${baseUrl}\n---\nHelp.` }) });
  expect([
    (await awf.run(agent({ agent: "far" }), { goal }, { model: "offline" })).provider,
    requests,
  ]).toEqual(["offline", []]);
});

it("a damaged price table is passed over", async () => {
  const awf = runtime({ home: folder({ "prices/9.json": Buffer.from([0xff]) }) });
  expect((await awf.prices("gpt-4o")).models).toMatchObject([{ source: "bundled" }]);
});
