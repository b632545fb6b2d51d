import { Readable } from "node:stream";
import { RunnableLambda } from "@langchain/core/runnables";
import {
  Annotation,
  Command,
  CompiledStateGraph,
  MemorySaver,
  Send,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { never } from "../support/endpoint.js";
import { gate, runtime } from "../support/scratch.js";

const refine = defineWorkflow({
  name: "refine",
  input: { goal: z.string() },
  state: { drafts: z.array(z.string()), draft: z.string() },
  output: "draft",
  budgets: { revisions: 1 },
  start: "draft",
  nodes: {
    draft: { agent: { system: "Write." }, prompt: "{{goal}}", writes: "draft", next: "keep" },
    keep: {
      tool: ({ draft }) => draft,
      appends: "drafts",
      next: [{ spend: "revisions", to: "draft" }, "done"],
    },
  },
});

function setUp(answer = ({ prompt }) => `on ${prompt}`) {
  const model = scriptedModel(answer);
  const awf = runtime({ model });
  return { awf, model, graph: awf.compile(refine) };
}

const on = (thread_id) => ({ configurable: { thread_id } });
const all = async (chunks) => Readable.from(await chunks).toArray();

describe("invoke", () => {
  it("is a compiled StateGraph with the workflow's nodes and conditional edges", async () => {
    const { graph } = setUp();
    expect(graph).toBeInstanceOf(CompiledStateGraph);
    const { edges } = await graph.getGraphAsync();
    expect(edges.map(({ source, target }) => `${source} > ${target}`).sort()).toEqual([
      "__start__ > draft node",
      "draft node > keep",
      "keep > __end__",
      "keep > draft node",
    ]);
  });

  it("works without a thread, and names the one that it made", async () => {
    const { graph, awf } = setUp();
    const result = await graph.invoke({ goal: "tea" });
    expect(result).toMatchObject({
      workflow: "refine",
      status: "done",
      output: "on tea",
      thread: expect.any(String),
      usage: { calls: 2, attempts: 2, usd: null },
    });
    expect(await awf.show(result.run)).toEqual(result);
  });

  it("gives each run of a thread fresh budgets and state", async () => {
    const { graph } = setUp();
    await graph.invoke({ goal: "tea" }, on("t"));
    const second = await graph.invoke({ goal: "milk" }, on("t"));
    expect(second).toMatchObject({ thread: "t", usage: { calls: 2 } });
    expect((await graph.getState(on("t"))).values.drafts).toEqual(["on milk", "on milk"]);
  });

  it("is not held to LangGraph's recursion limit", async () => {
    const loop = defineWorkflow({
      name: "loop",
      state: { n: z.number().default(0) },
      output: "n",
      budgets: { laps: 60 },
      start: "a",
      nodes: { a: { tool: ({ n }) => n + 1, writes: "n", next: [{ spend: "laps", to: "a" }, "done"] } },
    });
    expect((await runtime().compile(loop).invoke({}, { recursionLimit: 2 })).output).toBe(61);
  });

  it("works through withConfig, batch and pipe", async () => {
    const { graph } = setUp();
    expect(await graph.withConfig(on("bound")).invoke({ goal: "a" })).toMatchObject({
      thread: "bound",
      status: "done",
    });
    expect(await graph.batch([{ goal: "a" }, { goal: "b" }])).toMatchObject([
      { output: "on a" },
      { output: "on b" },
    ]);
    const chain = graph.pipe(RunnableLambda.from((result: any) => result.output));
    expect(await all(chain.stream({ goal: "c" }))).toEqual(["on c"]);
  });

  it("rejects on its signal with the result attached, and resumes from null", async () => {
    let hangs = true;
    const { graph, model } = setUp((() => (hangs ? never() : "late")) as never);
    const stop = new AbortController();
    const call = graph.invoke({ goal: "tea" }, { ...on("t"), signal: stop.signal });
    await vi.waitUntil(() => model.requests.length === 1);
    stop.abort();
    await expect(call).rejects.toMatchObject({
      name: "AbortError",
      result: { status: "cancelled", resumable: true },
    });
    hangs = false;
    expect(await graph.invoke(null, on("t"))).toMatchObject({ status: "done", output: "late" });
  });

  it("refuses whatever could refill a budget or skip a node", async () => {
    const { graph, model } = setUp();
    await expect(graph.invoke({ goal: "a", revisions: 9 } as never)).rejects.toThrow(
      /"revisions" is a budget/,
    );
    await expect(graph.invoke({ goal: "a", $counts: {} } as never)).rejects.toMatchObject({
      code: "bad_input",
    });
    await expect(graph.invoke(new Command({ goto: "keep" }), on("t"))).rejects.toMatchObject({
      code: "refused",
    });
    await expect(graph.updateState(on("t"), { draft: "x" })).rejects.toMatchObject({ code: "refused" });
    await expect(
      graph.invoke(null, { configurable: { thread_id: "t", checkpoint_id: "1" } }),
    ).rejects.toMatchObject({ code: "refused" });
    await expect(graph.invoke({ goal: "a" }, { context: { caps: { maxCall: 1 } } } as never)).rejects.toThrow(
      /maxCall/,
    );
    expect(model.requests).toEqual([]);
  });
});

describe("stream", () => {
  it("gives each node's update, then the result", async () => {
    const chunks = await all(setUp().graph.stream({ goal: "tea" }));
    expect(chunks.flatMap(Object.keys)).toEqual(["draft node", "keep", "draft node", "keep", "$result"]);
    expect(chunks[1].keep.drafts).toEqual(["on tea"]);
    expect(chunks.at(-1).$result.status).toBe("done");
  });

  it("gives values, awf's events and model messages when asked", async () => {
    const chunks = await all(
      setUp().graph.stream({ goal: "tea" }, { streamMode: ["values", "custom", "messages"] }),
    );
    const of = (wanted) => chunks.filter(([mode]) => mode === wanted).map(([, payload]) => payload);
    expect(of("values").at(-2)).toMatchObject({ goal: "tea", drafts: ["on tea", "on tea"] });
    expect(of("values").at(-1)).toMatchObject({ status: "done" });
    expect(of("custom").filter(({ type }) => type === "route")).toHaveLength(4);
    expect(of("messages").map(([message]) => message.text)).toEqual(["on tea", "on tea"]);
  });

  it("only observes: the run goes on when the reader leaves", async () => {
    const { graph, awf } = setUp();
    for await (const chunk of await graph.stream({ goal: "tea" })) if (chunk) break;
    const [{ run }] = await awf.runs();
    expect((await awf.wait(run)).status).toBe("done");
  });

  it("reports nodes and models to streamEvents", async () => {
    const events = await all(setUp().graph.streamEvents({ goal: "tea" }, { version: "v2" }));
    expect(events.filter(({ event }) => event === "on_chat_model_end")).toHaveLength(2);
    expect(events.at(-1)).toMatchObject({ event: "on_chain_end", name: "refine" });
  });

  it("throws on bad input", async () => {
    await expect(all(setUp().graph.stream({ goal: " " }))).rejects.toThrow('"goal" of refine is empty');
  });
});

describe("state", () => {
  it("is empty for a new thread, and shows a run under way", async () => {
    const { open, opened } = gate();
    const { graph, model } = setUp((() => opened.then(() => "x")) as never);
    expect(await graph.getState(on("t"))).toMatchObject({ values: {}, next: [] });
    const call = graph.invoke({ goal: "tea" }, on("t"));
    await vi.waitUntil(() => model.requests.length === 1);
    expect(await graph.getState(on("t"))).toMatchObject({ values: { goal: "tea" }, next: ["draft node"] });
    open();
    await call;
  });

  it("has a history, each snapshot of which can be read again", async () => {
    const { graph } = setUp();
    await graph.invoke({ goal: "tea" }, on("t"));
    const history = await all(graph.getStateHistory(on("t")));
    expect(history.map(({ values }) => values.drafts.length)).toEqual([2, 1, 1, 0, 0, 0]);
    expect((await graph.getState(history[1].config)).values).toEqual(history[1].values);
  });
});

describe("as a node of the user's own graph", () => {
  const State = Annotation.Root({
    goal: Annotation<string>,
    other: Annotation<number>,
    output: Annotation<string>,
    status: Annotation<string>,
  });

  it.each([[undefined], [new MemorySaver()]])(
    "takes its inputs from the parent's state and writes its result there",
    async (checkpointer) => {
      const { graph, awf } = setUp();
      const parent = new StateGraph(State)
        .addNode("refine", graph)
        .addEdge(START, "refine")
        .compile({ checkpointer });
      const state = await parent.invoke({ goal: "tea", other: 1 }, { ...on("p"), recursionLimit: 3 });
      expect(state).toEqual({ goal: "tea", other: 1, output: "on tea", status: "done" });
      expect((await awf.show((await awf.runs())[0].run)).route).toHaveLength(4);
    },
  );

  it("is rejoined by a retry of the parent's node, and starts anew on the parent's next turn", async () => {
    const { graph, model } = setUp();
    let tries = 0;
    const flaky = async ({ goal }) => {
      const { output } = await graph.invoke({ goal });
      if (++tries === 1) throw new Error("flaky");
      return { output };
    };
    const retryPolicy = { initialInterval: 1, jitter: false, logWarning: false };
    const parent = new StateGraph(State)
      .addNode("a", flaky, { retryPolicy })
      .addEdge(START, "a")
      .compile({ checkpointer: new MemorySaver() });
    await parent.invoke({ goal: "tea" }, on("p"));
    expect(tries).toBe(2);
    expect(model.requests).toHaveLength(2);
    await parent.invoke({ goal: "tea" }, on("p"));
    expect(model.requests).toHaveLength(4);
  });

  it("runs side by side under Send", async () => {
    const Many = Annotation.Root({
      output: Annotation<string[], string>({ reducer: (list, one) => [...list, one], default: () => [] }),
    });
    const parent = new StateGraph(Many)
      .addNode("refine", setUp().graph)
      .addConditionalEdges(START, () => ["a", "b"].map((goal) => new Send("refine", { goal })))
      .compile({ checkpointer: new MemorySaver() });
    expect((await parent.invoke({}, on("p"))).output).toEqual(["on a", "on b"]);
  });
});
