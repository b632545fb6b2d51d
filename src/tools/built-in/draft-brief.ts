import { z } from "zod";
import { defineTool } from "../../spec/tool.js";
import { inlineMarkdown } from "../../spec/values.js";

const finding = z.object({
  text: z.string().describe("One thing that was found"),
  source: z.string().default("").describe("Where it stands, such as guide.md:12"),
});

export type Finding = z.output<typeof finding>;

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
    const found = findings.flatMap((given) => (given.source ? given : parseNotes(given.text)));
    return layOutBrief(goal, found, nextStep);
  },
});

/** Each of `remarks` is a paragraph above the findings. */
export function layOutBrief(
  goal: string,
  findings: Finding[],
  nextStep: string,
  remarks: string[] = [],
): string {
  const found = findings.filter(({ text }) => text.trim() !== "");
  const lines = found.map(
    ({ text, source }) =>
      `- ${inlineMarkdown(withoutSource(text, source))}${source.trim() && ` [${inlineMarkdown(source)}]`}`,
  );
  const body = [...remarks.map(inlineMarkdown), lines.join("\n")].filter(Boolean).join("\n\n");
  const lead = found.find(({ source }) => source.trim() !== "")?.source;
  const fallback = lead ? `Read ${lead} in full.` : "Ask again in other words, or search other files.";
  return [
    "# Brief",
    `## Goal\n\n${inlineMarkdown(goal)}`,
    `## Findings\n\n${body || "Nothing was found."}`,
    `## Next step\n\n${inlineMarkdown(nextStep.trim() || fallback)}`,
  ].join("\n\n");
}

/** Models often copy a note with its trailing citation, and also pass that citation as the source. */
function withoutSource(text: string, source: string): string {
  const cited = ` [${source.trim()}]`;
  const ending = [cited, `${cited}.`].find((end) => text.endsWith(end));
  return ending ? `${text.slice(0, -ending.length)}${ending.slice(cited.length)}` : text;
}

/** A text without a source may be raw notes: one fact per line, each with its source in brackets. */
export function parseNotes(text: string): Finding[] {
  return text.split("\n").map((line) => {
    const cut = line.endsWith("]") ? line.lastIndexOf(" [") : -1;
    return {
      text: line.slice(0, cut < 0 ? undefined : cut).replace(/^[-*] /, ""),
      source: cut < 0 ? "" : line.slice(cut + 2, -1),
    };
  });
}
