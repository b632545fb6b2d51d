// The answers of Ollama and llama.cpp are shortened from those of the real servers. The others follow their documentation.

import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { agent, parallel } from "../../src/index.js";
import { fetchServerInfo } from "../../src/models/server-info.js";
import { acting, logging } from "../support/acting.js";
import { asking, inOrder } from "../support/asking.js";
import { endpoint, never, refusal } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const goal = "hello";
const model = "deepseek-r1:8b";
const listing = (entry) => ({ "/v1/models": { object: "list", data: [{ id: model, ...entry }] } });
const ollama = (show = {}, context_length = 4096) => ({
  ...listing({ owned_by: "library" }),
  "/api/show": { capabilities: ["completion", "tools"], ...show },
  "/api/generate": { done: true, done_reason: "load" },
  "/api/ps": {
    models: [
      { name: "other:latest", context_length: 32_768 },
      { name: model, context_length },
    ],
  },
});
const llamaCpp = (chat_template_caps = {}) => ({
  ...listing({ id: "model.gguf", owned_by: "llamacpp" }),
  "/props": { default_generation_settings: { n_ctx: 6000 }, chat_template_caps },
});
const lmStudio = {
  ...listing({ owned_by: "organization_owner" }),
  "/api/v1/models": {
    models: [
      {
        key: model,
        max_context_length: 131_072,
        loaded_instances: [{ id: model, config: { context_length: 5000 } }],
      },
    ],
  },
};

async function serve(about, respond: any = () => "ok", options = {}) {
  const server = await endpoint(respond, about);
  return { ...server, awf: runtime({ baseUrl: server.baseUrl, model, ...options }) };
}

describe("a model's window and price", () => {
  it.each([
    ["Ollama", ollama(), 4096],
    ["llama.cpp", llamaCpp(), 6000],
    ["LM Studio", lmStudio, 5000],
    ["vLLM", listing({ owned_by: "vllm", max_model_len: 7000 }), 7000],
    ["SGLang", listing({ owned_by: "sglang", max_model_len: 7000 }), 7000],
  ])("come from %s, and not from the name", async (_, about, contextTokens) => {
    const { awf, requests } = await serve(about);
    const result = await awf.run(asking(), { goal }, { caps: { maxUsd: 0 } });
    expect(result).toMatchObject({ status: "done", usage: { usd: 0 }, warnings: [] });
    expect(await awf.models()).toMatchObject([{ contextTokens }]);
    expect(requests[0].body.max_tokens).toBe(contextTokens / 2);
  });

  it("are not guessed from a local name where the server says nothing, and the run says what it assumed", async () => {
    const { awf } = await serve({});
    expect(await awf.run(asking(), { goal })).toMatchObject({
      usage: { usd: null },
      warnings: [expect.stringMatching(/awf assumes 16,384 tokens. Set AWF_CONTEXT_TOKENS/)],
    });
  });

  it.each([
    ["a local proxy", listing({ id: "gpt-4o", owned_by: "openai" }), "gpt-4o", "bundled"],
    ["a gateway that also has a model of vLLM", listing({ owned_by: "vllm" }), "gpt-4o", "bundled"],
    ["a gateway that also has Ollama's routes", { "/api/ps": { models: [] } }, "gpt-4o", "bundled"],
    ["Ollama's cloud", ollama({ remote_host: "https://ollama.com:443" }), model, "none"],
  ])("do not make a model behind %s free", async (_, about, model, source) => {
    const { awf } = await serve(about, undefined, { model });
    expect((await awf.prices()).models).toMatchObject([{ source }]);
  });

  it("can be lowered by a setting and not raised, and the user's own price holds", async () => {
    const prices = { [model]: { input: 1, output: 1 } };
    const [low, high] = [
      await serve(ollama(), undefined, { contextTokens: 3000, prices }),
      await serve(ollama(), undefined, { contextTokens: 9000 }),
    ];
    expect([...(await low.awf.models()), ...(await high.awf.models())]).toMatchObject([
      { contextTokens: 3000 },
      { contextTokens: 4096 },
    ]);
    expect((await low.awf.run(asking(), { goal })).usage.usd).toBeGreaterThan(0);
    expect((await high.awf.run(asking(), { goal })).warnings).toEqual([
      expect.stringContaining("larger AWF_CONTEXT_TOKENS is not used"),
    ]);
  });

  it("are asked for once, with the key. Only a run or its plan has the model loaded, and a replay asks nothing", async () => {
    const home = folder();
    const { awf, questions, baseUrl } = await serve(ollama(), undefined, { apiKey: "k", home });
    const loads = () => questions.filter(({ url }) => url === "/api/generate").length;
    await awf.models();
    expect(loads()).toBe(0);
    await awf.run(asking(), { goal });
    const { run } = await awf.run(asking(), { goal });
    expect(loads()).toBe(1);
    expect(new Set(questions.splice(0).map(({ headers }) => headers.authorization))).toEqual(
      new Set(["Bearer k"]),
    );
    expect((await runtime({ home, baseUrl, model }).replay(run)).matches).toBe(true);
    expect(questions).toEqual([]);
  });
});

