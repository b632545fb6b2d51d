import { Socket } from "node:net";
import { ChatOpenAICompletions } from "@langchain/openai";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { defineWorkflow } from "../src/index.js";
import { scriptedModel } from "../src/testing.js";
import { endpoint } from "./support/endpoint.js";
import { runtime } from "./support/scratch.js";

const asking = (answer, tools: string[] = []) =>
  defineWorkflow({
    name: "ask",
    input: { goal: "string", text: z.string().optional() },
    state: { answer },
    output: "answer",
    start: "ask",
    nodes: {
      ask: { agent: { system: "Help." }, prompt: "{{goal}}{{text}}", tools, writes: "answer", next: "done" },
    },
  });

async function ask(respond, workflow = asking(z.string()), options = {}) {
  const server = await endpoint(respond);
  const awf = runtime({ baseUrl: server.baseUrl, model: "tiny", ...options });
  return { ...server, awf, result: await awf.run(workflow, { goal: "hello" }) };
}

describe("an OpenAI-compatible endpoint", () => {
  it("gets the model, the key and an output limit, and its count is the run's usage", async () => {
    const { result, requests } = await ask(() => ({ content: "hi", usage: [11, 3] }), undefined, {
      apiKey: "secret-key",
    });
    expect(requests[0].headers.authorization).toBe("Bearer secret-key");
    expect(requests[0].body).toEqual({
      model: "tiny",
      stream: false,
      max_tokens: 4096,
      messages: [
        { role: "system", content: "Help." },
        { role: "user", content: "hello" },
      ],
    });
    expect(result).toMatchObject({
      output: "hi",
      provider: "openai",
      usage: { calls: 1, inputTokens: 11, outputTokens: 3, usd: null },
    });
  });

  it("is asked for a JSON Schema, and a reply that ignores it is counted and repaired", async () => {
    const replies = ["three", '{"answer": 3}'];
    const { result, requests } = await ask(() => replies.shift(), asking(z.number()));
    expect(requests[0].body.response_format).toMatchObject({
      type: "json_schema",
      json_schema: { strict: true, schema: { required: ["answer"] } },
    });
    expect(result).toMatchObject({ output: 3, usage: { calls: 2, attempts: 2 } });
  });

  it("can call tools, with every call answered under one id", async () => {
    const replies = [
      {
        toolCalls: [
          { name: "calculator", args: { expression: "6*7" } },
          { name: "calculator", args: "{oops" },
        ],
      },
      "42",
    ];
    const { requests } = await ask(() => replies.shift(), asking(z.string(), ["calculator"]));
    const [assistant, ...results] = requests[1].body.messages.slice(2);
    expect(results.map(({ content }) => content)).toEqual([
      "42",
      "Error: the arguments are not a JSON object.",
    ]);
    expect(results.map(({ tool_call_id }) => tool_call_id)).toEqual(assistant.tool_calls.map(({ id }) => id));
  });

  it.each([
    [{ status: 401, content: "Bad key secret-key" }, "endpoint", /401 Bad key \[key\]\. Check AWF_API_KEY/],
    [{ status: 500, content: "On fire" }, "unavailable", /500 On fire/],
    [{ status: 400, content: "Too long" }, "rejected", /400 Too long/],
    [{ raw: { error: { message: "Inner words" } } }, "unavailable", /Inner words/],
  ])("reports %j after one request, with no offline text", async (answer, code, reason) => {
    const { result, requests } = await ask(() => answer, undefined, { apiKey: "secret-key" });
    expect(result).toMatchObject({
      status: "failed",
      code,
      output: null,
      resumable: true,
      reason: expect.stringMatching(reason),
      usage: { calls: 0, attempts: 1 },
    });
    expect(requests).toHaveLength(1);
  });

  it("is never done on a cut-off reply, keeps the text, and asks again only under a higher limit", async () => {
    const { result, awf, requests } = await ask(() => ({ content: "so far", finish: "length" }));
    expect(result).toMatchObject({ status: "exhausted", code: "cut_off", output: "so far" });
    await awf.resume(result.run);
    expect(requests).toHaveLength(1);
  });

  it("is never sent half of a surrogate pair", async () => {
    const replies = [
      { content: "a\ud83d", toolCalls: [{ name: "calculator", args: { expression: "\udc00" } }] },
      "ok",
    ];
    const { requests } = await ask(() => replies.shift(), asking(z.string(), ["calculator"]));
    expect(requests[1].body.messages[2].content).toBe("a\ufffd");
    expect(JSON.stringify(requests[1].body)).not.toMatch(/\\ud[89a-f]/);
  });

  it("has a reply without usage estimated, and marked so", async () => {
    const { result, awf } = await ask(() => ({ content: "hi", usage: null }));
    expect(result.usage.inputTokens).toBeGreaterThan(10);
    expect(await awf.usage(result.run)).toMatchObject([{ agent: "ask", estimated: 1 }]);
  });
});

it("runs on a LangChain chat model passed in code", async () => {
  const { baseUrl } = await endpoint(() => "from mine");
  const model = new ChatOpenAICompletions({
    model: "mine",
    apiKey: "x",
    configuration: { baseURL: baseUrl },
  });
  expect(await runtime({ model }).run(asking(z.string()), { goal: "hello" })).toMatchObject({
    status: "done",
    output: "from mine",
  });
});

describe("the offline model", () => {
  it("opens no socket", async () => {
    const connect = vi.spyOn(Socket.prototype, "connect");
    onTestFinished(() => connect.mockRestore());
    expect((await runtime().run("supervisor", { goal: "What is a budget?" })).status).toBe("done");
    expect(connect).not.toHaveBeenCalled();
  });

  it("selects the sentences that bear on the goal, the best first", async () => {
    const text =
      "Cats sleep for most of the day. Green tea is brewed at eighty degrees. Black tea comes from the same plant.";
    const { output } = await runtime().run(asking(z.string()), { goal: "How is green tea brewed?", text });
    expect(output).toMatch(/^- Green tea is brewed at eighty degrees\./);
    expect(output).not.toContain("Cats");
  });

  it.each([
    [z.object({ pick: z.enum(["a", "b"]), ok: z.boolean(), nothing: z.null(), fixed: z.literal(4) })],
    [z.array(z.string().min(60).max(70)).min(3).max(4)],
    [z.tuple([z.int().min(3), z.number().gt(0).lt(0.5), z.int().negative().multipleOf(5)])],
    [
      z.object({
        when: z.iso.date(),
        mail: z.email(),
        either: z.union([z.number(), z.string()]),
        maybe: z.string().nullable(),
      }),
    ],
  ])("fills a schema", async (schema) => {
    const result = await runtime().run(asking(schema), { goal: "tea", text: "Tea is hot." });
    expect(result).toMatchObject({ status: "done", usage: { calls: 1 } });
    expect(schema.safeParse(result.output).success).toBe(true);
  });
});

describe("the scripted model", () => {
  it("fails a run that asks for more than the script has, and a test that used less", async () => {
    const result = await runtime({ model: scriptedModel([]) }).run(asking(z.string()), { goal: "a" });
    expect(result.reason).toContain("no reply for request 1");
    expect(() => scriptedModel(["unused"]).assertFinished()).toThrow("1 step");
  });
});
