import { z } from "zod";
import { escapeTemplate, placeholderPaths } from "../spec/data/template.js";
import type { AgentDefinition, Workflow } from "../spec/definition.js";
import { agentSchema } from "../spec/schema.js";
import type { Json } from "../spec/values.js";
import { defineWorkflow } from "../spec/workflow.js";
import { agentName, checkDistinctNames, findAgentByName, toolList } from "./agent-options.js";
import { builtInOptions, goal, type Named } from "./goal.js";

const { model, effort } = agentSchema.shape;
const text = z.string().trim().min(1);
const member = z.strictObject({
  role: agentName,
  goal: text,
  backstory: z.string().default(""),
  tools: toolList.optional(),
  model,
  effort,
});
const task = z.strictObject({
  description: text,
  expectedOutput: z.string().default(""),
  agent: agentName.optional(),
});

export const crewOptions = z
  .strictObject({
    agents: z.array(member).min(1).max(20).optional().describe("Each a { role, goal, backstory, tools }"),
    tasks: z
      .array(task)
      .min(1)
      .max(30)
      .optional()
      .describe("In order, each a { description, expectedOutput, agent }"),
    process: z
      .enum(["sequential", "hierarchical"])
      .default("sequential")
      .describe("With hierarchical, a manager assigns and reviews"),
    maxRevisions: z
      .int()
      .min(0)
      .max(100)
      .default(2)
      .describe("How many times in total the manager may send work back"),
  })
  .refine(({ agents, tasks }) => !agents || tasks, "a crew with its own agents needs its own tasks");

const AGENTS: z.output<typeof member>[] = [
  {
    role: "researcher",
    goal: "Gather the facts that the work needs",
    backstory: "You keep what is known apart from what is guessed.",
  },
  {
    role: "writer",
    goal: "Turn findings into a clear text",
    backstory: "You lead with the answer, and cut what is not needed.",
  },
];

const TASKS: z.output<typeof task>[] = [
  {
    description: "Research this: {goal}",
    expectedOutput: "A list of the facts that matter most",
    agent: "researcher",
  },
  {
    description: "Write the answer to this from the research: {goal}",
    expectedOutput: "A short Markdown text",
    agent: "writer",
  },
];

const MANAGER = {
  name: "manager",
  system: "You manage a crew. You assign its tasks and judge the results, and do none of the work yourself.",
};

/** Binds `{name}` to an input and `{goal}` to the goal. `{{name}}` and `${name}` stay literal text. */
function bindInputs(given: string): string {
  const pieces = given.split(/(?<![{$])\{([A-Za-z]\w*)\}(?!\})/);
  const placeholder = (name: string): string => (name === "goal" ? "{{goal}}" : `{{inputs.${name}}}`);
  return pieces
    .map((piece, index) => (index % 2 === 0 ? escapeTemplate(piece) : placeholder(piece)))
    .join("");
}

type Member = AgentDefinition & { name: string };

/** One task, with the agents that may do it and the node that follows it. */
interface Stage {
  id: string;
  brief: string;
  workers: { worker: Member; node: string }[];
  next: string;
}