describe("a prompt that Ollama would cut", () => {
  const cut = {
    status: "failed",
    code: "rejected",
    output: null,
    reason: expect.stringMatching(/4,096 tokens.*OLLAMA_CONTEXT_LENGTH/),
  };
  const history = (content) => [
    { role: "user" as const, content },
    { role: "assistant" as const, content: "I see." },
  ];

  it("is not sent where that is sure", async () => {
    const { awf, requests } = await serve(ollama());
    expect(await awf.run(asking(), { goal: "word ".repeat(10_000) })).toMatchObject(cut);
    expect(requests).toEqual([]);
  });

  it.each([
    ["fills the window", { goal: "0x1f, ".repeat(800) }, [4096, 5]],
    ["leaves the reply too little room", { goal: "word ".repeat(3000) }, [3900, 500]],
    ["has lost a long message", { goal, messages: history("word ".repeat(3500)) }, [30, 5]],
    ["has lost a message of digits", { goal, messages: history("1".repeat(4200)) }, [30, 5]],
  ])(
    "fails the step where the count shows that it %s, and a resume does not pay again",
    async (_, input, usage) => {
      const { awf, requests } = await serve(ollama(), () => ({ content: "ok", usage }));
      const result = await awf.run(agent(), input);
      expect(result).toMatchObject(cut);
      await awf.resume(result.run);
      expect(requests).toHaveLength(1);
    },
  );

  it.each([
    [
      "may have lost a short message",
      { goal: "word ".repeat(3000), messages: history("word ".repeat(300)) },
      [3900, 5],
    ],
    ["is just half of the window", { goal: "1234,".repeat(1000) }, [2050, 5]],
  ])("gives a warning where it %s", async (_, input, usage) => {
    const { awf } = await serve(ollama(), () => ({ content: "ok", usage }));
    expect((await awf.run(agent(), input)).warnings).toEqual([
      expect.stringContaining("may have dropped the start"),
    ]);
  });

  it.each([[ollama()], [{}]])("is not seen in 20 KB of Russian with few tokens (%#)", async (about) => {
    const russian = "Правительство рассматривает предложения относительно финансирования. ".repeat(155);
    const { awf } = await serve(about, () => ({ content: "ok", usage: [1700, 5] }), { contextTokens: 4096 });
    expect(await awf.run(asking(), { goal: russian })).toMatchObject({ status: "done", warnings: [] });
  });

  it("is asked again by a retry, once the window is larger", async () => {
    const [home, about] = [folder(), ollama()];
    const { awf, baseUrl } = await serve(about, undefined, { home });
    const { run } = await awf.run(agent(), { goal: "word ".repeat(10_000) });
    Object.assign(about, ollama({}, 32_768));
    expect((await runtime({ home, baseUrl, model }).resume(run, { retryFailed: true })).output).toBe("ok");
  });

  it("is avoided in a tool loop, whose results are shortened to what the window has left", async () => {
    const [long] = logging("long", { effect: "none", run: () => "word ".repeat(1100) });
    const call = { toolCalls: [{ name: "long", args: { what: 1 } }], usage: [2500, 20] };
    const { awf, requests } = await serve(ollama(), inOrder(call, "ok"));
    const { run } = await awf.run(acting([long]), {});
    const { content } = requests[1].body.messages.at(-1);
    expect(content).toContain("call read_result");
    expect(content.length).toBeLessThanOrEqual(3 * (4096 - 2520 - 1024));
    expect((await awf.replay(run)).matches).toBe(true);
  });
});

