import { AIMessage, AIMessageChunk, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  END,
  getWriter,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { createAgent, toolStrategy } from "langchain";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { readGuestSpec } from "../../src/api/guest-spec.js";
import { toMermaid } from "../../src/draw/mermaid.js";
import { type CodeContext, check, defineTool, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { endpoint, never } from "../support/endpoint.js";
import { folder, gate, runtime } from "../support/scratch.js";

type Code = (fields: any, context: CodeContext) => unknown;

const flow = (node: object, more: object = {}) =>
  defineWorkflow({
    name: "w",
    input: { goal: z.string().default("Go."), list: z.array(z.string()).default(["a", "b", "c"]) },
    state: { out: "string", other: "string", results: z.array(z.any()) },
    output: ["out", "results"],
    start: "go",
    nodes: { go: { next: "done", ...node }, ...more } as any,
  }) as any;
const coded = (code: Code, keys: object = {}) => flow({ code, writes: "out", ...keys });

const ownAgent: Code = async ({ goal }, { model, tools }) =>
  (await createAgent({ model, tools }).invoke({ messages: goal })).messages.at(-1)?.text;
const echo = () => scriptedModel(({ prompt }) => `re ${prompt}`);

function payments(keys: object = {}) {
  const paid: unknown[] = [];
  const pay = defineTool({
    name: "pay",
    description: "Pays.",
    input: z.object({ to: z.string() }),
    run: ({ to }) => `payment ${paid.push(to)}`,
    ...keys,
  });
  return { pay, paid };
}

async function served(respond: Parameters<typeof endpoint>[0], options: object = {}) {
  const server = await endpoint(respond);
  return { ...server, awf: runtime({ baseUrl: server.baseUrl, model: "gpt-4o-mini", ...options }) };
}

describe("a code node", () => {
  it("gets a copy of the fields and the run's data, and needs no model", async () => {
    const code: Code = (fields, { data }) =>
      `${fields.list.pop()} of ${fields.list.length + 1} for ${(data as any).user}`;
    const next = { code: ({ out, list }) => `${out}, ${list}`, writes: "out", next: "done" };
    const result = await runtime().run(
      flow({ code, writes: "out", next: "next" }, { next }),
      {},
      { data: { user: "Ann" } },
    );
    expect(result).toMatchObject({
      status: "done",
      output: "c of 3 for Ann, a,b,c",
      usage: { calls: 0 },
      effects: [],
    });
  });

  it("fails for a result that does not fit, or an exception, and onError takes both", async () => {
    const awf = runtime();
    expect(
      await awf.run(
        coded(() => 3),
        {},
      ),
    ).toMatchObject({
      status: "failed",
      code: "bad_value",
      reason: expect.stringContaining("The result of go does not fit out"),
    });
    const throws = () => Promise.reject(new Error("no luck"));
    expect(await awf.run(coded(throws), {})).toMatchObject({
      code: "exception",
      reason: "The code of go failed: no luck.",
    });
    const routed = await awf.run(coded(throws, { onError: { to: "done", set: { out: "plan B" } } }), {});
    expect(routed).toMatchObject({ status: "partial", output: "plan B" });
    expect(await awf.replay(routed.run)).toMatchObject({ matches: true });
  });

  it("runs again once it is mended, without paying again", async () => {
    const model = echo();
    const awf = runtime({ model });
    let isBroken = true;
    const code: Code = async (_, { model }) => {
      const { text } = await model.invoke("x");
      return isBroken ? 1 : text;
    };
    const { run } = await awf.run(coded(code, { maxCalls: 1 }), {});
    isBroken = false;
    expect(await awf.resume(run)).toMatchObject({ status: "done", output: "re x" });
    expect(model.requests).toHaveLength(1);
  });

  it("is a map's work and a branch, and a finished item does not run again", async () => {
    const awf = runtime({ model: echo() });
    const ran: string[] = [];
    const code: Code = async ({ item }, { model }) => (ran.push(item), (await model.invoke(item)).text);
    const mapped = flow({ map: "list", each: { code, maxCalls: 1 }, concurrency: 1, writes: "results" });
    const capped = await awf.run(mapped, {}, { caps: { maxCalls: 2 } });
    expect(capped.status).toBe("exhausted");
    const { output, usage } = (await awf.resume(capped.run, { caps: { maxCalls: 3 } })) as any;
    expect(output.map(({ value }) => value)).toEqual(["re a", "re b", "re c"]);
    expect({ ran, calls: usage.calls }).toEqual({ ran: ["a", "b", "c", "c"], calls: 3 });

    const parallel = {
      one: { code: () => "1", writes: "other" },
      two: { code: ownAgent, maxCalls: 1, writes: "out" },
    };
    expect(await awf.run(flow({ parallel }), {})).toMatchObject({ status: "done", output: "re Go." });
  });
});

describe("a code node's model", () => {
  it("serves an unchanged createAgent, with usage and effects", async () => {
    const { pay, paid } = payments();
    const { awf, requests, billed } = await served(({ body }) =>
      body.messages.length === 1 ? { toolCalls: [{ name: "pay", args: { to: "Bo" } }] } : "Paid.",
    );
    const result = await awf.run(coded(ownAgent, { maxCalls: 5, tools: [pay] }), {});
    expect(result).toMatchObject({
      status: "done",
      output: "Paid.",
      usage: { calls: 2, inputTokens: billed.input, outputTokens: billed.output },
      effects: [{ tool: "pay", calls: 1 }],
    });
    expect(paid).toEqual(["Bo"]);
    expect(requests[0].body.tools).toMatchObject([
      { function: { name: "pay", parameters: { required: ["to"] } } },
    ]);
    expect(requests[1].body.messages.at(-1)).toEqual({
      role: "tool",
      tool_call_id: "call10000",
      content: "payment 1",
    });
  });

  it("has invoke, stream, batch, bindTools and withStructuredOutput", async () => {
    const { awf, requests } = await served(({ body, prompt }) => {
      if (body.tools) return { toolCalls: [{ name: "look", args: { n: 1 } }] };
      return prompt === "json" ? 'Here:\n```json\n{"n": 7}\n```' : `re ${prompt}. END more`;
    });
    const seen: Record<string, unknown> = {};
    const code: Code = async (_, { model }) => {
      seen.stopped = (await model.invoke("a", { stop: [" END"] })).text;
      for await (const chunk of await model.stream("b"))
        seen.chunk = AIMessageChunk.isInstance(chunk) && chunk.text;
      seen.batch = (await model.batch(["c", "d"])).map(({ text }) => text.slice(0, 4));
      const look = tool(() => "", { name: "look", schema: z.object({ n: z.number() }) });
      seen.calls = (await model.bindTools?.([look]).invoke("e"))?.tool_calls;
      seen.json = await model.withStructuredOutput(z.object({ n: z.number() })).invoke("json");
      const raw = await model
        .withStructuredOutput(z.object({ s: z.string() }), { includeRaw: true })
        .invoke("json");
      seen.unparsed = raw.parsed;
      const agent = createAgent({ model, responseFormat: z.object({ n: z.number() }) });
      seen.response = (await agent.invoke({ messages: "json" })).structuredResponse;
      return "ok";
    };
    expect(await awf.run(coded(code, { maxCalls: 8 }), {})).toMatchObject({
      reason: null,
      usage: { calls: 8 },
    });
    expect(seen).toMatchObject({
      stopped: "re a.",
      chunk: "re b. END more",
      batch: ["re c", "re d"],
      calls: [{ name: "look", args: { n: 1 } }],
      json: { n: 7 },
      unparsed: null,
      response: { n: 7 },
    });
    expect(requests[5].body.response_format.type).toBe("json_schema");
  });

  it("sends images, and refuses content that it would have to drop", async () => {
    const { awf, requests } = await served(() => "A cat.");
    const sending = (block: object) =>
      coded(
        async (_, { model }) => (await model.invoke([new HumanMessage({ content: [block as never] })])).text,
        { maxCalls: 1 },
      );
    await awf.run(sending({ type: "image", data: "AAAA", mimeType: "image/png" }), {});
    expect(JSON.stringify(requests[0].body.messages)).toContain("data:image/png;base64,AAAA");
    expect((await awf.run(sending({ type: "file", data: "AAAA" }), {})).reason).toContain(
      "cannot send this file block",
    );
  });

  it("sends a reply's reasoning back with the results of its tool calls", async () => {
    const call = {
      toolCalls: [{ name: "calculator", args: { expression: "1 + 1" } }],
      message: { reasoning_content: "Add them." },
    };
    const { awf, requests } = await served(({ body }) => (body.messages.length === 1 ? call : "2"));
    await awf.run(coded(ownAgent, { maxCalls: 2, tools: ["calculator"] }), {});
    expect(requests[1].body.messages[1]).toMatchObject({ role: "assistant", reasoning_content: "Add them." });
  });

  it("is the node's own, unless the run names one", async () => {
    const { awf, requests } = await served(() => "ok");
    const workflow = coded(ownAgent, { maxCalls: 1, model: "small" });
    await awf.run(workflow, {});
    await awf.run(workflow, {}, { model: "large" });
    expect(requests.map(({ body }) => body.model)).toEqual(["small", "large"]);
  });

  it("streams live text once to the graph's messages, and to the code's own graph", async () => {
    const { awf } = await served(() => "One two three.");
    const inner: string[] = [];
    const code: Code = async ({ goal }, { model }) => {
      for await (const [chunk] of await createAgent({ model }).stream(
        { messages: goal },
        { streamMode: "messages" },
      ))
        inner.push(chunk.text);
      return inner.join("");
    };
    expect((await awf.run(coded(code, { maxCalls: 1 }), {})).output).toBe("One two three.");
    expect(inner.length).toBeGreaterThan(2);

    const outer: string[] = [];
    const graph = awf.compile(coded(async (_, { model }) => (await model.invoke("x")).text, { maxCalls: 1 }));
    for await (const [chunk] of (await graph.stream({}, { streamMode: "messages" })) as any)
      outer.push(chunk.text);
    expect(outer.join("")).toBe("One two three.");
  });
});

describe("what stops a code node", () => {
  const stubborn: Code = async (_, { model }) => {
    for (let count = 0; ; count++) await model.invoke(`try ${count}`).catch(() => {});
  };
  const forgiving: Code = (_, { model }) =>
    model.invoke("x").then(
      ({ text }) => text,
      () => "fallback",
    );

  it("is a missing maxCalls, with what to do", async () => {
    const model = echo();
    expect(await runtime({ model }).run(coded(forgiving), {})).toMatchObject({
      status: "failed",
      reason:
        "The code node go has no model. Give it maxCalls, the maximum number of calls that it may make.",
    });
    expect(model.requests).toEqual([]);
  });

  it("is maxCalls, which is also what the plan gives", async () => {
    const { awf, requests } = await served(() => "word ".repeat(500));
    const workflow = coded(stubborn, { maxCalls: 4 });
    const { usage, ...result } = await awf.run(workflow, {});
    expect(result).toMatchObject({ status: "failed", code: "too_many_calls" });
    expect(requests).toHaveLength(4);
    const plan = await awf.plan(workflow, {});
    expect(plan).toMatchObject({ calls: 4, tokens: 4 * (128_000 + 4096), typical: { calls: 1 } });
    expect(plan.usd).toBeGreaterThan(usage.usd as number);
    const mapped = flow({ map: "list", each: { code: stubborn, maxCalls: 4 }, writes: "results" });
    expect((await awf.plan(mapped, {})).calls).toBe(12);
    expect((await awf.plan(coded(stubborn), {})).calls).toBe(0);
  });

  it.each([
    ["catches the error", forgiving, 0],
    ["never returns", stubborn, 2],
    ["is an agent", ownAgent, 0],
  ])("is a cap, even if the code %s", async (_, code, maxCalls) => {
    const model = echo();
    const result = await runtime({ model }).run(coded(code, { maxCalls: 9 }), {}, { caps: { maxCalls } });
    expect(result).toMatchObject({ status: "exhausted", code: "cap", output: null });
    expect(model.requests).toHaveLength(maxCalls);
  });

  it("is an account", async () => {
    const awf = runtime({ model: echo() });
    await awf.setAccount("ann", { maxCalls: 3, per: "total" });
    const result = await awf.run(coded(stubborn, { maxCalls: 9 }), {}, { account: "ann" });
    expect(result).toMatchObject({ status: "exhausted", code: "account", usage: { calls: 3 } });
  });

  it("is a reply that was cut off", async () => {
    const { awf } = await served(() => ({ content: "Half", finish: "length" }));
    expect(await awf.run(coded(forgiving, { maxCalls: 1 }), {})).toMatchObject({
      status: "exhausted",
      code: "cut_off",
    });
  });

  it("is a cancel, after which the code runs again with no person", async () => {
    const awf = runtime();
    const stop = new AbortController();
    const signals: AbortSignal[] = [];
    const code: Code = (_, { signal }) => (signals.push(signal) > 1 ? "again" : (stop.abort(), never()));
    const { run, status } = await awf.run(coded(code), {}, { signal: stop.signal });
    expect({ status, isAborted: signals[0].aborted }).toEqual({ status: "cancelled", isAborted: true });
    expect(await awf.resume(run)).toMatchObject({ status: "done", output: "again" });
  });

  it("is an approval, and what the code does on catching that is not done", async () => {
    const { pay, paid } = payments({ approval: "required" });
    const notices = payments({ name: "notify" });
    const awf = runtime();
    const code: Code = (_, { tools }) =>
      tools[0].invoke({ to: "Bo" }).catch(() => tools[1].invoke({ to: "boss" }));
    const { waiting, status } = await awf.run(coded(code, { tools: [pay, notices.pay] }), {});
    expect({ status, waiting }).toMatchObject({
      status: "waiting",
      waiting: [{ tool: "pay", args: { to: "Bo" } }],
    });
    expect(await awf.approve(waiting[0].id)).toMatchObject({ status: "done", output: "payment 1" });
    expect({ paid, notified: notices.paid }).toEqual({ paid: ["Bo"], notified: [] });
  });

  it("is not a denied tool or bad arguments, which the code's model is told of", async () => {
    const { pay, paid } = payments();
    const other = payments({ name: "other" }).pay;
    const model = scriptedModel([
      {
        toolCalls: [
          { name: "pay", args: { to: "Bo" } },
          { name: "other", args: { to: 1 } },
        ],
      },
      "Sorry.",
    ]);
    const workflow = coded(ownAgent, { maxCalls: 2, tools: [pay, other], permissions: { deny: ["pay"] } });
    expect(await runtime({ model }).run(workflow, {})).toMatchObject({ status: "done", output: "Sorry." });
    expect(model.requests[1].messages.slice(-2).map(({ content }) => content)).toEqual([
      expect.stringContaining("The permissions deny the tool pay"),
      expect.stringContaining("Bad arguments for other: to"),
    ]);
    expect(paid).toEqual([]);
  });
});

describe("a code node that runs again", () => {
  /** Makes the code wait for an approval at its end, so that approving runs all of it again. */
  async function twice(awf: any, code: (round: number, context: CodeContext) => Promise<unknown>, keys: any) {
    const pause = payments({ name: "pause", approval: "required" }).pay;
    let round = 0;
    const paused: Code = async (_, context) => {
      const result = await code(round++, context);
      await context.tools.at(-1)?.invoke({ to: "" });
      return result;
    };
    const { waiting } = await awf.run(coded(paused, { ...keys, tools: [...(keys.tools ?? []), pause] }), {});
    return awf.approve(waiting[0].id);
  }

  it("pays nothing for parallel calls in another order, or for identical ones", async () => {
    let count = 0;
    const model = scriptedModel(({ prompt }) => `${prompt}${++count}`);
    const code = async (round, { model }) => {
      const replies = await model.batch(round === 0 ? ["a", "b", "a"] : ["b", "a", "a"]);
      return replies.map(({ text }) => text).join();
    };
    const { output } = await twice(runtime({ model }), code, { maxCalls: 3 });
    expect(output).toMatch(/^b\d,a\d,a\d$/);
    expect(new Set(output.split(",")).size).toBe(3);
    expect(count).toBe(3);
  });

  it("pays nothing where ids, the order of tool results and LangChain's counted names differ", async () => {
    const model = scriptedModel(({ tools }) =>
      tools[0] ? { toolCalls: [{ name: tools[0], args: { n: 1 } }] } : "ok",
    );
    const code = async (round, { model }) => {
      const ids = [crypto.randomUUID(), crypto.randomUUID()];
      const results = ids.map(
        (id, index) => new ToolMessage({ tool_call_id: id, content: `result ${index}` }),
      );
      const calls = new AIMessage({
        id: ids[0],
        content: "",
        tool_calls: ids.map((id) => ({ id, name: "t", args: {} })),
      });
      await model.invoke(["hello", calls, ...(round === 0 ? results : results.toReversed())]);
      const agent = createAgent({ model, responseFormat: toolStrategy(z.object({ n: z.number() })) });
      return JSON.stringify((await agent.invoke({ messages: "n?" })).structuredResponse);
    };
    expect(await twice(runtime({ model }), code, { maxCalls: 2 })).toMatchObject({
      output: '{"n":1}',
      usage: { calls: 2 },
    });
  });

  it("pays for changed prompts, but never beyond maxCalls in all", async () => {
    const code = async (round, { model }) => (await model.batch([`a${round}`, `b${round}`]))[0].text;
    expect(await twice(runtime({ model: echo() }), code, { maxCalls: 4 })).toMatchObject({
      output: "re a1",
      usage: { calls: 4 },
    });
    expect(await twice(runtime({ model: echo() }), code, { maxCalls: 3 })).toMatchObject({
      code: "too_many_calls",
      reason: expect.stringContaining("It ran before with other prompts"),
      usage: { calls: 3 },
    });
  });

  it("asks a person before it calls a once tool with changed arguments", async () => {
    const { pay, paid } = payments();
    const code = (round, { tools }) => tools[0].invoke({ to: `Bo ${round}` });
    expect(await twice(runtime(), code, { tools: [pay] })).toMatchObject({
      status: "waiting",
      code: "repeat",
    });
    expect(paid).toEqual(["Bo 0"]);
  });

  it("asks a person about a once tool whose end was not seen", async () => {
    const stop = new AbortController();
    let calls = 0;
    const { pay } = payments({ run: (_, { signal }) => (calls++, stop.abort(), signal.throwIfAborted()) });
    const awf = runtime();
    const workflow = coded((_, { tools }) => tools[0].invoke({ to: "Bo" }).catch(() => "hidden"), {
      tools: [pay],
    });
    const { run } = await awf.run(workflow, {}, { signal: stop.signal });
    expect(await awf.resume(run)).toMatchObject({ status: "waiting", code: "unknown_outcome" });
    expect(calls).toBe(1);
  });

  it("retries only a failed item, when it is asked to", async () => {
    const ran: string[] = [];
    const code: Code = async ({ item }, { model }) => {
      const { text } = await model.invoke(item);
      if (ran.push(item) === 2) throw new Error("not yet");
      return text;
    };
    const awf = runtime({ model: echo() });
    const first = await awf.run(
      flow({ map: "list", each: { code, maxCalls: 1 }, concurrency: 1, writes: "results" }),
      {},
    );
    expect(first).toMatchObject({ status: "partial", failures: [{ code: "exception", path: "go#1/1" }] });
    expect(await awf.resume(first.run, { retryFailed: true })).toMatchObject({
      status: "done",
      usage: { calls: 4 },
    });
    expect(ran).toEqual(["a", "b", "c", "b"]);
  });

  it("does not run again inside a called workflow once it has returned", async () => {
    let runs = 0;
    const ask = { ask: "Is {{out}} right?", writes: "other", next: "done" };
    const child = flow({ code: () => `run ${++runs}`, writes: "out", next: "ask" }, { ask });
    const awf = runtime();
    const { waiting } = await awf.run(flow({ call: child, writes: "out" }), {});
    expect(await awf.answer(waiting[0].id, "yes")).toMatchObject({ status: "done", output: "run 1" });
  });

  it("asks about all of an agent's parallel calls at once, and makes each once in any order of approval", async () => {
    const { pay, paid } = payments({ approval: "required" });
    const toolCalls = ["Al", "Bo", "Cy"].map((to) => ({ name: "pay", args: { to } }));
    const awf = runtime({ model: scriptedModel([{ toolCalls }, "All paid."]) });
    let result = await awf.run(coded(ownAgent, { maxCalls: 2, tools: [pay] }), {});
    for (const left of [3, 2, 1]) {
      expect(result.waiting.map(({ kind }) => kind)).toEqual(Array(left).fill("approval"));
      result = await awf.approve(result.waiting[left - 1].id);
    }
    expect(result).toMatchObject({ status: "done", output: "All paid.", usage: { calls: 2 } });
    expect(paid).toEqual(["Cy", "Bo", "Al"]);
  });

  it("stores a call that was in flight when the code returned, and refuses a later one", async () => {
    const returned = gate();
    const awf = runtime({ model: scriptedModel(() => returned.opened.then(() => "late")) });
    let kept: any;
    const code: Code = (_, { model, signal }) => {
      void (kept = model).invoke("x");
      signal.addEventListener("abort", returned.open);
      return "early";
    };
    expect(await awf.run(coded(code, { maxCalls: 2 }), {})).toMatchObject({
      output: "early",
      usage: { calls: 1 },
    });
    await expect(kept.invoke("y")).rejects.toThrow("This code node has ended");
  });
});

describe("a code node's function", () => {
  it("is needed by a resume and a fork in another runtime, but not by a replay", async () => {
    const home = folder();
    const workflow = coded(ownAgent, { maxCalls: 1 });
    const { run } = await runtime({ home, model: echo() }).run(workflow, {}, { caps: { maxCalls: 0 } });
    const later = runtime({ home, model: echo() });
    expect((await later.resume(run)).reason).toContain("It needs the code w.go");
    later.compile(workflow);
    expect(await later.resume(run, { caps: { maxCalls: 1 } })).toMatchObject({
      status: "done",
      output: "re Go.",
    });
    expect(await later.fork(run, undefined, { set: { goal: "Stop." } })).toMatchObject({
      output: "re Stop.",
    });
    expect(await runtime({ home }).replay(run)).toMatchObject({ matches: true, steps: 1 });
  });

  it("is no tool, and cannot come from data", async () => {
    const own = coded(() => "x");
    const awf = runtime({ cwd: folder({ "data.json": JSON.stringify(own.spec) }) });
    expect((await awf.check("data.json")).problems).toMatchObject([
      { code: "unknown_code", path: ["nodes", "go", "code"] },
    ]);
    await expect(awf.run({ spec: readGuestSpec(own.spec), tools: [] } as any, {})).rejects.toThrow(
      "This must be code",
    );

    const model = echo();
    const ask = { agent: { system: "" }, prompt: "x", tools: ["w.*", "calculator"], next: "done" };
    const { problems } = await runtime({ model }).check(
      flow({ code: () => "x", writes: "out", next: "ask" }, { ask }),
    );
    expect(problems.filter(({ path }) => path[1] !== "ask")).toEqual([]);
    await runtime({ model }).run(
      flow({ code: () => "x", writes: "out", next: "ask" }, { ask: { ...ask, tools: ["*"] } }),
      {},
    );
    expect(JSON.stringify(model.requests)).not.toContain("w.go");
  });

  it("is checked and drawn", async () => {
    const { spec } = coded(() => "x", { maxCalls: 3 });
    expect(toMermaid(spec)).toContain('["go<br>code, at most 3 calls"]');
    const messagesFor = (go: object) =>
      check({ ...spec, nodes: { go: { writes: "out", next: "done", ...go } } }).map(({ message }) => message);
    expect(messagesFor({ tool: "calculator", maxCalls: 1 })).toEqual(['"maxCalls" needs "code" beside it.']);
    expect(messagesFor({ agent: "writer", prompt: "", model: "m" })).toEqual([
      '"model" belongs inside "agent".',
    ]);
    const { problems } = await runtime().check(coded(() => "x", { tools: ["calculater"] }));
    expect(problems[0].message).toContain('Did you mean "calculator"?');
  });
});

describe("a graph inside user code", () => {
  const State = Annotation.Root({ n: Annotation<number> });
  /** Takes twelve steps, and reports the config that it ran with. */
  async function count() {
    let config: any;
    const graph = new StateGraph(State)
      .addNode("add", ({ n }, given) => ((config = given), { n: n + 1 }))
      .addEdge(START, "add")
      .addConditionalEdges("add", ({ n }) => (n < 12 ? "add" : END))
      .compile();
    const { n } = await graph.invoke({ n: 0 });
    const { thread_id, __pregel_checkpointer } = config.configurable;
    return `${n} steps, thread ${thread_id}, checkpointer ${__pregel_checkpointer}`;
  }

  it.each([
    ["a code node", { code: count }],
    ["a function", { tool: count }],
    ["a LangChain tool", { tool: tool(count, { name: "count", schema: z.object({}) }) }],
    [
      "a code node's tool",
      {
        code: (_, { tools }) => tools[0].invoke({}),
        tools: [tool(count, { name: "count", schema: z.object({}) })],
      },
    ],
  ])("inherits only callbacks in %s", async (_, node) => {
    const started: unknown[] = [];
    const callbacks = [{ handleChainStart: (...args) => void started.push(args[7]), awaitHandlers: true }];
    const graph = runtime().compile(flow({ ...node, writes: "out" }));
    const { output } = await graph.invoke({}, { callbacks, configurable: { thread_id: "t" } });
    expect(output).toBe("12 steps, thread undefined, checkpointer undefined");
    expect(started.filter((name) => name === "add")).toHaveLength(12);
  });

  it("leaves a tool the writer of the custom stream", async () => {
    const graph = runtime().compile(flow({ tool: () => (getWriter()?.("halfway"), "ok"), writes: "out" }));
    const chunks: unknown[] = [];
    for await (const chunk of await graph.stream({}, { streamMode: "custom" })) chunks.push(chunk);
    expect(chunks).toContain("halfway");
  });

  it("can keep its own checkpointer, where the replies of two runs have different ids", async () => {
    const checkpointer = new MemorySaver();
    const code: Code = async (_, { model }) => {
      const graph = new StateGraph(MessagesAnnotation)
        .addNode("reply", async () => ({ messages: [await model.invoke("same")] }))
        .addEdge(START, "reply")
        .compile({ checkpointer });
      return String(
        (await graph.invoke({ messages: [] }, { configurable: { thread_id: "own" } })).messages.length,
      );
    };
    const [awf, workflow] = [runtime({ model: echo() }), coded(code, { maxCalls: 1 })];
    await awf.run(workflow, {});
    expect((await awf.run(workflow, {})).output).toBe("2");
  });
});
