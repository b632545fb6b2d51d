import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { pipeline } from "../../../src/index.js";
import { anthropicReply, anthropicError as error } from "../../support/anthropic.js";
import { asking, inOrder } from "../../support/asking.js";
import { ROOT } from "../../support/command.js";
import { endpoint } from "../../support/endpoint.js";
import { folder, runtime } from "../../support/scratch.js";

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
    expect([output, workflow.calls]).toEqual(["ok", [{ at: "x" }, { at: "x" }]]);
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
    expect("temperature" in requests[0].body).toBe(false);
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

describe("claude-cli", () => {
  const claude = (options = {}) =>
    runtime({ provider: "claude-cli", command: join(ROOT, "test/support/claude.mjs"), ...options });

  beforeEach(() => void vi.stubEnv("CLAUDE_CONFIG_DIR", folder()));
  afterEach(() => void vi.unstubAllEnvs());

  it("signs in as the user's settings say, and takes nothing else from them", async () => {
    const settings = {
      env: { CLAUDE_CODE_USE_BEDROCK: "1" },
      awsAuthRefresh: "aws sso login",
      hooks: { Stop: [] },
    };
    vi.stubEnv("CLAUDE_CONFIG_DIR", folder({ "settings.json": `\ufeff${JSON.stringify(settings)}` }));
    const { signIn } = JSON.parse((await claude().run(asking(), { goal })).output as string);
    expect(signIn).toEqual({ bedrock: "1", settings: { awsAuthRefresh: "aws sso login" } });
  });

  it("runs with its own tools off, and takes awf's through the prompt", async () => {
    const [awf, workflow] = [claude({ effort: "low" }), asking({ tools: true })];
    let streamed = "";
    const onEvent = (event) => (streamed = event.type === "token" ? event.text : streamed);
    const { output, provider } = await awf.run(workflow, { goal: "--help $(x)" }, { tokens: true, onEvent });
    const { args, system, prompt, limit } = JSON.parse(output as string);
    expect(args.join(" ")).toMatch(
      /--tools {2}--strict-mcp-config --setting-sources= .*--model=sonnet --effort=low/,
    );
    expect([provider, limit, streamed, workflow.calls.length]).toEqual(["claude-cli", "25000", output, 1]);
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
