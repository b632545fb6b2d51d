import { z } from "zod";
import { defineTool, type Tool } from "../spec/tool.js";
import { clip } from "../spec/values.js";
import type { Facts } from "../store/facts.js";
import { cited } from "./cited.js";

const MAX_FACT_LENGTH = 200_000;
/** Facts go into prompts, so a long one is recalled by its start. */
const RECALLED_LENGTH = 2000;

const recallInput = z.strictObject({
  query: z.string().describe("A question or keywords, in ordinary words"),
  limit: z.int().min(1).max(20).default(3).describe("The most facts"),
});

const storeInput = z.strictObject({
  text: z.string().trim().min(1).max(MAX_FACT_LENGTH).describe("The fact, in words that stand on their own"),
});

/** The namespace is the caller's to choose and never a model's, so one user's facts cannot reach another. */
export function memoryTools(facts: () => Facts, namespace: string): Tool[] {
  return [
    defineTool({
      name: "memory_recall",
      description: "Finds facts and briefs that earlier runs stored, the most relevant first.",
      input: recallInput,
      effect: "none",
      async run({ query, limit }) {
        const found = await facts().recall(namespace, query, limit);
        const blocks = found.map(({ id, text }) => cited(`memory #${id}`, "", clip(text, RECALLED_LENGTH)));
        return blocks.join("\n\n") || "No stored fact matches.";
      },
    }),
    defineTool({
      name: "memory_store",
      description: "Stores a fact for later runs to recall. The same text is stored once.",
      input: storeInput,
      effect: "idempotent",
      run: async ({ text }) => `Stored as memory #${await facts().add(namespace, text)}.`,
    }),
  ];
}
