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
import { defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { runtime } from "../support/scratch.js";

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
      results: messages.filter(ToolMessage.isInstance).map(({ text, artifact }) => ({ text, artifact })),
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
