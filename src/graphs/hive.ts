import { z } from "zod";
import { escapeTemplate } from "../spec/data/template.js";
import { AwfError } from "../spec/errors.js";
import { defineWorkflow } from "../spec/workflow.js";
import { agentName, agentObject, checkDistinctNames, toAgent, withNodeNames } from "./agent-options.js";
import { builtInOptions, type GoalWorkflow, goal, heading, type Named } from "./goal.js";
import { reviewFields } from "./helpers/review.js";

const department = agentObject.extend({ focus: z.string().optional() });

export const hiveOptions = z.strictObject({
  departments: z
    .array(z.union([agentName, department], "expected a name, or { name, focus }"))
    .min(1)
    .optional()
    .describe(
      "Replaces the six default departments. Each is an angle, { name, focus }, or an agent's { name }",
    ),
  waves: z.int().min(1).max(20).default(2).describe("How many times each department reports"),
  maxSubagents: z
    .int()
    .min(1)
    .max(200)
    .default(200)
    .describe("The maximum number of reports, which is departments × waves"),
});

const DEPARTMENTS: z.output<typeof department>[] = [
  { name: "Personnel", focus: "people: who is affected, who does the work, and which skills are missing" },
  {
    name: "Revenue",
    focus: "cost: what it takes to build and to run, what it brings in, and what is uncertain in that",
  },
  { name: "Protocol", focus: "compliance: the laws, contracts, standards and policies that apply" },
  {
    name: "Defense",
    focus: "risk: what can go wrong, how likely and how bad it is, and what would limit it",
  },
  {
    name: "Justice",
    focus: "the red team: the strongest case against, hidden assumptions, and how it could be abused",
  },
  {
    name: "Engineering",
    focus: "the plan: the steps in order, what each depends on, and how to tell that it works",
  },
];

const CRITIC = `You are the critic of a review by several departments. List your objections to their reports: claims with no
support, contradictions between departments, and what all of them missed. Name the department that each one is for.`;

const CHAIR = `You chair a review by several departments. Merge their reports into findings, and judge how severe each one is.
Name the departments behind each. List every point on which they still disagree, with who holds what. Add nothing of your own.`;

const HEADINGS = {
  reportHeading: heading("Your last report"),
  objectionsHeading: heading("The critic's objections. Answer those that concern you"),
};

/** Departments review a goal in parallel, in waves. A critic's objections feed into the next wave. */
export function hive(options: Named<z.input<typeof hiveOptions>> = {}): GoalWorkflow {
  const parsed = builtInOptions("hive", hiveOptions, options);
  const { name, departments = DEPARTMENTS, waves, maxSubagents } = parsed;
  if (departments.length * waves > maxSubagents) {
    const count = `${departments.length} departments in ${waves} waves are ${departments.length * waves} subagents`;
    const message = `${count}, and maxSubagents is ${maxSubagents}. Use fewer departments or waves.`;
    throw new AwfError("bad_input", message);
  }
  const members = withNodeNames(departments, []).map((member, index) => ({
    ...member,
    field: `report${index + 1}`,
  }));
  checkDistinctNames(members);

  const branches = members.map(({ node, field, focus, ...member }) => {
    const isNamedAgent =
      focus === undefined &&
      departments.some((given) => typeof given === "object" && given.name === member.name);
    const builtIn = DEPARTMENTS.find(({ name }) => name.toLowerCase() === member.name.toLowerCase());
    const system = `You are the ${member.name} department in a review. Your angle is ${focus ?? builtIn?.focus ?? member.name}.
Keep to that angle.`;
    const prompt = `Goal: {{goal}}{{reportHeading}}{{${field}}}{{objectionsHeading}}{{objections}}

Give your whole report as a list of at most six findings, the most serious first, each in a sentence or two with its reason.`;
    return [node, { agent: toAgent(isNamedAgent ? member : { system, ...member }), prompt, writes: field }];
  });
  const sections = members.map(({ name, field }) => `## ${escapeTemplate(name)}\n\n{{${field}}}`);

  return defineWorkflow({
    name,
    description:
      "Reviews a plan, design or decision from six angles at once. Gives ranked findings and the disagreements.",
    input: { goal },
    state: {
      ...Object.fromEntries(members.map(({ field }) => [field, "string" as const])),
      ...reviewFields,
      reports: "string",
      objections: "string",
      reportHeading: "string",
      objectionsHeading: "string",
      review: "string",
    },
    output: ["review", "reports"],
    budgets: { waves: waves - 1 },
    start: "departments",
    nodes: {
      departments: {
        parallel: Object.fromEntries(branches),
        set: { reports: sections.join("\n\n") },
        next: [
          {
            when: { all: members.map(({ field }) => ({ field: field as "reports", empty: true })) },
            set: { reports: null },
            to: "failed",
            why: "no department reported",
          },
          { spend: "waves", to: "critic", why: "another wave follows" },
          { to: "chair", why: "that was the last wave" },
        ],
      },
      critic: {
        agent: { system: CRITIC },
        prompt: "Goal: {{goal}}\n\n{{reports}}\n\nList your objections to these reports, at most ten.",
        writes: "objections",
        set: HEADINGS,
        next: "departments",
        onError: { to: "chair", why: "a wave with no objections would add nothing" },
      },
      chair: {
        agent: { system: CHAIR },
        prompt:
          "Goal: {{goal}}\n\n{{reports}}\n\nMerge these reports into findings, each given once and in one sentence.",
        writes: ["findings", "disagreements"],
        next: "rank",
        onError: { to: "done", why: "the reports stand in for the findings" },
      },
      rank: {
        tool: "draft_review",
        args: { findings: "{{findings}}", disagreements: "{{disagreements}}" },
        writes: "review",
        next: "done",
      },
    },
  });
}
