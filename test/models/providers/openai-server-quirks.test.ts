import { setTimeout as sleep } from "node:timers/promises";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { agent } from "../../../src/index.js";
import { asking, inOrder } from "../../support/asking.js";
import { endpoint, never, refusal } from "../../support/endpoint.js";
import { folder, runtime } from "../../support/scratch.js";

const goal = "hello";
const look = (args: unknown = { at: "x" }, more = {}) => ({ toolCalls: [{ name: "look", args, more }] });

describe.each([false, true])("with stream %s", (stream) => {
  async function ask(respond, workflow: any = asking(), options = {}, input = {}) {
    const server = await endpoint(respond);
    const settings = {
      baseUrl: server.baseUrl,
      model: "tiny",
      contextTokens: 16_384,
      stream,
      home: folder(),
      ...options,
    };
    const awf = runtime(settings);
    const result = await awf.run<object, any>(workflow, { goal, ...input });
    return { ...result, ...server, awf, settings, bodies: server.requests.map(({ body }) => body) };
  }

  it.each([
    ['Sure!\n```json\n{"answer": 4}\n```'],
    ['<think>{"answer": 5}</think>\n{"answer": 4}'],
    ['Maybe {"answer": 5}.\n</think>\n{"answer": 4}'],
    [
      {
        message: {
          content: [
            { type: "thinking", thinking: "5" },
            { type: "text", text: '{"answer": 4}' },
          ],
        },
      },
    ],
  ])("%j is read with no repair", async (reply) => {
    const { output, bodies } = await ask(() => reply, asking({ answer: z.number() }));
    expect(output).toBe(4);
    expect(bodies).toHaveLength(1);
    expect(bodies[0].stream).toEqual(stream);
    expect(bodies[0]).not.toHaveProperty("temperature");
  });

  it("reasoning that came with a tool call goes back untouched, also after a resume, and to no other model", async () => {
    const reasoning = {
      reasoning_content: "Let me look.",
      reasoning_details: [{ type: "reasoning.encrypted", id: "c1", data: "x" }],
    };
    const extra_content = { google: { thought_signature: "sig" } };
    const workflow = asking({ tools: true });
    const script = inOrder(
      { ...look({}, { id: "c1", extra_content }), message: reasoning },
      refusal("down", 503),
      refusal("down", 503),
      "ok",
    );
    const { run, requests, settings } = await ask(script, workflow);
    for (const model of ["other", "tiny"]) {
      const awf = runtime({ ...settings, model });
      awf.compile(workflow);
      await awf.resume(run);
    }
    expect(requests[3].body.messages.slice(2)).toMatchObject([
      { ...reasoning, tool_calls: [{ id: "c1", extra_content }] },
      { tool_call_id: "c1" },
    ]);
    expect(JSON.stringify(requests[2].body)).not.toMatch(/reasoning|sig|c1"/);
    expect(workflow.calls).toHaveLength(1);
  });

  it("calls with empty arguments and no id get none and one of ours", async () => {
    const workflow = asking({ tools: true });
    const calls = ["", JSON.stringify('{"at":"y"}')].map((args) => ({
      name: "look",
      args,
      more: { id: undefined },
    }));
    const { bodies } = await ask(inOrder({ toolCalls: calls }, "ok"), workflow);
    const [, , { tool_calls }, ...results] = bodies[1].messages;
    expect(workflow.calls).toEqual([{}, { at: "y" }]);
    expect(results.map(({ tool_call_id }) => tool_call_id)).toEqual(tool_calls.map(({ id }) => id));
    expect(new Set(tool_calls.map(({ id }) => /^[a-z\d]{9}$/.exec(id)?.[0])).size).toBe(2);
  });

  it.each([
    ['I will look.\n<tool_call>\n{"name": "look", "arguments": {"at": "x"}}\n</tool_call>', 2],
    ['```json\n{"name": "look", "parameters": {"at": "x"}}\n```', 2],
    ['[TOOL_CALLS][{"name": "look", "arguments": {"at": "x"}}]', 2],
    ['<function=look>{"at": "x"}</function>', 2],
    ["<tool_call>\n<function=look>\n<parameter=at>x</parameter>\n</function>\n</tool_call>", 2],
  ])("the call %j in ordinary text is never the answer", async (text, calls) => {
    const workflow = asking({ tools: true });
    expect(await ask(() => text, workflow)).toMatchObject({
      status: "failed",
      code: "bad_reply",
      output: null,
    });
    expect(workflow.calls).toEqual(Array(calls).fill({ at: "x" }));
  });

  it.each([
    [
      "OpenAI",
      "max_tokens",
      {
        error: {
          message:
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        },
      },
    ],
    [
      "OpenAI",
      "temperature",
      { error: { message: "Unsupported value: 'temperature' does not support 0.7 with this model." } },
    ],
    [
      "Azure",
      "json_schema",
      {
        error: {
          code: "BadRequest",
          message:
            "response_format value as json_schema is enabled only for api versions 2024-08-01-preview and later",
        },
      },
    ],
    ["DeepSeek", "json_schema", { error: { message: "This response_format type is unavailable now" } }],
    ["Ollama", "xhigh", { error: { message: "invalid reasoning value: 'xhigh'" } }],
    ["Ollama", "reasoning_effort", { error: { message: '"tiny" does not support thinking' } }],
    ["vLLM", "response_format", { object: "error", message: "response_format is not supported", code: 400 }],
    ["LM Studio", "response_format", { error: "'response_format.type' must be 'text'" }],
    [
      "OpenAI",
      '"system"',
      {
        error: {
          message: "Unsupported value: 'messages[0].role' does not support 'system' with this model.",
        },
      },
    ],
  ])("%s refusing %s is adapted to, and later processes remember it", async (_, part, raw) => {
    const respond = ({ body }) =>
      JSON.stringify(body).includes(part) ? { status: 400, raw } : '{"answer": 4}';
    const workflow = asking({ answer: z.number() });
    const { output, usage, requests, settings } = await ask(respond, workflow, {
      temperature: 0.7,
      effort: "xhigh",
    });
    expect(output).toBe(4);
    expect(usage.calls).toBe(1);
    expect(usage.attempts).toBe(requests.length);
    const { max_tokens, max_completion_tokens } = requests.at(-1).body;
    expect(max_tokens ?? max_completion_tokens).toBe(8192);
    expect((await runtime(settings).run(workflow, { goal })).usage.attempts).toBe(1);
  });

  it("a server that refuses both names of the limit is not used without one", async () => {
    const respond = ({ body }) =>
      refusal(
        `Unrecognized request argument supplied: ${Object.keys(body).find((key) => key.startsWith("max"))}`,
      );
    expect(await ask(respond)).toMatchObject({
      code: "endpoint",
      reason: expect.stringContaining("no output limit"),
      bodies: { length: 2 },
    });
  });

  it.each([
    [
      "'max_tokens' or 'max_completion_tokens' is too large: 4096. This model's maximum context length is 2048 tokens",
    ],
    ["request (20000 tokens) exceeds the available context size (16384 tokens), try increasing it"],
  ])("the overflow %j is no refused parameter", async (words) => {
    expect(await ask(() => refusal(words))).toMatchObject({
      code: "rejected",
      reason: expect.stringContaining("AWF_CONTEXT_TOKENS"),
      bodies: { length: 1 },
    });
  });

  it.each([[refusal("tiny does not support tools")], [refusal("tools param requires --jinja flag", 500)]])(
    "after %j, tools work through the prompt",
    async (refused) => {
      const respond = ({ body, prompt }) =>
        body.tools
          ? refused
          : prompt.includes("seen 1")
            ? "ok"
            : '<tool_call>{"name":"look","arguments":{}}</tool_call>';
      const { output, warnings, bodies } = await ask(respond, asking({ tools: true }));
      expect(output).toBe("ok");
      expect(warnings).toEqual([expect.stringContaining("describes the tools in the prompt")]);
      expect(bodies[2].messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "user"]);
    },
  );

  it("turns alternate, start with the user and are never empty", async () => {
    const messages = [
      ["assistant", "Hi"],
      ["assistant", ""],
      ["user", "One"],
    ].map(([role, content]) => ({ role, content }));
    const { bodies } = await ask(() => "ok", agent(), {}, { messages });
    expect(bodies[0].messages.slice(1).map(({ role, content }) => `${role}: ${content}`)).toEqual([
      "user: Begin.",
      "assistant: Hi\n\n(nothing)",
      "user: One\n\nhello",
    ]);
  });

  it.each([
    [{ error: { code: 402, message: "Insufficient credits" } }, "endpoint"],
    [{ error: { code: "502", message: "Provider returned error" } }, "unavailable"],
    [{ error: { type: "invalid_request_error", message: "Flagged input" } }, "rejected"],
  ])("%j inside a 200 is classified by its inner error", async (raw, code) => {
    const answer = stream ? { events: [raw] } : { raw };
    expect(await ask(() => answer)).toMatchObject({
      status: "failed",
      code,
      reason: expect.stringContaining(raw.error.message),
    });
  });

  it.each([
    [{ ...look(), finish: "length" }, "cut_off"],
    [{ content: "<think>All of it went on this" }, "bad_reply"],
    [{ content: "" }, "bad_reply"],
    [{ content: "A long reply that breaks off", ...look(), breakOff: true }, "unavailable"],
  ])("%j is never done, and runs no tool", async (answer, code) => {
    const workflow = asking({ tools: true });
    expect((await ask(() => answer, workflow)).code).toEqual(code);
    expect(workflow.calls).toEqual([]);
  });

  it("no usage is estimated, marked and charged", async () => {
    const { awf, run, warnings } = await ask(() => ({ content: "ok", usage: null }));
    expect(await awf.usage({ run })).toMatchObject([{ estimated: 1, outputTokens: 4096 }]);
    expect(warnings).toEqual([expect.stringContaining("estimated")]);
  });

  it.each([
    [
      "OpenAI and OpenRouter",
      {
        prompt_tokens_details: { cached_tokens: 60, cache_write_tokens: 10 },
        completion_tokens_details: { reasoning_tokens: 5 },
      },
      [30, 60, 10, 20, 5],
    ],
    ["DeepSeek", { prompt_cache_hit_tokens: 60, prompt_cache_miss_tokens: 40 }, [40, 60, 0, 20, 0]],
    ["a server that counts reasoning in the total alone", { total_tokens: 150 }, [100, 0, 0, 50, 30]],
  ])(
    "the usage of %s means the same",
    async (_, details, [
      uncachedTokens,
      cacheReadTokens,
      cacheWriteTokens,
      outputTokens,
      reasoningTokens,
    ]) => {
      const prices = { tiny: { input: 10, output: 100, cacheRead: 1, cacheWrite: 20 } };
      const [row] = await (
        await ask(() => ({ content: "ok", usage: [100, 20], details }), asking(), { prices })
      ).awf.usage();
      expect(row).toMatchObject({
        uncachedTokens,
        cacheReadTokens,
        cacheWriteTokens,
        outputTokens,
        reasoningTokens,
        peakContext: 100,
      });
      expect(row.usd).toBeCloseTo(
        (uncachedTokens * 10 + cacheReadTokens + cacheWriteTokens * 20 + outputTokens * 100) / 1e6,
        12,
      );
    },
  );

  it("far fewer prompt tokens than were sent give a warning with the fix", async () => {
    const warningsAt = async (tokens) =>
      (await ask(() => ({ content: "ok", usage: [tokens, 1] }), asking(), {}, { goal: "word ".repeat(8000) }))
        .warnings;
    expect(await warningsAt(2050)).toEqual([expect.stringContaining("OLLAMA_CONTEXT_LENGTH")]);
    expect(await warningsAt(8000)).toEqual([]);
  });

  it("only awf's deadline applies to a slow model", async () => {
    const usual = getGlobalDispatcher();
    setGlobalDispatcher(new Agent({ headersTimeout: 1 }));
    onTestFinished(() => setGlobalDispatcher(usual));
    expect((await ask(() => sleep(1500, "ok"))).output).toBe("ok");
    const late = await ask(never, asking(), { requestTimeout: 0.2, retries: 3 });
    expect(late).toMatchObject({
      code: "unavailable",
      reason: expect.stringContaining("AWF_REQUEST_TIMEOUT"),
      usage: { attempts: 1 },
    });
  });

  it("images go to a model that takes them, and are left out with a warning for one that does not", async () => {
    const options = [
      asking(),
      { cwd: folder({ "a.PNG": Buffer.from("R0lGODlh", "base64") }) },
      { files: ["a.PNG"] },
    ] as const;
    const { prompt } = (await ask(() => "ok", ...options)).requests[0];
    expect(prompt[0]).toEqual({ type: "image_url", image_url: { url: "data:image/gif;base64,R0lGODlh" } });
    const blind = await ask(
      (request) =>
        Array.isArray(request.prompt) ? refusal("image input is not supported - hint: mmproj", 500) : "ok",
      ...options,
    );
    expect(blind.output).toBe("ok");
    expect(blind.warnings).toEqual([expect.stringContaining("takes no images")]);
  });

  it.each(["anything", "not-needed", "lm-studio", "sk-no-key-required", "12345678"])(
    "the placeholder key %s never rewrites an answer",
    async (apiKey) => {
      expect((await ask(() => `Ask me ${apiKey}.`, asking(), { apiKey })).output).toBe(`Ask me ${apiKey}.`);
    },
  );

  it.each([
    [
      { prompt_tokens: "120", completion_tokens: "7", total_tokens: "127" },
      { inputTokens: 120, outputTokens: 7 },
    ],
    [
      { prompt_tokens: 119.5, prompt_tokens_details: { cached_tokens: "500" } },
      { inputTokens: 120, cacheReadTokens: 120 },
    ],
    [{ prompt_tokens: -1 }, { estimated: 1 }],
    [{ completion_tokens: "many" }, { estimated: 1 }],
  ])("the usage %j counts as %j", async (details, counted) => {
    const { status, awf } = await ask(() => ({ content: "ok", details }), asking(), { model: "gpt-4o" });
    expect({ status, usage: await awf.usage() }).toMatchObject({ status: "done", usage: [counted] });
  });

  it("a key that the endpoint repeats reaches no result", async () => {
    const options = { apiKey: "sk-very-secret" };
    const results = [
      await ask(() => refusal("Bad key sk-very-secret", 401), asking(), options),
      await ask(() => "Yours is sk-very-secret", asking(), options),
    ];
    expect(results.map(({ reason, output }) => reason ?? output)).toEqual([
      expect.stringContaining("Bad key [key]"),
      "Yours is [key]",
    ]);
  });
});

