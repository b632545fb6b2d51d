import { z } from "zod";
import { defineWorkflow } from "../spec/workflow.js";
import { builtInOptions, type GoalWorkflow, goal, type Named } from "./goal.js";
import { ifAllFailed, joinSectionsWork, TASK_PROMPT, taskFields, WORKER } from "./helpers/sections.js";

export const orchestratorOptions = z.strictObject({
  workers: z.int().min(1).max(10).default(3).describe("How many tasks the planner splits the goal into"),
});

const planner = (
  workers: number,
): string => `You split a goal into ${workers} tasks, or fewer if it has fewer real parts.
Workers do them at the same time and cannot see each other's results, so no task may depend on another.
Together the tasks must cover the goal, without overlap. Write each so that it is clear on its own.`;

const SYNTHESISER = `You join the results of several workers into one answer to the goal. Merge what repeats, and say where they
contradict each other. If a task failed, say what is missing because of that. Add no facts of your own.`;

/** A planner splits the goal, workers do the parts in parallel, and a synthesiser joins the results. */
export function orchestrator(options: Named<z.input<typeof orchestratorOptions>> = {}): GoalWorkflow {
  const { name, workers } = builtInOptions("orchestrator", orchestratorOptions, options);
  return defineWorkflow({
    name,
    description:
      "A planner splits a broad goal into tasks, workers do them at once, and a synthesiser joins the results.",
    input: { goal },
    state: { tasks: z.array(z.string().min(1)).min(1).max(workers), ...taskFields, answer: "string" },
    output: ["answer", "sections"],
    start: "planner",
    nodes: {
      planner: {
        agent: { system: planner(workers) },
        prompt: "Goal: {{goal}}\n\nList the tasks, each as an instruction to a worker.",
        writes: "tasks",
        next: "work",
        onError: { to: "work", set: { tasks: ["{{goal}}"] }, why: "one worker takes the whole goal" },
      },
      work: { map: "tasks", each: { agent: WORKER, prompt: TASK_PROMPT }, writes: "results", next: "join" },
      join: { ...joinSectionsWork, next: [ifAllFailed, "synthesiser"] },
      synthesiser: {
        agent: { system: SYNTHESISER },
        prompt: "Goal: {{goal}}\n\n{{sections}}\n\nJoin these results into one answer to the goal.",
        writes: "answer",
        next: "done",
        onError: { to: "done", why: "the workers' results stand in for the answer" },
      },
    },
  });
}
