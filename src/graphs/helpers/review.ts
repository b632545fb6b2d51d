import { z } from "zod";
import { definePureTool } from "../../spec/tool.js";
import { inlineMarkdown } from "../../spec/values.js";

const SEVERITIES = ["critical", "high", "medium", "low"] as const;

const finding = z.strictObject({
  text: z.string().min(1),
  severity: z.enum(SEVERITIES),
  departments: z.array(z.string()).max(200).default([]),
});

/** The fields that a hive's chair writes. */
export const reviewFields = {
  findings: z.array(finding).min(1).max(30),
  disagreements: z.array(z.string()).max(20).default([]),
};

/** Ranks findings by severity, and then by how many departments reported them. */
export const draftReview = definePureTool({
  name: "draft_review",
  input: z.object(reviewFields),
  run({ findings, disagreements }) {
    const ranked = findings
      .map(({ departments, ...finding }) => ({ ...finding, reporters: [...new Set(departments)] }))
      .sort(
        (a, b) =>
          SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
          b.reporters.length - a.reporters.length,
      )
      .map(({ text, severity, reporters }, index) => {
        const who = reporters.length > 0 ? ` (${reporters.join(", ")})` : "";
        return `${index + 1}. **${severity}**: ${inlineMarkdown(text)}${who}`;
      });
    const disputes = disagreements.filter((text) => text.trim()).map((text) => `- ${inlineMarkdown(text)}`);
    return `## Findings\n\n${ranked.join("\n")}\n\n## Disagreements\n\n${disputes.join("\n") || "None was reported."}`;
  },
});
