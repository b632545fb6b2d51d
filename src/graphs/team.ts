import { z } from "zod";
import { escapeTemplate } from "../spec/data/template.js";
import { AwfError } from "../spec/errors.js";
import { defineWorkflow } from "../spec/workflow.js";
import {
  type AgentOptions,
  checkDistinctNames,
  findAgentByName,
  toAgent,
  withNodeNames,
} from "./agent-options.js";
import { FINISH, type GoalWorkflow, goal } from "./goal.js";

const LAST = "last";

const SUPERVISOR = `You direct workers towards the user's goal, and do none of the work yourself. Propose who acts next, and say
what they should do. Never repeat an assignment that is finished. Propose "${FINISH}" once a result answers the goal.
The user gets one result as it is, and nothing that you write. That is the last one, unless you set "answerFrom" to the
worker whose result is the answer, as you must where the last one is only a review.`;

const WORK = `Goal: {{goal}}

The work so far:{{transcript}}

Your part, if the supervisor has named one: {{instruction}}

Give your whole result. If it is the last, the user gets it as the answer.`;

export const instruction = z.string().default("").describe("What they should do, in one sentence");

/** Workflow fragments that track finished assignments, so that a supervisor cannot repeat one. */
export const assignments = {
  state: { assignment: "string", finished: "string[]" },
  onProposal: { assignment: "{{proposal}}: {{instruction}}" },
  isRepeat: {
    all: [
      { field: "instruction", empty: false },
      { field: "assignment", in: "finished" },
    ],
  },
  /** For a route that overrides the proposal. Clears the instruction, so that no other worker gets it. */
  overruling: { overrides: "proposal", set: { instruction: null, assignment: null } },
  onFinish: {
    set: { proposal: null, instruction: null, assignment: null },
    add: { finished: "{{assignment}}" },
  },
} as const;

/** The `supervisor` workflow with the user's own workers. Its output is one worker's result. */
export function team(
  name: string,
  given: (string | AgentOptions)[],
  requiredNames: string[],
  maxSteps: number,
): GoalWorkflow {
  const placed = withNodeNames(given, ["supervisor", "conclude"]);
  const workers = placed.map((worker, index) => ({ ...worker, field: `result${index + 1}` }));
  checkDistinctNames(workers, [FINISH, LAST]);
  // A required worker's first visit has a budget of its own, so that no other visit can use it up.
  const distinct = new Set(requiredNames.map((name) => findAgentByName(workers, name, "required")));
  const required = [...distinct].map((worker, index) => ({ ...worker, spend: `required${index + 1}` }));
  if (required.length > maxSteps) {
    const message = `${required.length} workers are required, and maxSteps is ${maxSteps}. Raise it.`;
    throw new AwfError("bad_input", message);
  }

  const { isRepeat, overruling, onFinish } = assignments;
  const proposed = (name: string) => ({ field: "proposal", is: name });
  const hasAnswer = { field: "answer", empty: false };
  const asProposed = "the supervisor proposed it. {{instruction}}";
  const routes = [
    ...required.map(({ name, node, spend }) => ({ when: proposed(name), spend, to: node, why: asProposed })),
    ...workers.map(({ name, node }) => ({
      when: { all: [proposed(name), { not: isRepeat }] },
      spend: "maxSteps",
      to: node,
      why: asProposed,
    })),
    ...required.map(({ node, spend }) => ({
      spend,
      to: node,
      why: "this worker is required, and has not run yet",
      ...overruling,
    })),
    {
      when: { not: hasAnswer },
      spend: "maxSteps",
      to: workers[0]?.node,
      why: "no worker has answered yet",
      ...overruling,
    },
    {
      when: { all: [hasAnswer, proposed(FINISH)] },
      to: "conclude",
      why: "the supervisor proposed to finish",
    },
    {
      when: { all: [hasAnswer, { field: "proposal", empty: true }] },
      to: "conclude",
      why: "there is no proposal, so the last result is used",
    },
    {
      when: { all: [hasAnswer, isRepeat] },
      to: "conclude",
      why: "that assignment is finished already",
      ...overruling,
    },
    { to: "exhausted", why: "the budget maxSteps was spent before the supervisor finished", ...overruling },
  ];

  const nodes = workers.map((worker) => {
    const set = {
      ...onFinish.set,
      [worker.field]: "{{answer}}",
      transcript: `{{transcript}}\n\n## ${escapeTemplate(worker.name)}\n{{answer}}`,
    };
    const work = { agent: toAgent(worker), prompt: WORK, writes: "answer" };
    return [worker.node, { ...onFinish, set, ...work, next: "supervisor" }];
  });

  const conclusions = workers.map(({ name, field }) => ({
    when: {
      all: [
        { field: "answerFrom", is: name },
        { field, empty: false },
      ],
    },
    set: { answer: `{{${field}}}` },
    to: "done",
    why: `the answer is that of ${escapeTemplate(name)}`,
  }));

  return defineWorkflow({
    name,
    description: "A supervisor assigns a goal to workers until one of them has the answer.",
    input: { goal },
    state: {
      proposal: z.enum([...workers.map(({ name }) => name), FINISH]),
      instruction,
      answerFrom: z.enum([...workers.map(({ name }) => name), LAST]).default(LAST),
      ...Object.fromEntries(workers.map(({ field }) => [field, "string" as const])),
      ...assignments.state,
      transcript: "string",
      answer: "string",
    },
    output: "answer",
    budgets: {
      maxSteps: maxSteps - required.length,
      ...Object.fromEntries(required.map(({ spend }) => [spend, 1])),
    },
    start: "supervisor",
    nodes: {
      supervisor: {
        when: workers.length === 1 ? hasAnswer : undefined,
        agent: { system: SUPERVISOR },
        peers: workers.map(({ node }) => node),
        prompt: "Goal: {{goal}}\n\nThe work so far:{{transcript}}",
        writes: ["proposal", "instruction", "answerFrom"],
        set: assignments.onProposal,
        next: routes,
        onError: routes,
      },
      ...Object.fromEntries(nodes),
      conclude: { next: [...conclusions, "done"] },
    },
  });
}
