// Your own LangChain agent under a cap. Kill this and run it again: it continues, and pays for no reply twice.
import { createRuntime, defineWorkflow } from "awf";
import { createAgent } from "langchain";

const code = async ({ goal }, { model, tools }) => {
  const { messages } = await createAgent({ model, tools }).invoke({ messages: goal });
  return messages.at(-1).text;
};
const workflow = defineWorkflow({
  name: "own-agent",
  input: { goal: "string" },
  state: { answer: "string" },
  output: "answer",
  start: "go",
  nodes: { go: { code, maxCalls: 10, tools: ["calculator"], writes: "answer", next: "done" } },
});

const awf = createRuntime();
const options = { thread: "own-agent", caps: { maxCalls: 6 } };
const { status, output, usage } = await awf.run(workflow, { goal: "What is 17 * 23 + 4?" }, options);
await awf.close();

console.log(`${status} after ${usage.calls} calls: ${output}`);
