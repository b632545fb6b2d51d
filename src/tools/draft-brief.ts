import { z } from "zod";
import { defineTool } from "../spec/tool.js";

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
    const found = findings.filter(({ text }) => text.trim() !== "");
    const lines = found.map(
      ({ text, source }) => `- ${inline(text)}${source.trim() && ` [${inline(source)}]`}`,
    );
    const lead = found.find(({ source }) => source.trim() !== "")?.source;
    const fallback = lead ? `Read ${lead} in full.` : "Ask again in other words, or search other files.";
    return [
      "# Brief",
      `## Goal\n\n${inline(goal)}`,
      `## Findings\n\n${lines.join("\n") || "Nothing was found."}`,
      `## Next step\n\n${inline(nextStep.trim() || fallback)}`,
    ].join("\n\n");
  },
});

/** Keeps a text to one line that opens no block, so that it cannot add a section or a finding. */
function inline(text: string): string {
  return text
    .trim()
    .replace(/\s+/g, " ")
    .replace(/^(?:[#>]|[-+*] |```|~~~)/, "\\$&");
}
