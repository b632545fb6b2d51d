import { z } from "zod";
import { AwfError } from "../../spec/errors.js";
import { BLOCK_LIMITS } from "../../store/blocks.js";
import type { Store } from "../../store/store.js";
import { blockName } from "../../tools/thread.js";
import { threadSchema } from "../context.js";
import { deleteRuns } from "../housekeeping.js";
import { consolidationThread } from "../idle.js";
import { limit, operation } from "./operation.js";

const thread = threadSchema.describe("A thread's name");
const name = blockName;

export const THREAD_OPERATIONS = {
  threads: operation({
    description: "List threads, the most recently used first",
    input: z.strictObject({ limit: limit(20) }),
    args: [],
    perform: ({ store }, { limit }) => store.threads.list(limit),
  }),

  history: operation({
    description: "Read a thread's turns in order",
    input: z.strictObject({
      thread,
      from: z.int().min(1).default(1).describe("The first turn's number"),
      limit: limit(100),
    }),
    args: ["thread"],
    async perform({ store }, { thread, from, limit }) {
      await checkExists(store, thread);
      return store.threads.turns(thread, from, limit);
    },
  }),

  deleteThread: operation({
    description: "Delete a thread with all of its runs and blocks",
    input: z.strictObject({ thread }),
    args: ["thread"],
    async perform({ store }, { thread }) {
      await checkExists(store, thread);
      const runs = await Promise.all(
        [thread, consolidationThread(thread)].map((thread) => store.runs.list({ thread })),
      );
      const deleted = await deleteRuns(store, runs.flat());
      await store.threads.delete(thread);
      return deleted;
    },
  }),

  blocks: operation({
    description: "Show a thread's core blocks, which are in every prompt of its runs",
    input: z.strictObject({ thread }),
    args: ["thread"],
    perform: ({ store }, { thread }) => store.blocks.list(thread),
  }),

  setBlock: operation({
    description: "Replace all the text of a thread's block",
    input: z.strictObject({
      thread,
      name,
      text: z.string().describe("Its text"),
      limit: z
        .int()
        .min(1)
        .max(BLOCK_LIMITS.most)
        .optional()
        .describe("The most characters that it can have"),
    }),
    args: ["thread", "name", "text"],
    perform: ({ store }, { thread, name, text, limit }) => store.blocks.set(thread, name, text, limit),
  }),

  appendBlock: operation({
    description: "Add a line to a thread's block",
    input: z.strictObject({ thread, name, text: z.string().trim().min(1).describe("The line") }),
    args: ["thread", "name", "text"],
    perform: ({ store }, { thread, name, text }) => store.blocks.append(thread, name, text),
  }),

  replaceInBlock: operation({
    description: "Replace a part of a thread's block",
    input: z.strictObject({
      thread,
      name,
      old: z.string().min(1).describe("The exact text to replace"),
      text: z.string().describe("What takes its place"),
    }),
    args: ["thread", "name", "old", "text"],
    perform: ({ store }, { thread, name, old, text }) => store.blocks.replace(thread, name, old, text),
  }),

  deleteBlock: operation({
    description: "Delete a thread's block",
    input: z.strictObject({ thread, name }),
    args: ["thread", "name"],
    async perform({ store }, { thread, name }) {
      await store.blocks.delete(thread, name);
      return { thread, name };
    },
  }),
};

async function checkExists({ threads }: Store, thread: string): Promise<void> {
  if (!(await threads.find(thread)))
    throw new AwfError("not_found", `There is no thread "${thread}". List them with: awf threads`);
}
