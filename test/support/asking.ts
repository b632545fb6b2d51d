import { z } from "zod";
import { defineTool, defineWorkflow } from "../../src/index.js";

/** One agent, with a tool that logs its calls if `tools` is set. */
export function asking({ answer = z.string() as z.ZodType, tools = false, agent = {} } = {}) {
  const calls: unknown[] = [];
  const look = defineTool({
    name: "look",
    description: "Looks.",
    input: z.object({ at: z.string().optional() }),
    effect: "none",
    run: (args) => `seen ${calls.push(args)}`,
  });
  const workflow = defineWorkflow({
    name: "ask",
    input: { goal: "string" },
    state: { answer },
    output: "answer",
    start: "ask",
    nodes: {
      ask: {
        agent: { system: "Help.", ...agent },
        prompt: "{{goal}}",
        tools: tools ? [look] : [],
        maxTurns: 3,
        writes: "answer",
        next: "done",
      },
    },
  });
  return Object.assign(workflow, { calls });
}

/** Answers in order, and the last one from then on. */
export function inOrder(...answers) {
  return () => (answers.length > 1 ? answers.shift() : answers[0]);
}
