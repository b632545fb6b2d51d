import { randomUUID } from "node:crypto";
import { z } from "zod";
import { CATALOG, entryOf } from "../graphs/catalog.js";
import { AwfError, choices } from "../spec/errors.js";
import { toJsonSchema } from "../spec/fields.js";
import { type Result, STATUSES } from "../spec/result.js";
import { isRecord } from "../spec/values.js";
import type { Workflow } from "../spec/workflow.js";
import { usageByAgent } from "../store/ledger.js";
import { runTool } from "../tools/gate.js";
import type { Engine } from "./engine.js";
import { deleteRuns, runsOlderThan } from "./housekeeping.js";
import { contextSchema, threadSchema, toolReach } from "./run-options.js";
import type { Observer } from "./walk.js";

/** What only a caller in this process can pass. */
export interface Caller extends Pick<Observer, "signal" | "onEvent"> {
  /** The folders that paths must stay in, where the caller is not the user. */
  roots?: readonly string[];
}

export interface Operation<
  Input extends z.ZodObject = z.ZodObject,
  Args extends readonly string[] = readonly string[],
  Output = unknown,
> {
  description: string;
  input: Input;
  /** The keys of `input` that a method or a command takes by position. */
  args: Args;
  perform(engine: Engine, input: z.output<Input>, caller: Caller): Promise<Output>;
}

function operation<
  Input extends z.ZodObject,
  const Args extends readonly (keyof Input["shape"] & string)[],
  Output,
>(declared: Operation<Input, Args, Output>): Operation<Input, Args, Output> {
  return declared;
}

const { caps, concurrency, namespace, docs, data } = contextSchema.shape;
const run = z.string().describe("A run's id");
const waitingId = z.string().describe("The id of something that a run waits for");
const limit = (fallback: number): z.ZodDefault<z.ZodInt> =>
  z.int().min(1).default(fallback).describe("The most to list");
const workflow = z.union(
  [z.string(), z.custom<Workflow>((value) => isRecord(value) && "spec" in value)],
  "expected a workflow or a name",
);

// The modules that need LangGraph are loaded on use, so that reading this table is quick.
const lifecycle = (): Promise<typeof import("./resume.js")> => import("./resume.js");

