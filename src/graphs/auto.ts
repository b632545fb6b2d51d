import { z } from "zod";
import { itemList } from "../spec/data/items.js";
import type { Workflow } from "../spec/definition.js";
import { definePureTool } from "../spec/tool.js";
import { oneLine } from "../spec/values.js";
import { defineWorkflow } from "../spec/workflow.js";
import { agent } from "./agent.js";
import { delegate } from "./delegate.js";
import { builtInOptions, type GoalWorkflow, goal, type Named } from "./goal.js";
import { hive } from "./hive.js";
import { mapReduce } from "./map-reduce.js";
import { orchestrator } from "./orchestrator.js";
import { parallel, tasks } from "./parallel.js";
import { pipeline } from "./pipeline.js";
import { refine } from "./refine.js";
import { findList } from "./split-goal.js";
import { supervisor } from "./supervisor.js";
import { swarm } from "./swarm.js";

export const autoOptions = z.strictObject({});

const CHOICES = {
  "map-reduce": mapReduce,
  parallel,
  delegate,
  hive,
  swarm,
  pipeline,
  refine,
  orchestrator,
  supervisor,
  agent,
};

/** The pattern that matches earliest in the goal wins. A tie goes to the one that is listed first. */
const KEYWORD_RULES: [choice: keyof typeof CHOICES, words: RegExp, meaning: string][] = [
  [
    "hive",
    /\b(review|assess|evaluate|risks?|should (we|i)|pros and cons|trade-?offs?)\b|评审|评估|风险/i,
    "asks for a judgement",
  ],
  [
    "swarm",
    /\b(implement|debug|refactor|(write|fix)\b.{0,40}\b(code|function|script|program|tests?|bug))\b|代码|实现|调试/i,
    "asks for code",
  ],
  [
    "pipeline",
    /\b(research|look up|find out)\b.*\b(write|draft|summari[sz]e)\b/is,
    "asks for research, and then a text",
  ],
  ["refine", /\b(write|draft|rewrite|compose|edit|polish)\b|撰写|起草|润色/i, "asks for a text"],
  [
    "orchestrator",
    /\b(compare|plan|design|survey|analy[sz]e|strategy)\b|比较|规划|设计|分析/i,
    "has several parts to work out",
  ],
  [
    "supervisor",
    /\b(research|find|look up|docs|documents?|documentation|notes|manual|sources?)\b|查找|文档/i,
    "asks for research",
  ],
];

export const pickWorkflow = definePureTool({
  name: "pick_workflow",
  input: z.object({ goal: z.string(), items: z.number().nullish(), tasks: z.number().nullish() }),
  run({ goal, items, tasks }) {
    if (items && tasks) throw new Error("It takes items or tasks, and not both.");
    if (items) return { choice: "map-reduce", why: "there are items" };
    if (tasks) return { choice: "parallel", why: "there are tasks" };
    const { lead, entries } = findList(goal);
    // After a request such as "Review this:", a list is the material to work on, not a list of tasks.
    const start = lead.slice(0, 300);
    const [rule] = KEYWORD_RULES.filter(([, words]) => words.test(start)).sort(
      ([, a], [, b]) => start.search(a) - start.search(b),
    );
    if (!rule && entries.length > 0)
      return { choice: "delegate", why: `the goal is a list of ${entries.length} things` };
    if (!rule) return { choice: "agent", why: "nothing in the goal needs more than one agent" };
    const [choice, words, meaning] = rule;
    return { choice, why: `"${oneLine(words.exec(start)?.[0] ?? "", 40)}" ${meaning}` };
  },
});

/** Picks a workflow from the input and the goal's words, with no model call. The route log says why. */
export function auto(
  options: Named<z.input<typeof autoOptions>> = {},
): GoalWorkflow<{ items?: string | readonly unknown[]; tasks?: readonly string[] }, unknown> {
  const { name } = builtInOptions("auto", autoOptions, options);
  const names = Object.keys(CHOICES);
  const calls = Object.entries<() => Workflow>(CHOICES).map(([name, build]) => [
    name,
    { call: build(), history: true, writes: "output", next: "done" },
  ]);
  return defineWorkflow({
    name,
    description: "Picks one of the other workflows from the goal's words, with no model call, and says why.",
    input: {
      goal,
      items: itemList.optional().describe("Many things to work through, as for map-reduce"),
      tasks: tasks.optional().describe("Independent tasks, as for parallel"),
    },
    state: { choice: z.enum(names), why: "string", output: {} },
    output: "output",
    start: "pick",
    nodes: {
      pick: {
        tool: pickWorkflow.name,
        args: { goal: "{{goal}}", items: "{{items.length}}", tasks: "{{tasks.length}}" },
        writes: ["choice", "why"],
        next: names.map((to) => ({
          to,
          why: "{{why}}",
          ...(to !== "agent" && { when: { field: "choice", is: to } }),
        })),
      },
      ...Object.fromEntries(calls),
    },
  }) as GoalWorkflow<unknown, unknown>;
}