describe("what a server says that a model can do", () => {
  it.each([
    ["Ollama", ollama({ capabilities: ["completion"] })],
    ["llama.cpp, which would drop them in silence", llamaCpp({ supports_tools: false })],
  ])("puts tools in the prompt at %s", async (_, about) => {
    const { awf, requests } = await serve(about);
    expect((await awf.run(asking({ tools: true }), { goal })).warnings).toEqual([
      expect.stringContaining("describes the tools in the prompt"),
    ]);
    expect(requests).toMatchObject([
      { body: { messages: [{ content: expect.stringContaining("look") }, {}] } },
    ]);
  });

  it("gives Ollama the model's own temperature, unless the user sets one", async () => {
    const about = ollama({ parameters: 'stop  "<end>"\ntemperature                    0.6' });
    const sent = async (options) => {
      const { awf, requests } = await serve(about, undefined, options);
      await awf.run(asking(), { goal });
      return requests[0].body.temperature;
    };
    expect(await sent({})).toBe(0.6);
    expect(await sent({ temperature: 0 })).toBe(0);
  });
});

it("llama.cpp is asked again while it loads its model", async () => {
  const about = llamaCpp();
  let polls = 0;
  const server = createServer(({ url = "" }, response) => {
    if (++polls < 3) response.writeHead(503).end('{"error":{"message":"Loading model"}}');
    else response.end(JSON.stringify(about[url.replace(/\?.*/, "")]));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const base = `http://127.0.0.1:${(server.address() as any).port}/v1`;
  const ask = (mayLoad) => fetchServerInfo({ base, model, mayLoad }, new AbortController().signal);
  await expect(ask(false)).rejects.toThrow("is not ready");
  expect(await ask(true)).toMatchObject({ server: "llama.cpp", window: 6000 });
});

it("a tool call that Ollama swallowed costs a turn, and not the step", async () => {
  const swallowed = { content: "", usage: [100, 18] };
  const { awf, requests } = await serve(ollama(), inOrder(swallowed, "ok", swallowed));
  expect((await awf.run(asking({ tools: true }), { goal })).output).toBe("ok");
  expect(requests[1].prompt).toContain("Nothing of that reply came through");
  expect(await awf.run(asking({ tools: true }), { goal })).toMatchObject({
    code: "bad_reply",
    usage: { calls: 3 },
  });
});

it("a reply that Ollama gave up on is asked for again, and never taken for whole", async () => {
  const abandoned = { content: "1".repeat(31), finish: null, usage: [0, 0] };
  const { awf } = await serve(ollama(), inOrder(abandoned, "ok"), { retries: 1, retryDelay: 0 });
  expect(await awf.run(asking(), { goal })).toMatchObject({ output: "ok", usage: { calls: 1, attempts: 2 } });
});

it("a local model that loops is stopped and asked again, and its last attempt is left alone", async () => {
  const loop = Array.from(
    { length: 200 },
    (_, index) => `${index + 1}. A cap limits what one run spends.`,
  ).join("\n");
  const table = Array.from({ length: 200 }, (_, index) => `| ${index} | 0 | 0 | none |`).join("\n");
  const { awf } = await serve(llamaCpp(), inOrder(loop, table, loop), { retries: 1, retryDelay: 0 });
  expect(await awf.run(asking(), { goal })).toMatchObject({
    output: table,
    usage: { calls: 1, attempts: 2 },
  });
  expect(await awf.run(asking(), { goal })).toMatchObject({ output: loop, usage: { calls: 1, attempts: 2 } });
});

it("a cancel does not wait for a model to load", async () => {
  const stop = new AbortController();
  const loading = () => new Promise(() => stop.abort());
  const { awf } = await serve({ ...ollama(), "/api/generate": loading });
  expect((await awf.run(asking(), { goal }, { signal: stop.signal })).status).toBe("cancelled");
});

it("a misspelt model, or a server that is down, is named as the cause, also under a dollar cap", async () => {
  const about = { ...ollama(), "/api/show": undefined };
  const { awf, baseUrl, close } = await serve(about, () => refusal("model not found", 404), {
    model: "deepseek-r1:8",
  });
  const capped = (from) => from.run(asking(), { goal }, { caps: { maxUsd: 1 } });
  expect((await awf.run(asking(), { goal })).reason).toContain(`Did you mean "${model}"?`);
  await expect(capped(runtime({ baseUrl, model: "other" }))).rejects.toThrow(`It has ${model}.`);
  await close();
  const down = runtime({ baseUrl, model });
  await expect(capped(down)).rejects.toThrow(`Check that the server at ${baseUrl} is up.`);
  expect(await down.models()).toMatchObject([{ isAssumed: true }]);
});

it("a server that never describes its models does not hold a run up for good", async () => {
  const { awf } = await serve({ "/v1/models": never });
  expect((await awf.run(asking(), { goal })).output).toBe("ok");
});

it("a run says so if its server could not be asked", async () => {
  const { awf } = await serve({ ...ollama(), "/api/show": () => Promise.reject(new Error()) }, undefined, {
    contextTokens: 9000,
  });
  expect((await awf.run(asking(), { goal })).warnings).toEqual([
    expect.stringContaining("did not answer when awf asked for the context window"),
  ]);
});

it("the time that a request spends in a local server's queue does not use up its deadline", async () => {
  let queue: Promise<unknown> = Promise.resolve();
  const { awf } = await serve(ollama(), () => (queue = queue.then(() => sleep(300, "ok"))), {
    requestTimeout: 1.5,
  });
  expect((await awf.run(parallel(), { tasks: "a b c d e f g h".split(" ") })).status).toBe("done");
});

describe("the default output limit", () => {
  const limitOf = async (options, about = {}) => {
    const { awf, requests } = await serve(about, undefined, options);
    await awf.run(asking(), { goal });
    return requests[0].body.max_tokens;
  };

  it.each([
    [{ model: "gpt-6-luna" }, 25_000],
    [{ model: "openai/o4-mini" }, 25_000],
    [{ model: "claude-opus-5-5" }, 25_000],
    [{ model: "tiny", effort: "low" }, 25_000],
    [{ model: "gpt-6-luna", maxOutputTokens: 100 }, 100],
    [{ model: "qwen3-8b", contextTokens: 20_000 }, 10_000],
    [{ model: "qwen3-8b", contextTokens: 4096 }, 4096],
    [{ model: "gpt-4o" }, 4096],
    [{ model: "gpt-35-turbo" }, 4096],
    [{ model: "claude-haiku-4-5" }, 4096],
    [{ model: "qwen3-coder" }, 4096],
  ])("of %j is %i", async (options, limit) => {
    expect(await limitOf(options)).toBe(limit);
  });

  it("follows Ollama's word on whether a model reasons", async () => {
    const limitWith = (capabilities) => limitOf({}, ollama({ capabilities }, 65_536));
    expect(await limitWith(["completion", "thinking"])).toBe(25_000);
    expect(await limitWith(["completion"])).toBe(4096);
  });

  it("falls back to the usual one where a server refuses the higher", async () => {
    const tooHigh = refusal("`max_tokens` must be less than or equal to `8192`");
    const { awf } = await serve({}, ({ body }) => (body.max_tokens > 8192 ? tooHigh : "ok"), {
      model: "gpt-6-luna",
    });
    expect(await awf.run(asking(), { goal })).toMatchObject({
      output: "ok",
      warnings: [expect.stringContaining("gets the usual one")],
    });
    expect((await awf.run(asking(), { goal })).usage.attempts).toBe(1);
  });

  it("does not have a resume pay again for a reply that the usual one cut off, where no higher is taken", async () => {
    const respond = ({ body }) =>
      body.max_tokens > 4096 ? refusal("max_tokens is too high") : { content: "Half", finish: "length" };
    const { awf } = await serve({}, respond, { model: "gpt-6-luna" });
    const { run } = await awf.run(asking(), { goal });
    expect(await awf.resume(run)).toMatchObject({ code: "cut_off", usage: { calls: 1 } });
  });

  it("rises for a model that turns out to reason, so that a resume gets its answer", async () => {
    const thinking = {
      content: "",
      finish: "length",
      message: { reasoning_content: "Hmm" },
      usage: [9, 4096],
    };
    const { awf } = await serve({}, ({ body }) => (body.max_tokens > 4096 ? "ok" : thinking), {
      model: "tiny",
    });
    const { run, code, warnings } = await awf.run(asking(), { goal });
    expect({ code, warning: warnings.join() }).toEqual({
      code: "cut_off",
      warning: expect.stringContaining("25,000 tokens"),
    });
    expect((await awf.resume(run)).output).toBe("ok");
  });

  it("is not blamed for a model that repeats itself", async () => {
    const { awf } = await serve(ollama(), () => ({ content: "Tea is hot. ".repeat(500), finish: "length" }));
    expect((await awf.run(asking(), { goal })).warnings).toEqual([
      expect.stringContaining("repeated itself"),
    ]);
  });
});

it("uses no connection again on which llama.cpp has streamed", async () => {
  const { baseUrl, requests } = await endpoint(() => "Fine.", llamaCpp());
  await runtime({ baseUrl, model: "model.gguf", stream: true }).run("agent", { goal: "Tea" });
  expect(requests.map(({ headers }) => headers.connection)).toEqual(["close"]);
});
