import { z } from "zod";
import { searchFacts } from "../../memory/recall.js";
import { defineTool, type Tool } from "../../spec/tool.js";
import { clip } from "../../spec/values.js";
import { originOf } from "../origin.js";
import { withCitation } from "./citation.js";
import { searchInput } from "./knowledge.js";
import type { ToolStores } from "./stores.js";

const MAX_FACT_LENGTH = 200_000;
/** Facts go into prompts, so a long fact is shortened to its start and the passage that matched. */
const RECALLED_LENGTH = 2000;

const factLimit = z.int().min(1).max(20).default(3).describe("The most facts");

export const factInput = z.strictObject({
  text: z.string().trim().min(1).max(MAX_FACT_LENGTH).describe("The fact, in words that stand on their own"),
  importance: z.int().min(0).max(5).default(3).describe("5 is vital. With 0, only a search finds it"),
});

/** The caller chooses the namespace, never the model, so one user's facts cannot leak to another. */
export function memoryTools({ store }: ToolStores, namespace: string): Tool[] {
  return [
    defineTool({
      name: "memory_recall",
      description: "Finds facts and briefs that earlier runs stored, the most relevant first.",
      input: searchInput.extend({ limit: factLimit }),
      effect: "none",
      async run({ query, limit }, context) {
        const { run, searchContext } = originOf(context);
        const found = await searchFacts(store, namespace, query, limit, searchContext);
        await store.facts.recordUse(found, run?.id ?? context.idempotencyKey);
        const blocks = found.map(({ id, text, match }) => {
          const start = clip(text, RECALLED_LENGTH);
          return withCitation(`memory #${id}`, "", start.includes(match) ? start : `${start}\n${match}`);
        });
        return blocks.join("\n\n") || "No stored fact matches.";
      },
    }),
    defineTool({
      name: "memory_store",
      description: "Stores a fact for later runs to recall. The same text is stored once.",
      input: factInput,
      effect: "idempotent",
      async run(fact, context) {
        const { run } = originOf(context);
        const source = run ? `run ${run.id}` : "tool call";
        const { id } = await store.facts.add({ ...fact, namespace, kind: "episodic", source });
        return `Stored as memory #${id}.`;
      },
    }),
  ];
}
