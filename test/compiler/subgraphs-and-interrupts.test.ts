import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { Annotation, Command, isInterrupted, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { auto, defineTool, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { folder, runtime } from "../support/scratch.js";

const titled = defineWorkflow({
  name: "titled",
  input: { goal: "string" },
  state: { drafts: "string[]", title: "string" },
  output: "title",
  start: "write",
  nodes: {
    write: { agent: { system: "Write." }, prompt: "{{goal}}", appends: "drafts", next: "ask" },
    ask: { ask: "Title of {{goal}}?", writes: "title", next: "done" },
  },
});

const echo = defineWorkflow({
  name: "echo",
  input: { goal: "string" },
  state: { text: "string" },
  output: "text",
  start: "say",
  nodes: { say: { agent: { system: "Say." }, prompt: "{{goal}}", writes: "text", next: "done" } },
});

const around = (work, type: z.ZodType = z.unknown()) =>
  defineWorkflow({
    name: "outer",
    input: { goal: "string", items: z.array(z.string()).default(["a", "b"]) },
    state: { out: type },
    output: "out",
    start: "inner",
    nodes: { inner: { ...work, writes: "out", next: "done" } },
  } as never) as any;

const overItems = (call) =>
  around({ map: "items", each: { call, args: { goal: "{{item}}" } } }, z.array(z.unknown()));

function setUp(workflow, options = {}, answer: any = ({ prompt }) => `on ${prompt}`) {
  const model = scriptedModel(answer);
  const home = folder();
  const awf = runtime({ model, home });
  return { awf, home, model, graph: awf.compile(workflow, options) as any };
}

const TEA = { goal: "tea" };
const T = { configurable: { thread_id: "t" } };
const all = async (chunks) => Readable.from(await chunks).toArray();
const resume = (answer) => new Command({ resume: answer });

/** Each update as the nodes around it and its own node. */
const stepsOf = (chunks) =>
  chunks.map(([namespace, update]) =>
    [...namespace.map((part) => part.split(":")[0]), Object.keys(update)[0]].join("/"),
  );

describe("a called workflow", () => {
  it("streams its steps with subgraphs, at any depth, and not without", async () => {
    const { graph } = setUp(around({ call: around({ call: echo }) }));
    expect(stepsOf(await all(graph.stream(TEA, { subgraphs: true })))).toEqual([
      "inner/inner/say",
      "inner/inner",
      "inner",
      "$result",
    ]);
    expect((await all(graph.stream(TEA))).flatMap(Object.keys)).toEqual(["inner", "$result"]);
    expect((await all(graph.stream(TEA, { streamMode: "messages" }))).map(([{ text }]) => text)).toEqual([
      "on tea",
    ]);
  });

  it("streams all of the hive that auto has chosen", async () => {
    const graph = runtime().compile(auto());
    const chunks = await all(graph.stream({ goal: "Review our retries." }, { subgraphs: true }));
    const hops = chunks.at(-1)[1].$result.route.filter(({ within }) => within);
    expect(hops.length).toBeGreaterThan(1);
    expect(chunks.filter(([namespace]) => namespace.length === 1)).toHaveLength(hops.length);
  });

  it("streams each item of a wide map, which gives the same result when nobody watches", async () => {
    const warn = vi.fn();
    process.on("warning", warn);
    onTestFinished(() => void process.off("warning", warn));
    const { graph } = setUp(overItems(echo));
    const input = { ...TEA, items: Array.from({ length: 40 }, (_, index) => `n${index}`) };
    const context = { concurrency: 40 };
    const chunks = await all(graph.stream(input, { subgraphs: true, context }));
    expect(chunks.flatMap(([, update]) => (update.say ? [String(update.say.text)] : [])).sort()).toEqual(
      input.items.map((item) => `on ${item}`).sort(),
    );
    const { output, route } = await graph.invoke(input, { context });
    expect(chunks.at(-1)[1].$result).toMatchObject({ output, route });
    expect(warn).not.toHaveBeenCalled();
  });

  it("is drawn by xray, also when it is called by name", async () => {
    const { graph } = setUp(around({ call: "refine" }));
    const { nodes } = await graph.getGraphAsync({ xray: true });
    expect(Object.keys(nodes).filter((id) => id.startsWith("inner:")).length).toBeGreaterThan(1);
    const choosing = await runtime().compile(auto()).getGraphAsync({ xray: true });
    expect(choosing.drawMermaid()).toContain("subgraph hive");
  });

  it("has a state and a history, and starts over cleanly on a resume", async () => {
    const { graph, model } = setUp(around({ call: titled }));
    await graph.invoke(TEA, T);
    await graph.invoke(null, T);
    const [task] = (await graph.getState(T, { subgraphs: true })).tasks;
    expect(task.state).toMatchObject({
      values: { goal: "tea", drafts: ["on tea"] },
      next: ["ask"],
      tasks: [{ interrupts: [{ value: { question: "Title of tea?" } }] }],
    });
    await graph.invoke(resume("Leaves"), T);
    const { checkpoint_ns } = task.state.config.configurable;
    const history = await all(graph.getStateHistory({ configurable: { thread_id: "t", checkpoint_ns } }));
    expect(history.map(({ next }) => next[0])).toEqual([undefined, "ask", "write", "__start__"]);
    expect(history[0].values).toMatchObject({ drafts: ["on tea"], title: "Leaves" });
    expect(model.requests).toHaveLength(1);
  });
});

describe("a wait", () => {
  const question = { value: { kind: "question", question: "Title of tea?" } };

  it("is an interrupt in the result, the stream and the state", async () => {
    const { graph } = setUp(titled);
    const result = await graph.invoke(TEA, T);
    expect(isInterrupted(result)).toBe(true);
    expect(result).toMatchObject({ status: "waiting", __interrupt__: [question] });
    const [task] = (await graph.getState(T)).tasks;
    expect(task).toEqual({ ...task, name: "ask", interrupts: result.__interrupt__ });
    expect(task.error).toBeUndefined();
    expect((await all(graph.stream(null, T))).slice(-2)).toMatchObject([
      { __interrupt__: [question] },
      { $result: {} },
    ]);

    const done = await graph.invoke(resume({ [result.__interrupt__[0].id]: "Leaves" }), T);
    expect(done.output).toBe("Leaves");
    expect(isInterrupted(done)).toBe(false);
  });

  it("gives one interrupt for each item that waits, and drops those that are answered elsewhere", async () => {
    const { graph, awf } = setUp(overItems(titled));
    const { __interrupt__: interrupts } = (await all(graph.stream(TEA, { ...T, subgraphs: true }))).at(-2)[1];
    expect(interrupts.map(({ value }) => value.question).sort()).toEqual(["Title of a?", "Title of b?"]);
    await awf.answer(interrupts[0].value.id, "First");
    expect((await graph.getState(T)).tasks[0].interrupts).toEqual([interrupts[1]]);
  });

  it("for a call whose outcome is unknown is resolved by a resume", async () => {
    const pay = defineTool({
      name: "pay",
      description: "",
      input: z.object({}),
      timeout: 0.01,
      run: () => sleep(200),
    });
    const { graph } = setUp(around({ tool: pay, args: {} }));
    const [{ id, value }] = (await graph.invoke(TEA, T)).__interrupt__;
    expect(value.kind).toBe("unknown_outcome");
    expect((await graph.invoke(resume({ [id]: { retry: false, result: "paid" } }), T)).output).toBe("paid");
  });

  it("ends the root of streamEvents once, with the result, and has the nodes directly under it", async () => {
    const events = await all(setUp(titled).graph.streamEvents(TEA, { version: "v2" }));
    const ofRoot = events.filter(({ name, event }) => name === "titled" && event !== "on_chain_stream");
    expect(ofRoot).toMatchObject([
      { event: "on_chain_start", data: { input: TEA } },
      { event: "on_chain_end", data: { output: { status: "waiting", __interrupt__: [question] } } },
    ]);
    const parents = new Map();
    const handleChainStart = (_chain, _inputs, id, parent, _tags, _metadata, _type, name) =>
      void parents.set(name, { id, parent });
    await setUp(titled).graph.invoke(TEA, { callbacks: [{ handleChainStart, awaitHandlers: true }] });
    await vi.waitFor(() => expect(parents.get("write").parent).toBe(parents.get("titled").id));
  });
});

describe("LangGraph's options", () => {
  it("throwOnFailure throws for a failed run, with its result, and not for one that waits", async () => {
    const failing = around({ tool: () => Promise.reject(new Error("broken")) });
    await expect(setUp(failing, { throwOnFailure: true }).graph.invoke(TEA)).rejects.toMatchObject({
      code: "failed",
      message: expect.stringContaining("broken"),
      result: { status: "failed" },
    });
    expect((await setUp(failing).graph.invoke(TEA)).status).toBe("failed");
    expect((await setUp(titled, { throwOnFailure: true }).graph.invoke(TEA)).status).toBe("waiting");
    expect(() => setUp(titled, { checkpointer: new MemorySaver() })).toThrow(/checkpointer/);
  });

  it("maxConcurrency lowers a map's concurrency, and loses no item", async () => {
    let [active, peak] = [0, 0];
    const { graph } = setUp(overItems(echo), {}, async () => {
      peak = Math.max(peak, ++active);
      await sleep(5);
      return String(active--);
    });
    expect(
      (await graph.invoke({ ...TEA, items: "abcdef".split("") }, { maxConcurrency: 1 })).output,
    ).toHaveLength(6);
    expect(peak).toBe(1);
  });

  it("takes empty breakpoints and the latest checkpoint, and refuses others", async () => {
    const { graph } = setUp(titled);
    await graph.invoke(TEA, { ...T, interruptBefore: [], interruptAfter: [] });
    const { config, parentConfig } = await graph.getState(T);
    await expect(graph.invoke(resume("A"), parentConfig)).rejects.toThrow("never goes back");
    await expect(graph.invoke(resume("A"), { ...T, interruptBefore: "*" })).rejects.toThrow("refused");
    expect((await graph.invoke(resume("B"), config)).output).toBe("B");
  });

  it("reads a snapshot again after a later run on its thread", async () => {
    const { graph } = setUp(echo);
    await graph.invoke(TEA, T);
    const { config, values } = await graph.getState(T);
    await graph.invoke({ goal: "milk" }, T);
    expect((await graph.getState(config)).values).toEqual(values);
  });

  it("an assigned checkpointer adopts a thread that exists, and starts anew once it is deleted there", async () => {
    const { graph, awf } = setUp(titled);
    const first = await graph.invoke(TEA, T);
    graph.checkpointer = new MemorySaver();
    expect(await graph.invoke(null, T)).toMatchObject({ run: first.run, thread: "t" });

    // A restart brings a new one.
    graph.checkpointer = new MemorySaver();
    expect((await graph.invoke(TEA, T)).run).toBe(first.run);

    await graph.checkpointer.deleteThread("t");
    expect((await graph.getState(T)).values).toEqual({});
    await graph.invoke({ goal: "milk" }, T);
    expect((await graph.invoke(resume("Cows"), T)).output).toBe("Cows");
    expect((await awf.show(first.run)).status).toBe("waiting");
  });
});

describe("a parent graph", () => {
  const State = Annotation.Root({ goal: Annotation<string>, output: Annotation<string> });
  const parentOf = (graph) =>
    new StateGraph(State)
      .addNode("child", graph)
      .addEdge(START, "child")
      .compile({ checkpointer: new MemorySaver() });

  it("reads its own node's state, and not that of a run with the same thread id", async () => {
    const { graph } = setUp(titled);
    await graph.invoke({ goal: "milk" }, T);
    const parent = parentOf(graph);
    await parent.invoke(TEA, T);
    const child = { values: { goal: "tea", drafts: ["on tea"] }, next: ["ask"] };
    expect((await parent.getState(T, { subgraphs: true })).tasks[0]?.state).toMatchObject(child);
    expect(await parent.getState((await parent.getState(T)).tasks[0]?.state as never)).toMatchObject(child);
  });

  it("gets a failed run as a result, also under LangGraph's server", async () => {
    const parent = parentOf(setUp(around({ tool: () => Promise.reject(new Error("broken")) })).graph);
    const configurable = { thread_id: "t", graph_id: "g", assistant_id: "a" };
    expect(await parent.invoke(TEA, { configurable })).toEqual({ ...TEA, output: null });
  });

  it("streams the workflow's steps with subgraphs, and each message once", async () => {
    const parent = parentOf(setUp(around({ call: echo })).graph);
    expect(stepsOf(await all(parent.stream(TEA, { ...T, subgraphs: true })))).toEqual([
      "child/inner/say",
      "child/inner",
      "child",
    ]);
    const messages = await all(parent.stream(TEA, { ...T, subgraphs: true, streamMode: "messages" }));
    expect(messages.map(([, [{ text }]]) => text)).toEqual(["on tea"]);
  });
});
