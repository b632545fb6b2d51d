// Within a step, an agent's requests only grow. Where one cannot, no signed reasoning follows the change.
import { hash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { agent } from "../../src/index.js";
import { acting, calling, logging } from "../support/acting.js";
import { anthropicError, anthropicReply } from "../support/anthropic.js";
import { asking, inOrder } from "../support/asking.js";
import { endpoint, refusal } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const goal = "hello";
const [long] = logging("long", { effect: "none", run: () => "word ".repeat(1400) });
const many = [...Array.from({ length: 30 }, (_, index) => `shop_other${index}`), "shop_pay"];

/**
 * Follows Anthropic's page on preserved thinking: a block's signature covers the instructions, the tools, every earlier
 * message and whatever precedes it in its own. Each step of the script is a tool call or a text.
 */
function signing(stream, script) {
  const sign = ({ system, tools }, messages, blocks) =>
    hash("sha256", JSON.stringify([system, tools, messages, blocks]));
  return ({ body }) => {
    const isForged = body.messages.some(({ content }, turn) =>
      content.some(
        ({ type, signature }, place) =>
          type === "thinking" &&
          signature !== sign(body, body.messages.slice(0, turn), content.slice(0, place)),
      ),
    );
    if (isForged)
      return anthropicError(
        400,
        "invalid_request_error",
        "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
      );
    const step = script.shift();
    if (typeof step === "object" && "status" in step) return step;
    const usage = { input_tokens: Math.ceil(JSON.stringify(body).length / 4), output_tokens: 5 };
    if (typeof step === "string")
      return anthropicReply(stream, [{ type: "text", text: step }], "end_turn", usage);
    const content: object[] = [];
    const think = () =>
      content.push({ type: "thinking", thinking: "Hmm.", signature: sign(body, body.messages, content) });
    think();
    content.push({ type: "text", text: "One moment." });
    think();
    content.push({ type: "tool_use", id: `toolu_${script.length}`, name: step[0], input: step[1] });
    return anthropicReply(stream, content, "tool_use", usage);
  };
}

const thinkingIn = ({ messages }) =>
  messages.flatMap(({ content }) => content).filter(({ type }) => type === "thinking").length;

describe.each([false, true])("with signed thinking and stream %s", (stream) => {
  async function serve(script, options = {}) {
    const { baseUrl, requests } = await endpoint(signing(stream, script));
    const settings = {
      provider: "anthropic" as const,
      baseUrl,
      model: "claude-opus-5-5",
      stream,
      ...options,
    };
    return { settings, bodies: () => requests.map(({ body }) => body) };
  }

  it("a long result and its paging change nothing that was signed", async () => {
    const { settings, bodies } = await serve([
      ["long", { what: 1 }],
      ["read_result", { id: "call10100", offset: 4000 }],
      "ok",
    ]);
    const result = await runtime(settings).run(acting([long], { maxTurns: 3 }), {});
    expect(result).toMatchObject({ output: "ok", usage: { attempts: 3 }, warnings: [] });
    expect(bodies().map(thinkingIn)).toEqual([0, 2, 4]);
    expect(bodies()[2].messages.at(-1).content).toMatchObject([
      { tool_use_id: "toolu_1", content: expect.stringContaining("That is the end") },
    ]);
  });

  it("nor does a tool that is found and called", async () => {
    const { settings, bodies } = await serve([
      ["find_tools", { query: "pay" }],
      ["call_tool", { name: "shop_pay", arguments: { what: 7 } }],
      "ok",
    ]);
    const result = await runtime({ ...settings, tools: many.map((name) => logging(name)[0]) }).run(
      acting(["shop_*"]),
      {},
    );
    expect(result).toMatchObject({
      output: "ok",
      usage: { attempts: 3 },
      effects: [{ tool: "shop_pay", calls: 1 }],
    });
    expect(bodies().map(thinkingIn)).toEqual([0, 2, 4]);
  });

  it("thinking goes when the turns before it are shortened, and later thinking stays", async () => {
    const calls = (...numbers) => numbers.map((what) => ["long", { what }]);
    const { settings, bodies } = await serve([...calls(1, 2, 3, 4), "Notes.", ...calls(5), "ok"], {
      contextTokens: 9000,
      maxOutputTokens: 2000,
    });
    const result = await runtime(settings).run(acting([long], { maxTurns: 10 }), {});
    expect(result).toMatchObject({ output: "ok", usage: { attempts: 7 }, warnings: [] });
    expect(bodies().map(thinkingIn)).toEqual([0, 2, 4, 6, 6, 0, 2]);
  });

  it("thinking goes when a deploy has changed a tool's description", async () => {
    const down = anthropicError(529, "overloaded_error", "Overloaded");
    const { settings, bodies } = await serve([["long", { what: 1 }], down, "ok"], { home: folder() });
    const { run } = await runtime({ ...settings, tools: [long] }).run(acting(["long"]), {});
    const deployed = runtime({ ...settings, tools: [{ ...long, description: "Other words." }] });
    expect(await deployed.resume(run)).toMatchObject({ output: "ok", usage: { attempts: 3 } });
    expect(bodies().map(thinkingIn)).toEqual([0, 2, 0]);
  });

  it("thinking that is refused all the same is dropped, with a warning", async () => {
    const refused = anthropicError(400, "invalid_request_error", "Invalid `signature` in `thinking` block");
    const { settings, bodies } = await serve([["long", { what: 1 }], refused, "ok"]);
    expect(await runtime(settings).run(acting([long]), {})).toMatchObject({
      output: "ok",
      warnings: [expect.stringContaining("refused its own earlier reasoning")],
    });
    expect(bodies().map(thinkingIn)).toEqual([0, 2, 0]);
  });
});

it("stale reasoning keeps what Gemini and DeepSeek require of a tool call", async () => {
  const google = { type: "reasoning.encrypted", format: "google-gemini-v1", data: "x" };
  const extra_content = { google: { thought_signature: "sig" } };
  const call = {
    toolCalls: [{ name: "long", args: { what: 1 }, more: { extra_content } }],
    message: {
      reasoning_content: "Hmm.",
      reasoning_details: [{ type: "reasoning.text", signature: "s" }, google],
    },
  };
  const { baseUrl, requests } = await endpoint(inOrder(call, refusal("down", 503), "ok"));
  const settings = { baseUrl, home: folder() };
  const { run } = await runtime({ ...settings, tools: [long] }).run(acting(["long"]), {});
  await runtime({ ...settings, tools: [{ ...long, description: "Other words." }] }).resume(run);
  expect(requests[2].body.messages[2]).toMatchObject({
    reasoning_content: "",
    reasoning_details: [google],
    tool_calls: [{ extra_content }],
  });
});

describe("the last turn of a tool loop", () => {
  const look = { toolCalls: [{ name: "look", args: {} }] };
  const hasHistory = ({ messages }) => messages.some(({ role }) => role === "tool");

  it("keeps the tools, and allows no call", async () => {
    const { baseUrl, requests } = await endpoint(({ body }) => (body.tool_choice === "none" ? "ok" : look));
    expect((await runtime({ baseUrl }).run(asking({ tools: true }), { goal })).output).toBe("ok");
    const [first, , last] = requests.map(({ body }) => body);
    expect(last).toMatchObject({ tools: first.tools, tool_choice: "none" });
    expect(last.messages.slice(0, 2)).toEqual(first.messages);
  });

  it("is answered through LiteLLM and Bedrock, which take neither a tool_choice of none nor calls without tools", async () => {
    const { baseUrl, requests } = await endpoint(({ body }) => {
      if (body.tool_choice === "none")
        return refusal(
          "litellm.UnsupportedParamsError: Bedrock doesn't support tool_choice=none. To drop it from the call, set `litellm.drop_params = True.`",
        );
      if (hasHistory(body) && !body.tools)
        return refusal(
          "litellm.UnsupportedParamsError: Bedrock doesn't support tool calling without `tools=` param specified.",
        );
      return body.tools ? look : "ok";
    });
    const awf = runtime({ baseUrl });
    expect(await awf.run(asking({ tools: true }), { goal })).toMatchObject({
      output: "ok",
      usage: { attempts: 4 },
      warnings: [],
    });
    expect(requests[3].prompt).toMatch(/seen 2\n\nYou cannot call any more tools/);
    expect((await awf.run(asking({ tools: true }), { goal })).usage.attempts).toBe(3);
  });

  it("has no tools once a server has been seen to ignore tool_choice", async () => {
    const { baseUrl } = await endpoint(({ body }) => (body.tools ? look : "ok"));
    const awf = runtime({ baseUrl });
    const workflow = asking({ tools: true });
    expect(await awf.run(workflow, { goal })).toMatchObject({
      output: "ok",
      usage: { calls: 3, attempts: 4 },
    });
    expect(workflow.calls).toHaveLength(2);
    expect((await awf.run(workflow, { goal })).usage.attempts).toBe(3);
  });

  it("keeps its schema where that cannot stand beside tools", async () => {
    const { baseUrl, requests } = await endpoint(({ body }) => {
      if (body.tools && body.response_format)
        return refusal("json mode cannot be combined with tool/function calling");
      return body.tools ? look : '{"answer": 4}';
    });
    expect(
      (await runtime({ baseUrl }).run(asking({ tools: true, answer: z.number() }), { goal })).output,
    ).toBe(4);
    expect(requests.at(-1)?.body.response_format.type).toBe("json_schema");
  });
});

describe("call_tool", () => {
  const viaCaller = (name, args) => [["call_tool", { name, arguments: args }]] as [string, any][];

  it("is approved and denied as the tool that it names, and reaches only the agent's own", async () => {
    const [secret, log] = logging("secret");
    const tools = [...many.map((name) => logging(name)[0]), secret];
    const model = calling(
      viaCaller("secret", { what: 1 }),
      viaCaller("shop_other1", {}),
      viaCaller("shop_pay", '{"what":2}'),
    );
    const awf = runtime({ model, tools, permissions: { ask: ["shop_pay"], deny: ["shop_other1"] } });
    const { waiting } = await awf.run(acting(["shop_*"]), {});
    expect(waiting).toMatchObject([{ tool: "shop_pay", args: { what: 2 } }]);
    expect((await awf.approve(waiting[0].id)).output).toMatch(
      /no tool "secret".*no tool "shop_other1".*shop_pay 2$/s,
    );
    expect(log).toEqual([]);
  });
});

it("a user's own read_result keeps its name and its work", async () => {
  const model = calling([
    ["read_result", { what: 1 }],
    ["long", { what: 1 }],
  ]);
  const { output } = await runtime({ model }).run(
    agent({ system: "Act.", tools: [logging("read_result")[0], long] }),
    { goal },
  );
  expect(output).toMatch(/^read_result 1 \| word.*call read_result_ with/s);
  expect(model.requests[0].tools).toEqual(["read_result", "long", "read_result_"]);
});
