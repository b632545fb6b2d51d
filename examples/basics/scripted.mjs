// A workflow of your own, tried against a scripted model: write, review, and revise at most twice.
import { createRuntime, defineWorkflow } from "awf";
import { scriptedModel } from "awf/testing";
import { z } from "zod";

const refine = defineWorkflow({
  name: "refine",
  description: "Draft and review until the critic approves.",
  input: { goal: z.string() },
  state: { draft: z.string(), approved: z.boolean(), feedback: z.string() },
  output: "draft",
  budgets: { revisions: 2 },
  start: "write",
  nodes: {
    write: {
      agent: { system: "You write short, plain prose." },
      prompt: "Write about {{goal}}. Feedback so far: {{feedback}}",
      writes: "draft",
      next: "review",
    },
    review: {
      agent: { system: "You approve a draft only if nothing can be cut." },
      prompt: "Judge this draft: {{draft}}",
      writes: ["approved", "feedback"],
      next: [
        { when: { field: "approved", is: true }, to: "done" },
        { spend: "revisions", to: "write", why: "{{feedback}}" },
        { to: "exhausted" },
      ],
    },
  },
});

const model = scriptedModel([
  "Tea is, all things considered, a hot drink.",
  { json: { approved: false, feedback: "Cut the aside." } },
  "Tea is a hot drink.",
  { json: { approved: true, feedback: "" } },
]);

const awf = createRuntime({ model });
const { output, route } = await awf.compile(refine).invoke({ goal: "tea" });
await awf.close();

for (const { from, to, why } of route) console.log(`${from} → ${to}  ${why}`);
console.log(output);