/** Every operation, once. The runtime's methods, the commands and the MCP tools are views of this table. */
export const OPERATIONS = {
  run: operation({
    description: "Run a workflow",
    input: contextSchema.extend({ workflow, input: z.unknown().optional(), thread: threadSchema.optional() }),
    args: ["workflow", "input"],
    async perform(engine, { workflow, input, thread, ...context }, { roots, ...observer }): Promise<Result> {
      const built = typeof workflow === "string" ? entryOf(workflow).build({}) : workflow;
      return (await import("./start.js")).start(
        engine,
        { workflow: built, input, thread, context, roots },
        observer,
      );
    },
  }),

  resume: operation({
    description: "Go on with a run that stopped, paying only for what is left",
    input: z.strictObject({
      run,
      caps,
      concurrency,
      retryFailed: z.boolean().optional().describe("Try the failed items and steps again"),
    }),
    args: ["run"],
    perform: async (engine, { run, ...changes }, caller) =>
      (await lifecycle()).resume(engine, run, changes, caller),
  }),

  resolve: operation({
    description: "Settle a call of a once tool that a run will not make on its own, and go on with the run",
    input: z
      .strictObject({
        id: waitingId,
        done: z.boolean().optional().describe("It has taken effect, so go on without it"),
        retry: z.boolean().optional().describe("Make the call"),
        result: z.json().optional().describe("With done, what the tool gave, as JSON"),
      })
      .refine(({ done = false, retry = false }) => done !== retry, "give one of done and retry"),
    args: ["id"],
    perform: async (engine, { id, retry = false, result }, caller) =>
      (await import("./answer.js")).resolve(engine, id, { retry, result }, caller),
  }),

  wait: operation({
    description: "Wait for a run that is at work in any process",
    input: z.strictObject({ run, seconds: z.number().min(0).optional().describe("The longest to wait") }),
    args: ["run"],
    perform: async (engine, { run, seconds }, { signal }) =>
      (await lifecycle()).wait(engine, run, { seconds, signal }),
  }),

  cancel: operation({
    description: "Stop a run from any process. It can be resumed",
    input: z.strictObject({ run }),
    args: ["run"],
    perform: async (engine, { run }) => (await lifecycle()).cancel(engine, run),
  }),

  show: operation({
    description: "Show a run's status, route, usage and output",
    input: z.strictObject({ run }),
    args: ["run"],
    perform: async (engine, { run }) => (await lifecycle()).wait(engine, run, { seconds: 0 }),
  }),

  usage: operation({
    description: "Show what each agent of a run has spent",
    input: z.strictObject({ run }),
    args: ["run"],
    perform: async ({ store }, { run }) => usageByAgent(store.db, (await store.runs.get(run)).id),
  }),

  replay: operation({
    description: "Rerun a finished run from its journal, with no network, and report any divergence",
    input: z.strictObject({ run }),
    args: ["run"],
    perform: async (engine, { run }) => (await import("./replay.js")).replay(engine, run),
  }),

  runs: operation({
    description: "List runs, the newest first",
    input: z.strictObject({
      thread: z.string().optional().describe("Only those of this thread"),
      workflow: z.string().optional().describe("Only those of this workflow"),
      status: z.enum(STATUSES).optional().describe("Only those with this status"),
      limit: limit(20),
    }),
    args: [],
    async perform({ store }, filter) {
      const runs = await store.runs.list(filter);
      return runs.map(({ id, thread, workflow, status, goal, createdAt }) => ({
        run: id,
        thread,
        workflow,
        status,
        goal,
        createdAt,
      }));
    },
  }),

  deleteRun: operation({
    description: "Delete a run with its journal and messages",
    input: z.strictObject({ run }),
    args: ["run"],
    perform: async ({ store }, { run }) => deleteRuns(store, [await store.runs.get(run)]),
  }),

  threads: operation({
    description: "List threads, the most recently used first",
    input: z.strictObject({ limit: limit(20) }),
    args: [],
    perform: ({ store }, { limit }) => store.threads.list(limit),
  }),

  deleteThread: operation({
    description: "Delete a thread with all of its runs",
    input: z.strictObject({ thread: z.string().describe("A thread's name") }),
    args: ["thread"],
    async perform({ store }, { thread }) {
      const runs = await store.runs.list({ thread });
      if (runs.length === 0)
        throw new AwfError("not_found", `There is no thread "${thread}". List them with: awf threads`);
      return deleteRuns(store, runs);
    },
  }),

  prune: operation({
    description: "Delete old runs, and threads that are left with none, and give the space back",
    input: z.strictObject({
      olderThanDays: z.number().min(0).describe("Runs that have not changed for this many days"),
      dryRun: z.boolean().optional().describe("List them, and delete nothing"),
    }),
    args: [],
    async perform({ store }, { olderThanDays, dryRun }) {
      const old = await runsOlderThan(store, olderThanDays);
      return dryRun ? { deleted: old.map(({ id }) => id) } : deleteRuns(store, old);
    },
  }),

  workflows: operation({
    description: "List the built-in workflows",
    input: z.strictObject({}),
    args: [],
    perform: async () =>
      Object.entries(CATALOG).map(([name, entry]) => ({
        name,
        description: entry.build({}).spec.description,
      })),
  }),

  tools: operation({
    description: "List the tools that agents can be given",
    input: z.strictObject({}),
    args: [],
    async perform(engine) {
      const tools = [...engine.publicTools(engine.settings).values()];
      return tools.map(({ name, description, effect, input }) => ({
        name,
        description,
        effect,
        input: toJsonSchema(input),
      }));
    },
  }),

  callTool: operation({
    description: "Call one tool, outside any run",
    input: z.strictObject({
      tool: z.string().describe("A tool's name"),
      args: z.record(z.string(), z.json()).describe("Its arguments, as JSON"),
      namespace,
      docs,
      data,
    }),
    args: ["tool", "args"],
    async perform(
      engine,
      { tool: name, args, data, ...context },
      { roots, signal = new AbortController().signal },
    ) {
      const tools = engine.publicTools(
        toolReach(context, engine.settings, { cwd: engine.settings.cwd, roots }),
      );
      const tool = tools.get(name);
      if (!tool) throw new AwfError("not_found", `There is no tool "${name}". ${choices(tools.keys())}`);
      return runTool(tool, args, { signal, data, idempotencyKey: randomUUID() });
    },
  }),

  listMemory: operation({
    description: "List stored facts, the newest first",
    input: z.strictObject({ namespace, limit: limit(20) }),
    args: [],
    perform: ({ store, settings }, { namespace = settings.namespace, limit }) =>
      store.facts.list(namespace, limit),
  }),

  recallMemory: operation({
    description: "Find stored facts, the most relevant first",
    input: z.strictObject({
      query: z.string().describe("A question or keywords"),
      namespace,
      limit: limit(5),
    }),
    args: ["query"],
    perform: ({ store, settings }, { query, namespace = settings.namespace, limit }) =>
      store.facts.recall(namespace, query, limit),
  }),
};

export type Operations = typeof OPERATIONS;
export type OperationName = keyof Operations;
export type OutputOf<Name extends OperationName> = Awaited<ReturnType<Operations[Name]["perform"]>>;
