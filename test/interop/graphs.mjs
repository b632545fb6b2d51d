// The graphs that LangGraph's dev server serves in langgraph-server.test.ts: one of awf's, and a plain one that does the same.
import { Annotation, END, interrupt, START, StateGraph } from "@langchain/langgraph";
import { createRuntime, defineWorkflow } from "awf";
import { scriptedModel } from "awf/testing";

function publish({ goal, answer }) {
  if (goal === "fail") throw new Error("The press is broken.");
  return `Published ${answer}.`;
}

const confirm = defineWorkflow({
  name: "confirm",
  state: { answer: "string" },
  output: "answer",
  start: "ask",
  nodes: { ask: { ask: "Which title?", writes: "answer", next: "done" } },
});

const article = defineWorkflow({
  name: "article",
  input: { goal: "string" },
  state: { draft: "string", answer: "string", output: "string" },
  output: "output",
  start: "write",
  nodes: {
    write: { agent: { system: "Write." }, prompt: "{{goal}}", writes: "draft", next: "confirm" },
    confirm: { call: confirm, writes: "answer", next: "publish" },
    publish: { tool: publish, writes: "output", next: "done" },
  },
});

export const awf = createRuntime({ model: scriptedModel(({ prompt }) => `On ${prompt}.`) }).compile(article);

const State = Annotation.Root({
  goal: Annotation,
  draft: Annotation,
  answer: Annotation,
  output: Annotation,
});

const plainConfirm = new StateGraph(State)
  .addNode("ask", () => ({ answer: interrupt({ question: "Which title?" }) }))
  .addEdge(START, "ask")
  .compile();

export const plain = new StateGraph(State)
  .addNode("write", ({ goal }) => ({ draft: `On ${String(goal)}.` }))
  .addNode("confirm", plainConfirm)
  .addNode("publish", (state) => ({ output: publish(state) }))
  .addEdge(START, "write")
  .addEdge("write", "confirm")
  .addEdge("confirm", "publish")
  .addEdge("publish", END)
  .compile();
