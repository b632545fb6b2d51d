import { z } from "zod";
import { defineWorkflow, type Workflow } from "../spec/workflow.js";
import { agentOption, toAgent } from "./agents.js";
import { atOnce, goal, optionsOf } from "./goal.js";
import { ifAllFailed, joining, TASK_PROMPT, taskFields, WORKER } from "./sections.js";

export const parallelOptions = z.strictObject({
  agent: agentOption.optional().describe("Who does each task"),
  concurrency: atOnce.default(10).describe("How many tasks run at once"),
});

export const tasks = z.array(z.string().regex(/\S/, "a task cannot be blank")).min(1).max(1000);

/** Does independent tasks in parallel, and returns a Markdown section for each. */
export function parallel(
  options: z.input<typeof parallelOptions> = {},
): Workflow<{ tasks: readonly string[]; goal?: string; files?: readonly string[] }, string> {
  const { agent = WORKER, concurrency } = optionsOf("parallel", parallelOptions, options);
  return defineWorkflow({
    name: "parallel",
    description:
      "Does a list of independent tasks at once. Gives a section for each, with any failures apart.",
    input: { goal: goal.default("Do each task."), tasks: tasks.describe("The tasks, in ordinary words") },
    state: taskFields,
    output: ["sections", "results"],
    start: "work",
    nodes: {
      work: {
        map: "tasks",
        each: { agent: toAgent(agent), prompt: TASK_PROMPT, history: true },
        concurrency,
        writes: "results",
        next: "join",
      },
      join: { ...joining, next: [ifAllFailed, "done"] },
    },
  }) as Workflow<object, string>;
}
