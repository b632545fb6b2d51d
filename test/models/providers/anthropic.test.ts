import { describe, expect, it } from "vitest";
import { anthropicReply, anthropicError as error } from "../../support/anthropic.js";
import { asking, inOrder } from "../../support/asking.js";
import { endpoint } from "../../support/endpoint.js";
import { runtime } from "../../support/scratch.js";

const goal = "hello";

describe.each([false, true])("anthropic, with stream %s", (stream) => {
  const reply = (content, ending?) => anthropicReply(stream, content, ending);
  const said = (text, ending?) => reply([{ type: "text", text }], ending);

  async function ask(respond, workflow = asking(), options = {}) {
    const { baseUrl, requests } = await endpoint(respond);
    const awf = runtime({
      provider: "anthropic",
      baseUrl,
      stream,
      env: { ANTHROPIC_API_KEY: "ant-key", OPENAI_API_KEY: "no" },
      ...options,
    });
    return { ...(await awf.run(workflow, { goal })), awf, requests };
  }

  it("caches the prompt, sends thinking back with its tool call, and prices cached tokens", async () => {
    const thinking = { type: "thinking", thinking: "Let me look.", signature: "sig" };
    const call = reply(
      [thinking, { type: "tool_use", id: "toolu_1", name: "look", input: { at: "x" } }],
      "tool_use",
    );
    const workflow = asking({ tools: true });
    const { output, requests, awf } = await ask(inOrder(call, call, said("ok")), workflow, {
      effort: "high",
    });
    expect(output).toBe("ok");
    expect(workflow.calls).toEqual([{ at: "x" }, { at: "x" }]);
    expect(requests[0]).toMatchObject({
      url: "/v1/messages",
      headers: { authorization: "Bearer ant-key" },
      body: {
        max_tokens: 25_000,
        output_config: { effort: "high" },
        cache_control: {},
        system: [{ cache_control: { type: "ephemeral" } }],
      },
    });
    expect(requests[0].body).not.toHaveProperty("temperature");
    expect(requests[1].body.messages[1].content).toMatchObject([thinking, { type: "tool_use" }]);
    expect(requests[2].body).toMatchObject({ tools: requests[0].body.tools, tool_choice: { type: "none" } });
    const [row] = await awf.usage();
    expect(row).toMatchObject({
      uncachedTokens: 30,
      cacheReadTokens: 180,
      cacheWriteTokens: 90,
      outputTokens: 15,
      peakContext: 100,
    });
    expect(row.usd).toBeCloseTo((30 + 180 * 0.1 + 90 * 1.25 + 15 * 5) / 1e6, 10);
  });

  it.each([
    [said("Half", "max_tokens"), "cut_off"],
    [{ ...said("Half"), breakOff: true, ...(!stream && { raw: {} }) }, "unavailable"],
    [error(529, "overloaded_error", "Overloaded"), "unavailable"],
    [error(400, "invalid_request_error", "Your credit balance is too low"), "endpoint"],
    [error(400, "invalid_request_error", "prompt is too long"), "rejected"],
  ])("is never done on a reply that is not whole (%#)", async (answer, code) => {
    expect((await ask(() => answer)).code).toBe(code);
  });

  it("sends the effort xhigh to a model that thinks unasked", async () => {
    const { output, requests } = await ask(() => said("ok"), asking(), {
      model: "claude-opus-5-5",
      effort: "xhigh",
    });
    expect({ output, sent: requests[0].body.output_config }).toEqual({
      output: "ok",
      sent: { effort: "xhigh" },
    });
  });

  it("says so where it does without a temperature", async () => {
    const refused = error(400, "invalid_request_error", "`temperature` is deprecated for this model.");
    const respond = ({ body }) => ("temperature" in body ? refused : said("ok"));
    expect(await ask(respond, asking(), { model: "claude-opus-5-5", temperature: 0 })).toMatchObject({
      output: "ok",
      warnings: [expect.stringContaining("no temperature")],
    });
  });

  it("does without an effort that the model refuses", async () => {
    const respond = ({ body }) =>
      body.output_config
        ? error(400, "invalid_request_error", "This model does not support the effort parameter.")
        : said("ok");
    expect(await ask(respond, asking(), { effort: "low" })).toMatchObject({
      output: "ok",
      warnings: [expect.stringContaining("no effort")],
    });
  });
});
