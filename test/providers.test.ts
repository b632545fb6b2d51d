import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { pipeline } from "../src/index.js";
import { asking, inOrder } from "./support/asking.js";
import { ROOT } from "./support/command.js";
import { endpoint } from "./support/endpoint.js";
import { folder, runtime } from "./support/scratch.js";

const goal = "hello";

describe.each([false, true])("anthropic, with stream %s", (stream) => {
  const usage = {
    input_tokens: 10,
    cache_read_input_tokens: 60,
    cache_creation_input_tokens: 30,
    output_tokens: 5,
  };
  const DELTAS = {
    text: ({ text }) => [{ type: "text_delta", text }],
    thinking: ({ thinking, signature }) => [
      { type: "thinking_delta", thinking },
      { type: "signature_delta", signature },
    ],
    tool_use: ({ input }) => [{ type: "input_json_delta", partial_json: JSON.stringify(input) }],
  };
  const EMPTY = { text: { text: "" }, thinking: { thinking: "", signature: "" }, tool_use: { input: {} } };

  function reply(content, stop_reason = "end_turn") {
    const message = {
      id: "msg",
      type: "message",
      role: "assistant",
      model: "claude-haiku-4-5",
      content,
      stop_reason,
      usage,
    };
    const blocks = content.flatMap((block, index) => [
      { type: "content_block_start", index, content_block: { ...block, ...EMPTY[block.type] } },
      ...DELTAS[block.type](block).map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]);
    const start = {
      type: "message_start",
      message: { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    };
    const events = [
      start,
      ...blocks,
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 5 } },
      { type: "message_stop" },
    ];
    return stream ? { events } : { raw: message };
  }
  const said = (text, ending?) => reply([{ type: "text", text }], ending);
  const error = (status, type, message) => ({ status, raw: { type: "error", error: { type, message } } });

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
    expect([output, workflow.calls]).toEqual(["ok", [{ at: "x" }, { at: "x" }]]);
    expect(requests[0]).toMatchObject({
      url: "/v1/messages",
      headers: { authorization: "Bearer ant-key" },
      body: {
        max_tokens: 4096,
        output_config: { effort: "high" },
        cache_control: {},
        system: [{ cache_control: { type: "ephemeral" } }],
      },
    });
    expect("temperature" in requests[0].body).toBe(false);
    expect(requests[1].body.messages[1].content).toMatchObject([thinking, { type: "tool_use" }]);
    expect(requests[2].body).toMatchObject({ tools: { length: 1 }, tool_choice: { type: "none" } });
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

describe("claude-cli", () => {
  const claude = (options = {}) =>
    runtime({ provider: "claude-cli", command: join(ROOT, "test/support/claude.mjs"), ...options });

  it("runs with its own tools off, and takes awf's through the prompt", async () => {
    const [awf, workflow] = [claude({ effort: "low" }), asking({ tools: true })];
    let streamed = "";
    const onEvent = (event) => (streamed = event.type === "token" ? event.text : streamed);
    const { output, provider } = await awf.run(workflow, { goal: "--help $(x)" }, { tokens: true, onEvent });
    const { args, system, prompt, limit } = JSON.parse(output as string);
    expect(args.join(" ")).toMatch(
      /--tools {2}--strict-mcp-config --setting-sources= .*--model=sonnet --effort=low/,
    );
    expect([provider, limit, streamed, workflow.calls.length]).toEqual(["claude-cli", "4096", output, 1]);
    expect([system, prompt]).toEqual([
      expect.stringMatching(/Help\.$/),
      expect.stringMatching(/--help \$\(x\).*seen 1"}]$/s),
    ]);
    expect(await awf.usage()).toMatchObject([
      { uncachedTokens: 20, cacheReadTokens: 120, cacheWriteTokens: 60 },
    ]);
  });

  it.each([
    ["signed out", "endpoint", /Not logged in/],
    ["overloaded", "unavailable", /Overloaded/],
    ["long", "cut_off", /cut off/],
  ])("reports %s", async (goal, code, reason) => {
    expect(await claude().run(asking(), { goal })).toMatchObject({
      code,
      reason: expect.stringMatching(reason),
    });
  });

  it("says before the run that it cannot hold a dollar cap, and names a command that is missing", async () => {
    await expect(claude().run(asking(), { goal }, { caps: { maxUsd: 1 } })).rejects.toThrow(
      /cannot be held.*Cap calls or time/,
    );
    expect((await claude({ command: join(folder(), "none") }).run(asking(), { goal })).reason).toMatch(
      /cannot be started/,
    );
  });
});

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
    expect([await parts(undefined), (await parts("narrow")) > 3]).toEqual([1, true]);
  });
});
