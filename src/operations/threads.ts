import { z } from "zod";
import { deleteRuns } from "../runs/history/retention.js";
import { threadSchema } from "../settings/run-context.js";
import type { Settings } from "../settings/settings.js";
import { namespaceSchema } from "../settings/sources.js";
import { AwfError } from "../spec/errors.js";
import { BLOCK_LIMITS } from "../store/memory/blocks.js";
import type { Store } from "../store/store.js";
import { blockName as name } from "../tools/built-in/thread.js";
import { limit, type OperationDeps, operation } from "./operation.js";

const thread = threadSchema.describe("A thread's name");
const blockLimit = z.int().min(1).max(BLOCK_LIMITS.most);
const namespace = namespaceSchema.optional().describe("Fail unless the thread belongs to this namespace");
const ofThread = z.strictObject({ thread, namespace });

export const THREAD_OPERATIONS = {
  threads: operation({
    description: "List threads, the most recently used first",
    input: z.strictObject({
      namespace: namespace.describe("List only the threads in this namespace"),
      limit: limit(20),
    }),
    perform: (deps, { namespace, limit }) =>
      deps.store.threads.list(limit, chosenNamespace(deps.settings, namespace)),
  }),

  history: operation({
    description: "Read a thread's turns in order",
    input: ofThread.extend({
      from: z.int().min(1).default(1).describe("The first turn's number"),
      limit: limit(100),
    }),
    args: ["thread"],
    perform: onThread(async ({ store }, { thread, from, limit }) => {
      await checkExists(store, thread);
      return store.threads.turns(thread, from, limit);
    }),
  }),

  deleteThread: operation({
    description: "Delete a thread with all of its runs and blocks",
    input: ofThread,
    args: ["thread"],
    perform: onThread(async ({ store }, { thread }) => {
      await checkExists(store, thread);
      const deleted = await deleteRuns(store, await store.runs.list({ thread }));
      await store.threads.delete(thread);
      return deleted;
    }),
  }),

  blocks: operation({
    description: "Show a thread's core blocks, which are in every prompt of its runs",
    input: ofThread,
    args: ["thread"],
    perform: onThread(({ store }, { thread }) => store.blocks.list(thread)),
  }),

  setBlock: operation({
    description: "Replace all the text of a thread's block",
    input: ofThread.extend({
      name,
      text: z.string().describe("The block's new text"),
      limit: blockLimit.optional().describe("The block's maximum length, in characters"),
    }),
    args: ["thread", "name", "text"],
    perform: onThread(
      ({ store }, { thread, name, text, limit }) => store.blocks.set(thread, name, text, limit),
      { claims: true },
    ),
  }),

  appendBlock: operation({
    description: "Add a line to a thread's block",
    input: ofThread.extend({ name, text: z.string().trim().min(1).describe("The line to add") }),
    args: ["thread", "name", "text"],
    perform: onThread(({ store }, { thread, name, text }) => store.blocks.append(thread, name, text), {
      claims: true,
    }),
  }),

  replaceInBlock: operation({
    description: "Replace a part of a thread's block",
    input: ofThread.extend({
      name,
      old: z.string().min(1).describe("The exact text to replace"),
      text: z.string().describe("The new text"),
    }),
    args: ["thread", "name", "old", "text"],
    perform: onThread(
      ({ store }, { thread, name, old, text }) => store.blocks.replace(thread, name, old, text),
      { claims: true },
    ),
  }),

  deleteBlock: operation({
    description: "Delete a thread's block",
    input: ofThread.extend({ name }),
    args: ["thread", "name"],
    perform: onThread(async ({ store }, { thread, name }) => {
      await store.blocks.delete(thread, name);
      return { thread, name };
    }),
  }),
};

/** The namespace that the caller or the settings name explicitly. With none, every thread is accessible. */
function chosenNamespace(settings: Settings, given: string | undefined): string | undefined {
  return given ?? settings.sources.find(({ values }) => values.namespace !== undefined)?.values.namespace;
}

/** Wraps `work` so that it refuses another namespace's thread. With `claims`, a thread with no namespace joins this one. */
function onThread<Input extends z.output<typeof ofThread>, Output>(
  work: (deps: OperationDeps, input: Input) => Promise<Output>,
  { claims = false } = {},
): (deps: OperationDeps, input: Input) => Promise<Output> {
  return async (deps, input) => {
    const { threads } = deps.store;
    const wanted = chosenNamespace(deps.settings, input.namespace);
    await threads.checkNamespace(input.thread, wanted);
    const output = await work(deps, input);
    if (claims && wanted !== undefined) await threads.claimNamespace(input.thread, wanted);
    return output;
  };
}

async function checkExists({ threads }: Store, thread: string): Promise<void> {
  if (!(await threads.find(thread)))
    throw new AwfError("not_found", `There is no thread "${thread}".`, { remedy: { action: "threads" } });
}
