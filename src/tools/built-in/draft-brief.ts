import { z } from "zod";
import { layOutBrief, parseNotes } from "../../graphs/helpers/brief-layout.js";
import { defineTool } from "../../spec/tool.js";

const finding = z.object({
  text: z.string().describe("One thing that was found"),
  source: z.string().default("").describe("Where it stands, such as guide.md:12"),
});

export const draftBrief = defineTool({
  name: "draft_brief",
  description: "Lays out a Markdown brief: the goal, findings with their sources, and a next step.",
  input: z.strictObject({
    goal: z.string().describe("What the brief answers"),
    findings: z.array(finding).max(100).describe("The most important first"),
    nextStep: z.string().default("").describe("What the reader should do now"),
  }),
  effect: "none",
  run({ goal, findings, nextStep }) {
    // A text without a source may be raw notes.
    const found = findings.flatMap((given) => (given.source ? given : parseNotes(given.text)));
    return layOutBrief(goal, found, nextStep);
  },
});
