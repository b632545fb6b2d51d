// The same workflow as refine.yaml: awf run "green tea" -w examples/basics/refine.ts
import { defineWorkflow } from "awf";
import { z } from "zod";

export default defineWorkflow({
  name: "refine",
  description: "Draft and review until the critic approves.",
  input: { goal: z.string() },
  state: { draft: z.string(), approved: z.boolean(), feedback: z.string() },
  output: "draft",
  budgets: { revisions: 2 },
  start: "write",
  nodes: {
    write: {
      agent: "writer",
      prompt: "Write about {{goal}}. Feedback so far: {{feedback}}",
      writes: ["draft"],
      next: "review",
    },
    review: {
      agent: "critic",
      prompt: "Judge this draft: {{draft}}",
      writes: ["approved", "feedback"],
      next: [
        { when: { field: "approved", is: true }, to: "done" },
        { spend: "revisions", to: "write" },
        { to: "exhausted" },
      ],
    },
  },
});
