import { z } from "zod";
import { AwfError } from "../spec/errors.js";
import { Unknown } from "../spec/plan/unknown.js";
import { definePureTool } from "../spec/tool.js";
import { defineWorkflow } from "../spec/workflow.js";
import { agentOption } from "./agent-options.js";
import { builtInOptions, concurrencyOption, type GoalWorkflow, goal, type Named } from "./goal.js";
import { ifAllFailed, joinSectionsWork, taskFields, WORKER } from "./helpers/sections.js";
import { tasks, taskWork } from "./parallel.js";
import { splitGoal } from "./split-goal.js";

export const delegateOptions = z.strictObject({
  split: z
    .enum(["auto", "always", "never"])
    .default("auto")
    .describe("When to split the goal: only a clear list (auto), at every separator (always), or never"),
  maxDepth: z.int().min(1).max(5).default(2).describe("How many levels deep the goal is split"),
  maxChildren: z
    .int()
    .min(1)
    .max(1000)
    .default(20)
    .describe("The maximum number of parts. A goal with more is an error"),
  maxParallel: concurrencyOption.default(5).describe("How many parts run at once"),
  agent: agentOption.optional().describe("Who does each part"),
});

const { split, maxDepth, maxChildren } = delegateOptions.shape;

export const splitIntoChildren = definePureTool({
  name: "split_goal",
  input: z.object({
    goal: z.string(),
    children: z.array(z.string()).nullish(),
    split,
    maxDepth,
    maxChildren,
  }),
  run({ goal, children, split, maxDepth, maxChildren }) {
    const parts = children ?? splitGoal(goal, split, maxDepth);
    if (parts.length <= maxChildren) return parts;
    const message = `The goal has ${parts.length} parts, and maxChildren is ${maxChildren}. Run it again with more, or split less.`;
    throw new AwfError("tool", message);
  },
  bound: ({ maxChildren }) => new Unknown(Infinity, Number(maxChildren)),
});

/** Splits a goal at its list punctuation and conjunctions, and runs an agent on each part. */
export function delegate(
  options: Named<z.input<typeof delegateOptions>> = {},
): GoalWorkflow<{ children?: readonly string[] }> {
  const parsed = builtInOptions("delegate", delegateOptions, options);
  const { name, agent = WORKER, maxParallel, ...limits } = parsed;
  return defineWorkflow({
    name,
    description:
      "Splits a goal that lists several things, with no model call, and does the parts at once. Gives a section for each.",
    input: { goal, children: tasks.optional().describe("The parts, in place of splitting the goal") },
    state: { parts: "string[]", ...taskFields },
    output: ["sections", "results"],
    start: "split",
    nodes: {
      split: {
        tool: splitIntoChildren.name,
        args: { goal: "{{goal}}", children: "{{children}}", ...limits },
        writes: "parts",
        next: "work",
      },
      work: {
        map: "parts",
        each: taskWork(agent),
        concurrency: maxParallel,
        writes: "results",
        next: "join",
      },
      join: { ...joinSectionsWork, next: [ifAllFailed, "done"] },
    },
  }) as GoalWorkflow;
}
