// What a user of the built package writes. It is compiled, and never run.
import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { agent, createRuntime, defineTool, defineWorkflow, mapResults, supervisor, swarm } from "awf";
import { scriptedModel } from "awf/testing";
import { createAgent } from "langchain";
import { z } from "zod";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const same = <A, B>(proof: Same<A, B>) => proof;

const double = defineTool({
  name: "double",
  description: "",
  input: z.object({ n: z.number() }),
  run: ({ n }) => n * 2,
});

const workflow = defineWorkflow({
  name: "typed",
  input: z.object({ goal: z.string(), depth: z.number().default(1), note: z.string().optional() }),
  state: { score: z.number(), words: "string[]" },
  output: "score",
  budgets: { tries: 2 },
  start: "a",
  nodes: {
    a: { tool: ({ goal, depth }) => goal.length + depth, writes: "score", next: "b" },
    b: {
      tool: double,
      args: { n: "{{score}}" },
      next: [{ when: { field: "score", lt: 3 }, spend: "tries", to: "a" }, "done"],
    },
  },
});

defineWorkflow({
  name: "misspelt",
  state: { score: z.number() },
  // @ts-expect-error no such field
  output: "scor",
  budgets: { tries: 2 },
  // @ts-expect-error no such node
  start: "z",
  nodes: {
    // @ts-expect-error no such node
    a: { next: "z" },
    // @ts-expect-error no such field
    b: { writes: "scor", next: "a" },
    // @ts-expect-error no such budget
    c: { next: [{ spend: "trys", to: "a" }] },
    // @ts-expect-error no such field
    d: { next: [{ when: { field: "scor", is: 1 }, to: "a" }] },
  },
});

const awf = createRuntime({ model: scriptedModel([]), tools: [double] });
const graph = awf.compile(workflow);
const result = await graph.invoke(
  { goal: "g" },
  { configurable: { thread_id: "t" }, context: { caps: { maxUsd: 1 }, docs: "docs" } },
);
same<typeof result.output, number | null>(true);
// @ts-expect-error the goal is a string
await graph.invoke({ goal: 1 });
if (result.status === "done") same<typeof result.output, number>(true);
// @ts-expect-error the goal is required
await graph.invoke({});
// @ts-expect-error the goal is required
await awf.run(workflow, {});

const brief = await awf.run(
  supervisor({ maxSteps: 2 }),
  { goal: "g" },
  { thread: "t", onEvent: ({ type }) => type },
);
same<typeof brief.output, string | null>(true);
await awf.resume(brief.run, { retryFailed: true, caps: { maxCalls: 3 } });
await awf.runs();
// @ts-expect-error the age is required
await awf.prune();
for await (const chunk of await graph.stream({ goal: "g" }, { streamMode: "values" })) console.log(chunk);

new StateGraph(Annotation.Root({ goal: Annotation<string>, output: Annotation<number> }))
  .addNode("typed", graph)
  .addEdge(START, "typed");

const sorted = await awf.run(agent({ schema: z.object({ topic: z.string() }) }), {
  goal: "g",
  files: ["a.md"],
});
same<typeof sorted.output, { topic: string } | null>(true);
await awf.plan(swarm({ agents: ["coder", { name: "me", system: "", tools: [double], handoffs: [] }] }), {
  goal: "g",
});

defineWorkflow({
  name: "nested",
  input: { goal: "string" },
  state: { text: "string", sure: "boolean" },
  output: "text",
  carry: "text",
  start: "a",
  nodes: {
    a: { call: workflow, args: { goal: "{{goal}}" }, next: "b" },
    b: { ask: "Sure?", writes: "sure", next: { to: "c", set: { text: null } } },
    // @ts-expect-error no such field
    c: { parallel: { one: { agent: "writer", prompt: "", writes: "txt" } }, next: "done" },
  },
});

// @ts-expect-error no such peer
swarm({ agents: ["coder", { name: "me", system: "", handoffs: ["codr"] }] });
// @ts-expect-error no such peer
swarm({ agents: ["coder", "critic"], initialAgent: "writer" });
swarm({ initialAgent: "writer" });

const coded = defineWorkflow({
  name: "coded",
  input: { goal: z.string().trim(), names: "string[]" },
  state: {
    text: "string",
    count: "number",
    mood: z.enum(["good", "bad"]),
    notes: "string[]",
    lengths: mapResults(z.number(), z.string()),
    loose: { type: "array" },
  },
  output: "lengths",
  start: "a",
  nodes: {
    a: {
      code: async ({ goal }, { model, tools, signal }) => {
        const { messages } = await createAgent({ model, tools }).invoke({ messages: goal }, { signal });
        return messages.at(-1)?.text ?? "";
      },
      maxCalls: 3,
      tools: [double, "calculator"],
      writes: "text",
      next: "b",
    },
    b: { code: async ({ text }) => (text ? "good" : "bad"), writes: "mood", next: "c" },
    c: { code: ({ text }) => ({ text, count: text.length }), writes: ["text", "count"], next: "d" },
    d: { code: ({ goal }) => goal, appends: "notes", next: "e" },
    e: { code: () => ["a"] as const, writes: "notes", next: "f" },
    f: { map: "names", each: { code: ({ item }) => item.length }, writes: "lengths", next: "g" },
    g: { map: "loose", each: { tool: ({ item }) => item }, writes: "loose", next: "h" },
    h: {
      parallel: { one: { code: ({ count }) => count, writes: "count" }, two: { tool: ({ goal }) => goal } },
      next: "i",
    },
    i: { code: ({ goal }) => console.log(goal), next: "done" },
  },
});
const lengths = await awf.run(coded, { goal: "g", names: [] });
if (lengths.status === "done") same<(typeof lengths.output)[number]["value"], number | null>(true);

defineWorkflow({
  name: "mistyped",
  input: { names: "string[]" },
  state: { text: "string", count: "number", notes: "string[]", lengths: mapResults(z.number()) },
  output: "text",
  start: "a",
  nodes: {
    // @ts-expect-error text is a string
    a: { code: async () => 1, writes: "text", next: "b" },
    // @ts-expect-error count is a number
    b: { tool: ({ text }) => text, writes: "count", next: "c" },
    // @ts-expect-error count is a number
    c: { code: () => ({ text: "", count: "" }), writes: ["text", "count"], next: "d" },
    // @ts-expect-error a note is a string
    d: { code: () => 1, appends: "notes", next: "e" },
    // @ts-expect-error a result's value is a number
    e: { map: "names", each: { code: ({ item }) => item }, writes: "lengths", next: "f" },
    // @ts-expect-error an item is a string
    f: { map: "names", each: { code: ({ item }) => item.title }, writes: "lengths", next: "g" },
    // @ts-expect-error text is a string
    g: { parallel: { one: { code: () => 1, writes: "text" } }, next: "h" },
    // @ts-expect-error it returns nothing
    h: { code: async () => {}, writes: "text", next: "done" },
  },
});
