import { z } from "zod";
import { defineWorkflow } from "../spec/workflow.js";
import { agentOption, toAgent } from "./agent-options.js";
import { builtInOptions, type GoalWorkflow, goal, heading, type Named } from "./goal.js";

export const refineOptions = z.strictObject({
  maxRevisions: z
    .int()
    .min(0)
    .max(100)
    .default(2)
    .describe("The maximum number of rewrites after the first draft"),
  writer: agentOption.default("writer").describe("The agent that writes"),
  critic: agentOption.default("critic").describe("The agent that reviews"),
});

// The first draft is asked for with the goal alone. A small model follows the last thing in a prompt, so the goal stays last.
const WRITE = "{{feedbackHeading}}{{feedback}}{{goalHeading}}{{goal}}";

// A small model copies a draft that is quoted in its prompt, and all that follows it, so the draft is its own earlier turn.
const REVISION = {
  earlier: [
    { role: "user", content: "{{goal}}" },
    { role: "assistant", content: "{{draft}}" },
  ],
  feedbackHeading: "A critic says of that:\n",
  goalHeading: heading("Try again"),
};

const REVIEW = `Goal: {{goal}}

The draft:
{{draft}}

Approve it if it meets the goal, even where you would have written it differently. If not, say exactly what to change.`;

/** Writes and reviews until the critic approves. */
export function refine(options: Named<z.input<typeof refineOptions>> = {}): GoalWorkflow {
  const { name, maxRevisions, writer, critic } = builtInOptions("refine", refineOptions, options);
  return defineWorkflow({
    name,
    description: "Writes a text, and revises it until a critic approves.",
    input: { goal },
    state: {
      draft: "string",
      feedback: z.string().default(""),
      approved: "boolean",
      earlier: z.array(z.object({ role: z.string(), content: z.string() })).default([]),
      feedbackHeading: "string",
      goalHeading: "string",
    },
    output: "draft",
    budgets: { maxRevisions },
    start: "write",
    nodes: {
      write: { agent: toAgent(writer), messages: "earlier", prompt: WRITE, writes: "draft", next: "review" },
      review: {
        agent: toAgent(critic),
        prompt: REVIEW,
        writes: ["feedback", "approved"],
        next: [
          { when: { field: "approved", is: true }, to: "done", why: "the critic approved" },
          { spend: "maxRevisions", set: REVISION, to: "write", why: "{{feedback}}" },
          { to: "exhausted", why: "the critic has not approved. {{feedback}}" },
        ],
      },
    },
  });
}