describe("a stream with no finish_reason", () => {
  const text = { choices: [{ delta: { content: "ok" } }] };
  const usage = (completion_tokens) => ({ choices: [], usage: { prompt_tokens: 9, completion_tokens } });

  it.each([
    ["is whole with its usage and [DONE]", [text, usage(1), "[DONE]"], null],
    ["is cut off at its limit", [text, usage(4096), "[DONE]"], "cut_off"],
    ["has broken off without [DONE]", [text, usage(1)], "unavailable"],
    ["has broken off without its usage", [text, "[DONE]"], "unavailable"],
  ])("%s", async (_, events, code) => {
    const { baseUrl } = await endpoint(() => ({ events }));
    expect((await runtime({ baseUrl, stream: true }).run(asking(), { goal })).code).toBe(code);
  });
});

it.each([
  [{ message: "You exceeded your current quota. Please retry in 38.8s." }, "39 s"],
  [
    {
      message: "Quota exceeded.",
      details: [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "26s" }],
    },
    "26 s",
  ],
  [{ message: "Rate limit reached. Please try again in 1m43.2s. Visit the docs." }, "104 s"],
  [{ message: "Rate limit reached. Please try again in 5500ms." }, "5.5 s"],
  [{ message: "Requests have exceeded the call rate limit. Please retry after 45 seconds." }, "45 s"],
])("the 429 %j is waited out for %s", async (error, wait) => {
  const { baseUrl } = await endpoint(() => ({ status: 429, raw: { error } }));
  const stop = new AbortController();
  const delays: string[] = [];
  const onEvent = (event) => event.type === "delay" && delays.push(event.message) && stop.abort();
  await runtime({ baseUrl, retries: 3 }).run(asking(), { goal }, { signal: stop.signal, onEvent });
  expect(delays).toEqual([expect.stringContaining(`Trying again in ${wait}.`)]);
});
