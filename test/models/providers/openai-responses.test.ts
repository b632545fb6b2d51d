// The mock follows the types and events of OpenAI's own client, and its errors are worded as users have reported them.
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { asking, inOrder } from "../../support/asking.js";
import { endpoint, refusal } from "../../support/endpoint.js";
import { folder, runtime } from "../../support/scratch.js";

const goal = "hello";
const usage = {
  input_tokens: 100,
  input_tokens_details: { cached_tokens: 60, cache_write_tokens: 10 },
  output_tokens: 20,
  output_tokens_details: { reasoning_tokens: 5 },
  total_tokens: 120,
};
const reasoning = { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "gAAAA" };
const message = (text, phase?) => ({
  type: "message",
  id: "msg_1",
  role: "assistant",
  status: "completed",
  phase,
  content: [{ type: "output_text", text, annotations: [] }],
});
const call = {
  type: "function_call",
  id: "fc_1",
  call_id: "call_1",
  name: "look",
  arguments: '{"at":"x"}',
  status: "completed",
};
const TOOLS_NEED_RESPONSES =
  "Function tools with reasoning_effort are not supported for gpt-6-astra in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

describe.each([false, true])("the Responses API, with stream %s", (stream) => {
  function answer(output, more = {}) {
    const response = {
      id: "resp_1",
      object: "response",
      status: "completed",
      error: null,
      output,
      usage,
      ...more,
    };
    const events = [
      { type: "response.created", response: { ...response, status: "in_progress", output: [], usage: null } },
      ...output.flatMap((item) => [
        ...(item.content ?? []).map(({ text }) => ({ type: "response.output_text.delta", delta: text })),
        { type: "response.output_item.done", item },
      ]),
      { type: `response.${response.status}`, response },
    ];
    return stream ? { events } : { raw: response };
  }
  const said = (text) => answer([message(text)]);

  async function ask(respond, workflow = asking({ tools: true }), options: object = { api: "responses" }) {
    const { baseUrl, requests } = await endpoint(respond);
    const settings = { baseUrl, model: "gpt-6-astra", stream, home: folder(), ...options };
    const awf = runtime(settings);
    let streamed = "";
    const onEvent = (event) => (streamed += event.type === "token" ? event.text : "");
    const result = await awf.run(workflow, { goal }, { tokens: true, onEvent });
    return {
      result,
      awf,
      settings,
      requests,
      streamed,
      paths: () => requests.map(({ url }) => url.slice(4)),
    };
  }

  it("calls a tool, carries its reasoning to the next turn, also after a resume, and counts the usage", async () => {
    const workflow = asking({ tools: true });
    const first = answer([reasoning, message("Looking.", "commentary"), call]);
    const last = answer([message("Nearly.", "commentary"), message("ok", "final_answer")]);
    const { result, settings, requests } = await ask(inOrder(first, refusal("down", 503), last), workflow, {
      api: "responses",
      effort: "high",
    });
    const awf = runtime(settings);
    awf.compile(workflow);
    expect(await awf.resume(result.run)).toMatchObject({ output: "ok", warnings: [] });
    expect(workflow.calls).toEqual([{ at: "x" }]);
    expect(requests[0].body).toMatchObject({
      store: false,
      include: ["reasoning.encrypted_content"],
      reasoning: { effort: "high" },
      max_output_tokens: 25_000,
      tools: [{ type: "function", name: "look", strict: false }, { name: "read_result" }],
    });
    expect(requests[2].body.input).toEqual([
      { role: "system", content: "Help." },
      { role: "user", content: goal },
      reasoning,
      { role: "assistant", content: "Looking.", phase: "commentary" },
      { type: "function_call", call_id: "call_1", name: "look", arguments: '{"at":"x"}' },
      { type: "function_call_output", call_id: "call_1", output: "seen 1" },
    ]);
    expect(await awf.usage()).toMatchObject([
      {
        uncachedTokens: 60,
        cacheReadTokens: 120,
        cacheWriteTokens: 20,
        outputTokens: 40,
        reasoningTokens: 10,
      },
    ]);
  });

  it("asks for a structured reply, and streams its text", async () => {
    const { result, requests, streamed } = await ask(
      () => said('{"answer": 4}'),
      asking({ answer: z.number() }),
    );
    expect({ output: result.output, streamed }).toEqual({
      output: 4,
      streamed: stream ? '{"answer": 4}' : "",
    });
    expect(requests[0].body.text.format).toMatchObject({
      type: "json_schema",
      strict: true,
      schema: { required: ["answer"] },
    });
  });

  it("is chosen by an address that ends in /responses, and sends images", async () => {
    const { baseUrl, requests } = await endpoint(() => said("ok"));
    const cwd = folder({ "a.gif": Buffer.from("R0lGODlh", "base64") });
    await runtime({ baseUrl: `${baseUrl}/responses`, stream, cwd }).run(asking(), {
      goal,
      files: ["a.gif"],
    } as any);
    expect(requests[0].url).toBe("/v1/responses");
    expect(requests[0].body.input[1].content[0]).toMatchObject({
      type: "input_image",
      image_url: "data:image/gif;base64,R0lGODlh",
    });
  });

  it.each([
    [
      "cut_off",
      answer([message("Half"), call], {
        status: "incomplete",
        incomplete_details: { reason: "max_output_tokens" },
      }),
    ],
    ["cut_off", answer([message("Half")], { usage: { input_tokens: 9, output_tokens: 25_000 } })],
    [
      "bad_reply",
      answer([message("Half")], { status: "incomplete", incomplete_details: { reason: "content_filter" } }),
    ],
    ["bad_reply", answer([{ ...message(""), content: [{ type: "refusal", refusal: "No." }] }])],
    ["bad_reply", answer([message("I will look.", "commentary")])],
    ["unavailable", answer([], { status: "failed", error: { code: "server_error", message: "Oops" } })],
    ["unavailable", { ...said("Half"), breakOff: true, ...(!stream && { raw: {} }) }],
  ])("ends as %s on a reply that is not whole (%#)", async (code, reply) => {
    const workflow = asking({ tools: true });
    expect({ code: (await ask(() => reply, workflow)).result.code, calls: workflow.calls }).toEqual({
      code,
      calls: [],
    });
  });

  it("does without encrypted reasoning where the model has none", async () => {
    const refused = refusal("Encrypted content is not supported with this model.");
    const { result } = await ask(({ body }) => (body.include ? refused : said("ok")));
    expect(result).toMatchObject({ output: "ok", warnings: [] });
  });

  it.each([
    [refusal(TOOLS_NEED_RESPONSES)],
    [refusal("This model is only supported in v1/responses and not in v1/chat/completions.", 404)],
    [refusal("This is not a chat model and thus not supported in the v1/chat/completions endpoint.", 404)],
    [refusal("The chatCompletion operation does not work with the specified model, gpt-5.1-codex.")],
    [refusal('model "gpt-5.5" is not accessible via the /chat/completions endpoint')],
  ])("is moved to after %j, with its reasoning on, and later processes start there", async (refused) => {
    const respond = ({ url }) => (url.endsWith("/responses") ? said("ok") : refused);
    const { result, settings, requests, paths } = await ask(respond, undefined, {});
    expect(result).toMatchObject({ output: "ok", warnings: [] });
    await runtime(settings).run(asking({ tools: true }), { goal });
    expect(paths()).toEqual(["chat/completions", "responses", "responses"]);
    expect(JSON.stringify(requests.map(({ body }) => body))).not.toContain('"none"');
  });

  it.each([
    ["the server lacks it", {}, ["chat/completions", "responses", "chat/completions"]],
    ["the user has chosen chat completions", { api: "chat" }, ["chat/completions", "chat/completions"]],
  ])("where %s, reasoning is turned off with a warning", async (_, options, expected) => {
    const respond = ({ url, body }) => {
      if (url.endsWith("/responses")) return refusal("Not Found", 404);
      return body.reasoning_effort === "none" ? "ok" : refusal(TOOLS_NEED_RESPONSES);
    };
    const { result, paths } = await ask(respond, undefined, options);
    expect(result).toMatchObject({
      output: "ok",
      warnings: [expect.stringContaining("reasoning is turned off")],
    });
    expect(paths()).toEqual(expected);
  });
});
