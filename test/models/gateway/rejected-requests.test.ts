import { describe, expect, it } from "vitest";
import { asking, inOrder } from "../../support/asking.js";
import { endpoint, refusal } from "../../support/endpoint.js";
import { runtime } from "../../support/scratch.js";

const goal = "hello";

async function ask(respond, options = {}, workflow = asking({ tools: true })) {
  const { baseUrl, requests } = await endpoint(respond);
  const awf = runtime({ baseUrl, ...options });
  return { ...(await awf.run(workflow, { goal })), awf, requests, calls: workflow.calls };
}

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
    ["temperature is not supported", [1, undefined, undefined]],
    ["temperature is not supported with this grammar", [1, undefined, 1]],
  ])("%j is remembered or not by the server's words, whatever its URL says", async (words, sent) => {
    const { baseUrl, requests } = await endpoint(inOrder(refusal(words), "ok", "ok"));
    const awf = runtime({ baseUrl: new URL("/grammar/v1", baseUrl).href, temperature: 1 });
    await awf.run(asking(), { goal });
    await awf.run(asking(), { goal });
    expect(requests.map(({ body }) => body.temperature)).toEqual(sent);
  });

  it("that only quotes a connection error is not taken for an unreachable endpoint", async () => {
    const { code, reason } = await ask(() => ({ raw: { note: "cache: ECONNREFUSED" } }));
    expect(reason).toContain("did not send a complete reply: its answer is not a chat completion");
    expect(code).toBe("unavailable");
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
