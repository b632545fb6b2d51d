import { z } from "zod";
import type { AgentDefinition, Workflow } from "../spec/definition.js";
import { defineWorkflow } from "../spec/workflow.js";
import { type AgentOptions, agentOption, toAgent } from "./agent-options.js";
import { builtInOptions, concurrencyOption, goal, type Named } from "./goal.js";
import { ifAllFailed, joinSectionsWork, TASK_PROMPT, taskFields, WORKER } from "./helpers/sections.js";

export const parallelOptions = z.strictObject({
  agent: agentOption.optional().describe("Who does each task"),
  concurrency: concurrencyOption.default(10).describe("How many tasks run at once"),
});

export const tasks = z.array(z.string().regex(/\S/, "a task cannot be blank")).min(1).max(1000);

type TaskWork = { agent: AgentDefinition; prompt: string; history: boolean };

/** The work of a map for one task. */
export function taskWork(agent: string | AgentOptions): TaskWork {
  return { agent: toAgent(agent), prompt: TASK_PROMPT, history: true };
}

/** Does independent tasks in parallel, and returns a Markdown section for each. */
export function parallel(
  options: Named<z.input<typeof parallelOptions>> = {},
): Workflow<{ tasks: readonly string[]; goal?: string; files?: readonly string[] }, string> {
  const { name, agent = WORKER, concurrency } = builtInOptions("parallel", parallelOptions, options);
  return defineWorkflow({
    name,
    description:
      "Does a list of independent tasks at once. Gives a section for each, with any failures apart.",
    input: { goal: goal.default("Do each task."), tasks: tasks.describe("The tasks, in ordinary words") },
    state: taskFields,
    output: ["sections", "results"],
    start: "work",
    nodes: {
      work: { map: "tasks", each: taskWork(agent), concurrency, writes: "results", next: "join" },
      join: { ...joinSectionsWork, next: [ifAllFailed, "done"] },
    },
  }) as Workflow<object, string>;
}
