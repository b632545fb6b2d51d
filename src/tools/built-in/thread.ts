import { z } from "zod";
import { AwfError } from "../../spec/errors.js";
import { defineTool, type Tool, type ToolContext } from "../../spec/tool.js";
import { plural } from "../../spec/values.js";
import type { Block } from "../../store/memory/blocks.js";
import { originOf } from "../origin.js";
import type { ToolStores } from "./stores.js";

export const blockName = z
  .string()
  .regex(
    /^\p{L}[\p{L}\p{N}_-]{0,63}$/u,
    "a name starts with a letter, and holds up to 64 letters, digits, _ and -",
  )
  .describe("user_profile, project_context, scratchpad or another name");

export const BLOCK_TOOLS = ["block_append", "block_replace"];

/** Some endpoints reject a pattern with Unicode classes, so the model's schema omits the pattern. */
const name = z
  .string()
  .describe(blockName.description ?? "")
  .pipe(blockName);

/** These tools always use the run's own thread. The model cannot choose another. */
export function threadTools({ store }: ToolStores): Tool[] {
  return [
    defineTool({
      name: "block_append",
      description:
        "Adds a line to a core block. Blocks are short notes that you are shown in every turn of this conversation.",
      input: z.strictObject({ name, text: z.string().trim().min(1) }),
      effect: "idempotent",
      run: async ({ name, text }, context) =>
        blockSizeText(await store.blocks.append(threadOf(context), name, text)),
    }),
    defineTool({
      name: "block_replace",
      description: "Replaces text in a core block.",
      input: z.strictObject({
        name,
        old: z.string().optional().describe("The exact text to replace. Without it, the whole block"),
        text: z.string().describe("What takes its place"),
      }),
      effect: "idempotent",
      async run({ name, old, text }, context) {
        const thread = threadOf(context);
        return blockSizeText(
          await (old ? store.blocks.replace(thread, name, old, text) : store.blocks.set(thread, name, text)),
        );
      },
    }),
    defineTool({
      name: "history_read",
      description:
        "Reads this conversation's earlier turns in order, also those that you are no longer shown.",
      input: z.strictObject({
        from: z.int().min(1).default(1).describe("The first turn's number"),
        limit: z.int().min(1).max(50).default(10).describe("The most turns"),
      }),
      effect: "none",
      async run({ from, limit }, context) {
        const turns = await store.threads.turns(threadOf(context), from, limit + 1);
        const shown = turns
          .slice(0, limit)
          .map(({ turn, asked, answered }) => JSON.stringify({ turn, user: asked, you: answered }));
        const next = turns[limit];
        return [...shown, next ? `For more, read from ${next.turn}.` : "There is no later turn."].join("\n");
      },
    }),
  ];
}

function threadOf(context: ToolContext): string {
  const { run } = originOf(context);
  if (run) return run.thread;
  throw new AwfError(
    "bad_input",
    "This tool works on the thread of a run. Outside one, use: awf blocks, or: awf threads history",
  );
}

export function blockSizeText({ name, text, limit }: Block): string {
  return `${name} has ${text.length.toLocaleString("en")} of ${plural(limit, "character")}.`;
}