/** A task's nodes: one for each worker and, with a manager, the nodes that assign and review it. */
function nodesOf({ id, brief, workers, next }: Stage, isManaged: boolean): [string, object][] {
  const accept = {
    set: { context: `{{context}}\n\n## Result of ${id}\n{{result}}`, feedback: null },
    to: next,
  };
  const work = workers.map(({ worker, node }): [string, object] => [
    node,
    {
      agent: worker,
      prompt: `${brief}{{feedback}}`,
      writes: "result",
      set: { worker: escapeTemplate(worker.name) },
      next: isManaged ? `review_${id}` : accept,
    },
  ]);
  if (!isManaged) return work;

  const toWorker = (more: object): object[] =>
    workers.map(({ worker, node }) => ({ when: { field: "worker", is: worker.name }, to: node, ...more }));
  const fallback = { to: workers[0]?.node, why: "the first agent takes it" };
  const assign = {
    agent: MANAGER,
    peers: workers.map(({ node }) => node),
    prompt: `${brief}\n\nChoose the worker who suits this task best.`,
    writes: "worker",
    next: [...toWorker({ why: "the manager assigned it" }), fallback],
    onError: fallback,
    optional: true,
  };
  const feedback = "\n\nYour last result:\n{{result}}\n\nThe manager sent it back: {{remarks}}";
  const review = {
    agent: MANAGER,
    prompt: `${brief}\n\nThe result:\n{{result}}\n\nAccept it if it does the task. If not, say in your remarks what to change.`,
    writes: ["remarks", "accepted"],
    next: [
      { when: { field: "accepted", is: true }, ...accept, why: "the manager accepted it" },
      ...toWorker({ spend: "maxRevisions", set: { feedback }, why: "{{remarks}}" }),
      { to: "exhausted", why: "the manager has not accepted it. {{remarks}}" },
    ],
    onError: { ...accept, why: "it stands unreviewed" },
  };
  const reviewed: [string, object][] = [...work, [`review_${id}`, review]];
  return workers.length > 1 ? [[`assign_${id}`, assign], ...reviewed] : reviewed;
}

export type CrewInput = { goal?: string; inputs?: Readonly<Record<string, Json>>; files?: readonly string[] };

/** Agents with roles do a list of tasks in order. Each task sees the results of those before it. */
export function crewWorkflow(options: Named<z.input<typeof crewOptions>> = {}): Workflow<CrewInput, string> {
  const parsed = builtInOptions("crew", crewOptions, options);
  const { name, agents = AGENTS, tasks = TASKS, process, maxRevisions } = parsed;
  const members = agents.map(({ role, goal, backstory, ...rest }): Member => {
    const lines = [`You are ${role}.`, backstory, `Your goal: ${goal}`];
    return { ...rest, name: role, description: goal, system: bindInputs(lines.filter(Boolean).join("\n")) };
  });
  checkDistinctNames(members);
  const isManaged = process === "hierarchical";

  const stages = tasks.map(({ description, expectedOutput, agent }, index) => {
    const id = `task${index + 1}`;
    const own = agent === undefined ? undefined : findAgentByName(members, agent, `Task ${index + 1}`);
    const candidates = own ? [own] : isManaged ? members : members.slice(index % members.length).slice(0, 1);
    const workers = candidates.map((worker, count) => ({
      worker,
      node: candidates.length > 1 ? `${id}_${count + 1}` : id,
    }));
    const expected = expectedOutput && `\n\nThe expected output: ${expectedOutput}`;
    const task = bindInputs(`The task: ${description}${expected}`);
    const brief = `The overall goal: {{goal}}\n\nThe results so far:{{context}}\n\n${task}`;
    return { id, workers, task, brief };
  });
  const [start = "", ...following] = stages.map(({ id, workers }) =>
    workers.length > 1 ? `assign_${id}` : id,
  );
  const nodes = stages.flatMap((stage, index) =>
    nodesOf({ ...stage, next: following[index] ?? "done" }, isManaged),
  );

  const read = placeholderPaths([members.map(({ system }) => system), stages.map(({ task }) => task)]);
  const used = read.flatMap((path) => /^inputs\.(\w+)/.exec(path)?.[1] ?? []);
  const needed = z.looseObject(Object.fromEntries(used.map((name) => [name, z.any().nonoptional()])));
  return defineWorkflow({
    name,
    description:
      "Agents with roles do a list of tasks in order, with or without a manager. By default: research, then write.",
    input: {
      goal: read.includes("goal") ? goal : goal.default("Do the crew's tasks."),
      inputs: (used.length > 0 ? needed : needed.optional()).describe(
        `Values for ${used.length > 0 ? [...new Set(used)].join(", ") : "each {name} in the agents and tasks"}`,
      ),
    },
    state: {
      worker: z.enum(members.map(({ name }) => name)),
      result: "string",
      context: "string",
      remarks: z.string().default(""),
      accepted: "boolean",
      feedback: "string",
    },
    output: "result",
    budgets: { maxRevisions },
    start,
    nodes: Object.fromEntries(nodes) as never,
  }) as Workflow<CrewInput, string>;
}
