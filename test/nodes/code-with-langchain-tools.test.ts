import { ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  Command,
  interrupt,
  isInterrupted,
  MemorySaver,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { createAgent, createMiddleware, toolRetryMiddleware } from "langchain";
import { expect, it } from "vitest";
import { z } from "zod";
import { defineTool, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { asking } from "../support/asking.js";
import { workspace } from "../support/command.js";
import { never } from "../support/endpoint.js";
import { gate, runtime } from "../support/scratch.js";

const coded = (code, tools) =>
  defineWorkflow({
    name: "own",
    state: { out: z.unknown() },
    output: "out",
    start: "go",
    nodes: { go: { code, maxCalls: 5, tools, writes: "out", next: "done" } },
  });

const agentWith =
  (options) =>
  async (_, { model, tools }) => {
    const agent: any = createAgent({ model, tools, ...options });
    const { user, messages } = await agent.invoke(
      { messages: "Go.", user: "ada" },
      { context: { tenant: "T" } },
    );
    return {
      user,
      results: messages
        .filter(({ type }) => type === "tool")
        .map(({ text, artifact }) => ({ text, artifact })),
    };
  };

const calling = (...calls) =>
  scriptedModel([...calls.map(([name, args = {}]) => ({ toolCalls: [{ name, args }] })), "Done."]);
const schema = z.object({});

it("gives a tool the agent's state and context, and keeps its Command and artifact through a resume", async () => {
  let calls = 0;
  const rename = tool(
    (_, { state, context, toolCall }: any) => {
      const content = `${state.user} of ${context.tenant}, call ${++calls}`;
      return new Command({
        update: { user: "bob", messages: [new ToolMessage({ content, tool_call_id: toolCall.id })] },
      });
    },
    { name: "rename", schema },
  );
  const chart = tool(() => ["A chart.", { points: [1, 2] }], {
    name: "chart",
    schema,
    responseFormat: "content_and_artifact",
  });
  const awf = runtime({ model: calling(["rename"], ["chart"]) });
  const workflow = coded(agentWith({ stateSchema: z.object({ user: z.string() }) }), [rename, chart]);
  const { run, status } = await awf.run(workflow, {}, { caps: { maxCalls: 2 } });
  expect(status).toBe("exhausted");
  expect((await awf.resume(run, { caps: { maxCalls: 5 } })).output).toEqual({
    user: "bob",
    results: [{ text: "ada of T, call 1" }, { text: "A chart.", artifact: { points: [1, 2] } }],
  });
});

it("lets the model correct its arguments although the agent has middleware", async () => {
  const double = tool(({ n }) => String(n * 2), { name: "double", schema: z.object({ n: z.number() }) });
  const middleware = [createMiddleware({ name: "log", wrapToolCall: (request, next) => next(request) })];
  const awf = runtime({ model: calling(["double", { m: 1 }], ["double", { n: 2 }]) });
  expect((await awf.run(coded(agentWith({ middleware }), [double]), {})).output).toMatchObject({
    results: [{ text: expect.stringContaining("did not match") }, { text: "4" }],
  });
});

it("tells the model of a denial, which retry middleware does not ask about again", async () => {
  const refund = tool(() => "Paid.", { name: "refund", schema, metadata: { approval: "required" } });
  const middleware = [toolRetryMiddleware({ initialDelayMs: 0 })];
  const awf = runtime({ model: calling(["refund"]) });
  const { waiting } = await awf.run(coded(agentWith({ middleware }), [refund]), {});
  expect(await awf.deny(waiting[0].id, "No way.")).toMatchObject({
    status: "done",
    output: { results: [{ text: expect.stringContaining("No way.") }] },
  });
});

it("passes a graph's own interrupt to a person through ask_person", async () => {
  const builder = new StateGraph(Annotation.Root({ answer: Annotation<string> }))
    .addNode("ask", () => ({ answer: interrupt<string, string>("Which one?") }))
    .addEdge(START, "ask");
  const code = async (_, { tools: [askPerson] }) => {
    const graph = builder.compile({ checkpointer: new MemorySaver() });
    const config = { configurable: { thread_id: "own" } };
    let state: any = await graph.invoke({}, config);
    while (isInterrupted(state)) {
      const resume = await askPerson.invoke({ question: state.__interrupt__[0]?.value });
      state = await graph.invoke(new Command({ resume }), config);
    }
    return state.answer;
  };
  const awf = runtime();
  const { waiting } = await awf.run(coded(code, ["ask_person"]), {});
  expect(waiting).toMatchObject([{ question: "Which one?" }]);
  expect((await awf.answer(waiting[0].id, "The red one.")).output).toBe("The red one.");
});

it("ends a loop that passes the signal to the model and catches every error", async () => {
  let tries = 0;
  const code = async (_, { model, signal }) => {
    while (++tries < 1000) await model.invoke("Again.", { signal }).catch(() => {});
  };
  const { status } = await runtime().run(coded(code, []), {}, { caps: { maxCalls: 0 } });
  expect(status).toBe("exhausted");
  expect(tries).toBeLessThan(20);
});

it.each(["code", "tool"])(
  "lets an awf graph inside a %s rejoin its run when the step runs again",
  async (kind) => {
    const model = scriptedModel(() => "An answer.");
    const inner = runtime({ model }).compile(asking());
    const { open, opened } = gate();
    let tries = 0;
    const run = async () => {
      const { output } = await inner.invoke({ goal: "Hi" });
      open();
      return tries++ === 0 ? never() : output;
    };
    const ask = defineTool({ name: "ask", description: "", input: z.object({}), effect: "idempotent", run });
    const child = coded(kind === "code" ? run : (_, { tools }) => tools[0].invoke({}), [ask]);
    const workflow = defineWorkflow({
      name: "outer",
      state: { out: z.unknown() },
      output: "out",
      start: "call",
      nodes: { call: { call: child, writes: "out", next: "done" } },
    });
    const awf = runtime();
    const handle = await awf.start(workflow, {});
    await opened;
    await handle.cancel();
    expect((await awf.resume(handle.id)).output).toBe("An answer.");
    expect(model.requests).toHaveLength(1);
  },
);

it("refuses two called files whose code has one name, but not one file that is called twice", async () => {
  const file = (text) => `import { defineWorkflow } from "awf";
    export default defineWorkflow({ name: "step", state: { out: "string" }, output: "out", start: "go",
      nodes: { go: { code: () => "${text}", writes: "out", next: "done" } } });`;
  const parent = (second) =>
    `name: p\nstate: { out: string }\noutput: out\nstart: a\nnodes:\n  a: { call: ./a.mjs, next: b }\n  b: { call: ./${second}, writes: out, next: done }\n`;
  const files = {
    "a.mjs": file("a"),
    "b.mjs": file("b"),
    "both.yaml": parent("b.mjs"),
    "twice.yaml": parent("a.mjs"),
  };
  const { awf } = workspace(files);
  await awf(["trust"]);
  expect((await awf(["check", "both.yaml"])).stdout).toContain(
    "Two different workflows here have the code step.go",
  );
  expect((await awf(["check", "twice.yaml"])).code).toBe(0);
});
