import { z } from "zod";
import { defineHelper } from "../spec/tool.js";
import { inline } from "../spec/values.js";

const SEVERITIES = ["critical", "high", "medium", "low"] as const;

const finding = z.strictObject({
  text: z.string().min(1),
  severity: z.enum(SEVERITIES),
  departments: z.array(z.string()).max(200).default([]),
});

/** What the chair of a hive writes. */
export const reviewFields = {
  findings: z.array(finding).min(1).max(30),
  disagreements: z.array(z.string()).max(20).default([]),
};

/** Ranks findings by severity, and then by how many departments reported them. */
export const draftReview = defineHelper({
  name: "draft_review",
  input: z.object(reviewFields),
  run({ findings, disagreements }) {
    const ranked = findings
      .map(({ departments, ...finding }) => ({ ...finding, holders: [...new Set(departments)] }))
      .sort(
        (a, b) =>
          SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
          b.holders.length - a.holders.length,
      )
      .map(({ text, severity, holders }, index) => {
        const who = holders.length > 0 ? ` (${holders.join(", ")})` : "";
        return `${index + 1}. **${severity}**: ${inline(text)}${who}`;
      });
    const disputes = disagreements.filter((text) => text.trim()).map((text) => `- ${inline(text)}`);
    return `## Findings\n\n${ranked.join("\n")}\n\n## Disagreements\n\n${disputes.join("\n") || "None was reported."}`;
  },
});
