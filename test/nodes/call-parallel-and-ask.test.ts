import { Annotation, Command, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { reasonWithCommand } from "../../src/api/remedy-commands.js";
import { defineWorkflow, mapReduce, refine } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const agent = (prompt, name?) => ({ agent: { name, system: "" }, prompt });
const flow = (nodes, more = {}) =>
  defineWorkflow({
    name: "outer",
    input: { goal: "string", list: z.array(z.string()).default(["p", "q"]) },
    state: {
      text: "string",
      other: "string",
      sure: "boolean",
      size: z.enum(["S", "L"]),
      results: z.array(z.any()),
    },
    output: ["text", "results"],
    start: "a",
    nodes,
    ...more,
  } as any);
const input = { goal: "g" } as never;
const review = (approved) => ({ json: { approved, feedback: "" } });
const on = (thread_id) => ({ configurable: { thread_id } });

describe("a call", () => {
  it("runs a child with fresh budgets and no transcript, and logs its route", async () => {
    const model = scriptedModel([
      "earlier",
      ...["one", "two"].flatMap((text) => ["draft", review(false), text, review(true)]),
    ]);
    const awf = runtime({ model });
    await awf.run("agent", input, { thread: "t" });
    const call = {
      call: "refine",
      options: { maxRevisions: 1 },
      args: { goal: "on {{goal}}" },
      writes: "text",
    };
    const workflow = flow(
      { a: { ...call, next: [{ spend: "again", to: "a" }, "done"] } },
      { budgets: { again: 1 } },
    );
    const result = await awf.run(workflow, input, { thread: "t" });
    expect(result).toMatchObject({ status: "done", output: "two" });
    expect(result.route.slice(3, 5)).toMatchObject([
      { within: "a", from: "review", to: "done" },
      { from: "a", to: "a" },
    ]);
    expect(model.requests[1].messages.map(({ content }) => content.slice(0, 10))).toEqual([
      "You are a ",
      "on g",
    ]);
  });

  it("whose child runs out ends the run with the child's work, unless onError takes it", async () => {
    const call = { call: refine({ maxRevisions: 0 }), writes: "text", next: "done" };
    const run = (node) =>
      runtime({ model: scriptedModel(["draft", review(false)]) }).run(flow({ a: node }), input);
    const stopped = await run(call);
    expect(stopped).toMatchObject({ status: "exhausted", code: "budget", output: "draft", resumable: false });
    expect(stopped.route.at(-1)).toMatchObject({ within: "a", to: "exhausted" });
    // A parent may put this message into a prompt, so stored runs rely on its words.
    expect(stopped.reason).toMatch(
      /^The workflow refine, called by .+, is not done\. It ended at review: .+\. Run it again with a larger \w+\.$/,
    );
    expect(await run({ ...call, onError: "done" })).toMatchObject({ status: "partial", output: "draft" });
  });

  it("shares its parent's ledger, by agent and with no price, and resumes inside the child", async () => {
    const { baseUrl, billed, requests } = await endpoint(() => "ok");
    const awf = runtime({ baseUrl, model: "tiny" });
    const child = flow({
      a: { ...agent("1 {{goal}}", "first"), next: "b" },
      b: { ...agent("2 {{goal}}", "second"), writes: "text", next: "done" },
    });
    const workflow = flow({
      a: { map: "list", each: { call: child, args: { goal: "{{item}}" } }, writes: "results", next: "done" },
    });
    const { run, code } = await awf.run(workflow, input, { caps: { maxCalls: 3 } });
    expect(code).toBe("cap");
    expect(requests).toHaveLength(3);
    const { usage } = await awf.resume(run, { caps: { maxCalls: 4 } });
    expect(usage).toEqual({
      calls: 4,
      attempts: 4,
      inputTokens: billed.input,
      outputTokens: billed.output,
      usd: null,
    });
    expect(await awf.usage({ run: run })).toMatchObject([
      { name: "first", calls: 2 },
      { name: "second", calls: 2 },
    ]);
  });

  it("is retried at the child's step that failed", async () => {
    const model = scriptedModel(["kept", "", "mended"]);
    const awf = runtime({ model });
    const child = flow({
      a: { ...agent("1"), next: "b" },
      b: { ...agent("2"), writes: "text", next: "done" },
    });
    const { run, failures } = await awf.run(
      flow({ a: { call: child, writes: "text", next: "done" } }),
      input,
    );
    expect(failures).toMatchObject([{ node: "a/b", path: "a#1/b#1", code: "bad_reply" }]);
    expect((await awf.resume(run, { retryFailed: true })).output).toBe("mended");
  });

  it("that waits keeps what it built on an outage, so that the answer is to what was shown", async () => {
    const model = scriptedModel([new Error("down"), "q", "draft"]);
    const awf = runtime({ model });
    const child = flow({
      a: { map: "list", each: agent("{{item}}"), concurrency: 1, writes: "results", next: "b" },
      b: { ...agent("{{results}}"), writes: "text", next: "c" },
      c: { ask: "Fine?", next: "done" },
    });
    const { waiting } = await awf.run(flow({ a: { call: child, writes: "text", next: "done" } }), input);
    expect(await awf.answer(waiting[0].id, "yes")).toMatchObject({
      status: "partial",
      output: "draft",
      usage: { attempts: 3 },
    });
  });

  it("that never waits can still be cancelled", async () => {
    const child = flow(
      { a: { set: { text: "x" }, next: [{ spend: "n", to: "a" }, "done"] } },
      { budgets: { n: 1_000_000 } },
    );
    const stop = new AbortController();
    const onEvent = ({ within }: any) => within && setImmediate(() => stop.abort());
    const outer = flow({ a: { call: child, writes: "text", next: "done" } });
    expect((await runtime().run(outer, input, { signal: stop.signal, onEvent })).status).toBe("cancelled");
  });

  it("passes items as a list, and never as a path", async () => {
    const awf = runtime({ cwd: folder({ "secret.txt": "secret" }) });
    const run = (items) =>
      awf.run(flow({ a: { call: mapReduce(), args: { items }, writes: "text", next: "done" } }), input);
    expect((await run("{{list}}")).usage.calls).toBe(3);
    expect((await run("secret.txt")).code).toBe("bad_value");
  });
});

it("a parallel node's branches write their own fields, and one that fails is named", async () => {
  const model = scriptedModel(({ prompt }) => (prompt === "bad" ? "" : `${prompt}!`));
  const parallel = {
    x: { ...agent("one{{other}}"), writes: "text" },
    y: { tool: () => "two", writes: "other" },
    z: agent("bad"),
  };
  const workflow = flow({
    a: { parallel, writes: "results", set: { text: "{{text}} {{other}} {{results.2.ok}}" }, next: "done" },
  });
  expect(await runtime({ model }).run(workflow, input)).toMatchObject({
    status: "partial",
    output: "one! two false",
    failures: [{ node: "a/z", item: "z" }],
  });
});

describe("an ask", () => {
  const asking = () =>
    flow({
      a: { ...agent("Draft"), writes: "other", next: "b" },
      b: {
        ask: "Send {{other}}?",
        writes: "sure",
        next: [{ when: { field: "sure", is: true }, to: "c" }, "failed"],
      },
      c: { ask: "Which size?", writes: "size", set: { text: "{{other}} {{size}}" }, next: "done" },
    });
  const setUp = (home = folder()) => ({ home, awf: runtime({ home, model: scriptedModel(["tea"]) }) });

  it("waits, holds its thread, and takes one typed answer from any runtime", async () => {
    const { awf, home } = setUp();
    const { waiting, ...first } = await awf.run(asking(), input, { thread: "t" });
    const [{ id }] = waiting;
    expect(waiting).toEqual([
      { id, path: "b#1", kind: "question", question: "Send tea?", type: { type: "boolean" } },
    ]);
    expect(first).toMatchObject({ status: "waiting", remedy: { action: "answer", id } });
    expect(reasonWithCommand(first)).toContain(`awf answer ${id}`);
    await expect(awf.run(asking(), { goal: "other" } as never, { thread: "t" })).rejects.toThrow(
      /is waiting/,
    );
    expect((await awf.resume(first.run)).waiting).toEqual(waiting);

    const other = runtime({ home, model: scriptedModel([]) });
    await expect(other.answer(id, "maybe")).rejects.toThrow(/yes or no/);
    const both = await Promise.allSettled([awf.answer(id, "Yes"), other.answer(id, "y")]);
    expect(both.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    const [size] = (await other.show(first.run)).waiting;
    expect(await other.answer(size.id, "l")).toMatchObject({
      status: "done",
      output: "tea L",
      usage: { calls: 1 },
    });
    expect((await other.replay(first.run)).matches).toBe(true);
  });

  it("in a loop gets a new reply each time, also after a retry", async () => {
    const awf = runtime({ model: scriptedModel(["", "one", "two"]) });
    const nodes = {
      a: { ...agent("A name"), writes: "text", next: "b" },
      b: { ask: "{{text}}?", next: [{ spend: "n", to: "a" }, "done"] },
    };
    const { run } = await awf.run(flow(nodes, { budgets: { n: 1 } }), input);
    const { waiting } = await awf.resume(run, { retryFailed: true });
    expect((await awf.answer(waiting[0].id, "again")).output).toBe("two");
  });

  it("is not answered once its run is cancelled, until that is resumed", async () => {
    const { awf } = setUp();
    const { run, waiting } = await awf.run(asking(), input);
    expect(await awf.cancel(run)).toMatchObject({ status: "cancelled", waiting: [] });
    await expect(awf.answer(waiting[0].id, true)).rejects.toThrow(/is cancelled/);
    expect((await awf.resume(run)).waiting).toEqual(waiting);
  });

  it("in a map asks for every item at once, and Command answers by id", async () => {
    const graph = runtime().compile(
      flow({ a: { map: "list", each: { ask: "{{item}}?" }, writes: "results", next: "done" } }),
    );
    const [p, q] = (await graph.invoke(input, on("t"))).waiting;
    await expect(graph.invoke(new Command({ resume: "which?" }), on("t"))).rejects.toThrow(/Answer by id/);
    await expect(graph.invoke(new Command({ resume: { [q.id]: "Q" }, goto: "a" }), on("t"))).rejects.toThrow(
      /refused/,
    );
    expect((await graph.invoke(new Command({ resume: { [q.id]: "Q" } }), on("t"))).waiting).toEqual([p]);
    expect((await graph.invoke(new Command({ resume: "P" }), on("t"))).output).toMatchObject([
      { value: "P" },
      { value: "Q" },
    ]);
  });

  it("interrupts a parent graph, which needs a checkpointer", async () => {
    const parent = (checkpointer?) =>
      new StateGraph(Annotation.Root({ goal: Annotation(), output: Annotation() }))
        .addNode("inner", setUp().awf.compile(asking()))
        .addEdge(START, "inner")
        .compile({ checkpointer });
    await expect(parent().invoke(input)).rejects.toThrow(/Compile the parent graph with a checkpointer/);

    const graph = parent(new MemorySaver());
    const go = async (given) => (await graph.invoke(given, on("t"))) as any;
    const answer = ({ __interrupt__: [{ value }] }, text) =>
      go(new Command({ resume: { [value.waiting[0].id]: text } }));
    const refused = await answer(await go(input), "maybe");
    expect(refused.__interrupt__[0].value.error).toMatch(/yes or no/);
    expect((await answer(await answer(refused, "yes"), "S")).output).toBe("tea S");
  });
});

it("carry starts a field as the thread's previous run left it", async () => {
  const awf = runtime();
  const workflow = flow({ a: { set: { text: "{{text}}{{goal}}" }, next: "done" } }, { carry: "text" });
  const say = async (goal, thread) => (await awf.run(workflow, { goal } as never, { thread })).output;
  expect(await say("a", "t")).toBe("a");
  expect(await say("b", "t")).toBe("ab");
  expect(await say("c", "u")).toBe("c");
  expect(await say("d", "t")).toBe("abd");
});

it.each([["{{results}}{{results}}"], [["{{results}}", "{{results}}"]], [{ earlier: "{{results}}" }]])(
  "a value that grows as %j fails its step, and does not keep a plan from ending",
  async (results) => {
    const nodes = { a: { set: { results }, next: [{ spend: "n", to: "a" }, "done"] } };
    const child = flow(nodes, {
      state: { results: { default: "x" } },
      output: "results",
      budgets: { n: 300 },
    });
    const [awf, outer] = [runtime(), flow({ a: { call: child, set: { text: "ok" }, next: "done" } })];
    expect((await awf.plan(outer, input)).calls).toBe(0);
    expect((await awf.run(outer, input)).code).toBe("bad_value");
  },
);
