import { Socket } from "node:net";
import { Readable } from "node:stream";
import { ChatOpenAICompletions } from "@langchain/openai";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { endpoint } from "../support/endpoint.js";
import { runtime } from "../support/scratch.js";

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
    [
      { status: 401, content: "Bad key secret-key" },
      "endpoint",
      /401 Bad key \[key\]\. Check the key, AWF_API_KEY/,
    ],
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

describe("a reply that is not whole", () => {
  const refusal = {
    choices: [{ finish_reason: "stop", message: { role: "assistant", content: null, refusal: "No." } }],
  };
  it.each([
    [{ content: "Half", finish: "content_filter" }, /content_filter.*Half/],
    [{ raw: refusal }, /refusal.*It said: No/],
    [{ status: 307 }, /redirects/],
  ])("fails the run: %j", async (answer, reason) => {
    expect((await ask(() => answer)).result).toMatchObject({
      status: "failed",
      reason: expect.stringMatching(reason),
    });
  });

  it("is not done for being watched", async () => {
    const { awf } = await ask(() => ({ content: "Half", finish: "length" }));
    const stream = await awf
      .compile(asking(z.string()))
      .stream({ goal: "g" }, { streamMode: ["messages", "values"] });
    const chunks = await Readable.from(stream).toArray();
    expect(chunks.at(-1)[1]).toMatchObject({ status: "exhausted", code: "cut_off" });
    expect(chunks.find(([mode]) => mode === "messages")[1][0].text).toBe("Half");
  });
});

describe("a field's type", () => {
  it("with a rule for its text is told to the model, repaired, and filled offline", async () => {
    const workflow = asking(z.string().max(5));
    const model = scriptedModel([{ json: { answer: "Too long" } }, { json: { answer: "Short" } }]);
    expect((await runtime({ model }).run(workflow, { goal: "g" })).output).toBe("Short");
    expect((await runtime().run(asking(z.email()), { goal: "g" })).status).toBe("done");
  });

  it("may refer to a named part, but not to itself", async () => {
    const model = scriptedModel([{ json: { answer: [{ n: 1 }] } }]);
    const workflow = asking(z.array(z.object({ n: z.number() }).meta({ id: "Part" })));
    expect((await runtime({ model }).run(workflow, { goal: "g" })).output).toEqual([{ n: 1 }]);
    const tree = z.object({ children: z.lazy(() => z.array(tree)) });
    expect(() => asking(tree)).toThrow(/cannot hold itself/);
  });

  it.each([z.string().regex(/a/i), z.coerce.number(), z.number().catch(1)])(
    "is refused if storing would change it",
    (type) => {
      expect(() => asking(type)).toThrow(/has no JSON Schema/);
    },
  );

  it("is read from a code fence when a ChatOpenAI is passed in", async () => {
    const { baseUrl } = await endpoint(() => '```json\n{"answer": 4}\n```');
    const model = new ChatOpenAICompletions({ apiKey: "none", configuration: { baseURL: baseUrl } });
    expect((await runtime({ model }).run(asking(z.number()), { goal: "g" })).output).toBe(4);
  });
});
