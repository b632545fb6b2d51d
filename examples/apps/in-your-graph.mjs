// A workflow as one node of your own LangGraph graph. It reads `goal`, and the parent keeps `output` and `status`.
import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { createRuntime, supervisor } from "awf";

const State = Annotation.Root({
  goal: Annotation(),
  output: Annotation(),
  status: Annotation(),
  mail: Annotation(),
});

const awf = createRuntime();
const graph = new StateGraph(State)
  .addNode("research", awf.compile(supervisor()))
  .addNode("compose", ({ output, status }) => ({
    mail: ["Subject: Research is ", status, "\n\n", output].join(""),
  }))
  .addEdge(START, "research")
  .addEdge("research", "compose")
  .compile();

const { mail } = await graph.invoke({ goal: "Which exit codes does the command use?" });
await awf.close();

console.log(mail);
