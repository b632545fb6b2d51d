import { z } from "zod";
import { itemNameOf } from "../../spec/data/items.js";
import type { ItemResult } from "../../spec/run/result.js";
import { definePureTool } from "../../spec/tool.js";
import { asText, inlineMarkdown, oneLine } from "../../spec/values.js";

/** Formats a map's results as Markdown sections, with the failures last. Returns "" if none succeeded. */
export const joinSections = definePureTool({
  name: "join_sections",
  input: z.object({ results: z.custom<ItemResult[]>(Array.isArray, "expected a map's results") }),
  run({ results }) {
    const sections: string[] = [];
    const failures: string[] = [];
    for (const [index, { item, ok, value, error }] of results.entries()) {
      const title = inlineMarkdown(typeof item === "string" ? oneLine(item, 120) : itemNameOf(item, index));
      if (ok) sections.push(`## ${title}\n\n${asText(value)}`);
      else failures.push(`- ${title}: ${inlineMarkdown(error ?? "")}`);
    }
    if (sections.length > 0 && failures.length > 0) sections.push(`## Failed\n\n${failures.join("\n")}`);
    return sections.join("\n\n");
  },
});

/** The work of the node that joins the results of a map over tasks. */
export const joinSectionsWork = {
  tool: joinSections.name,
  args: { results: "{{results}}" },
  writes: "sections",
} as const;

export const ifAllFailed = {
  when: { field: "sections", empty: true },
  to: "failed",
  why: "every task failed",
} as const;

export const taskFields = { results: z.array(z.any()), sections: z.string() };

export const WORKER = {
  name: "worker",
  system: `You do one task of several, and others do the rest. Do yours in full, and leave theirs alone.
Keep every constraint of the overall goal. Give the result itself, with no preamble.`,
};

export const TASK_PROMPT = "The overall goal: {{goal}}\n\nYour task: {{item}}";
