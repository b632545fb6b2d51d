import { z } from "zod";
import { locate } from "../files/text.js";
import { deleteRuns, runsOlderThan } from "../runs/history/retention.js";
import { contextSchema, threadSchema } from "../settings/run-context.js";
import { AwfError } from "../spec/errors.js";
import { STATUSES } from "../spec/run/result.js";
import { addressOf, databaseUrl } from "../store/postgres/address.js";
import { usageOf } from "../store/runs/usage.js";
import { sqliteFile } from "../store/store.js";
import { detach, limit, operation, workflow, workflowOf } from "./operation.js";

const { caps, concurrency } = contextSchema.shape;
const run = z.string().describe("A run's id");

export const startSchema = contextSchema.extend({
  workflow,
  input: z.unknown().optional(),
  thread: threadSchema.optional(),
});

const waiting = (): Promise<typeof import("../runs/wait.js")> => import("../runs/wait.js");

export const RUN_OPERATIONS = {
  run: operation({
    description: "Run a workflow",
    input: startSchema.extend({ detach }),
    args: ["workflow", "input"],
    async perform(engine, { workflow, input, thread, detach, ...context }, observer) {
      const request = { workflow: await workflowOf(engine, workflow), input, thread, detach, context };
      return (await import("../runs/start.js")).start(engine, request, observer);
    },
  }),

  plan: operation({
    description: "Show the most calls, tokens and dollars that a run could spend, without calling a model",
    input: startSchema,
    args: ["workflow", "input"],
    async perform(engine, { workflow, input, thread, ...context }) {
      const request = { workflow: await workflowOf(engine, workflow), input, thread, context };
      return (await import("../runs/setup/plan.js")).planRun(engine, request);
    },
  }),

  resume: operation({
    description: "Go on with a run that stopped, paying only for what is left",
    input: z.strictObject({
      run,
      caps,
      concurrency,
      detach,
      retryFailed: z.boolean().optional().describe("Try the failed items and steps again"),
    }),
    args: ["run"],
    perform: async (engine, { run, ...changes }, caller) =>
      (await import("../runs/resume.js")).resume(engine, run, changes, caller),
  }),

  wait: operation({
    description: "Wait for a run that is at work in any process",
    input: z.strictObject({ run, seconds: z.number().min(0).optional().describe("The longest to wait") }),
    args: ["run"],
    perform: async (engine, { run, seconds }, { signal, onEvent }) =>
      (await waiting()).wait(engine, run, { seconds, signal, onEvent }),
  }),

  cancel: operation({
    description: "Stop a run from any process. It can be resumed",
    input: z.strictObject({ run }),
    args: ["run"],
    perform: async (engine, { run }) => (await waiting()).cancel(engine, run),
  }),

  show: operation({
    description: "Show a run's status, route, usage and output",
    input: z.strictObject({ run }),
    args: ["run"],
    perform: async (engine, { run }) => (await waiting()).wait(engine, run, { seconds: 0 }),
  }),

  replay: operation({
    description: "Rerun a finished run from its journal, with no network, and report any divergence",
    input: z.strictObject({ run }),
    args: ["run"],
    perform: async (engine, { run }) => (await import("../runs/history/replay.js")).replay(engine, run),
  }),

  runs: operation({
    description: "List runs, the newest first",
    input: z.strictObject({
      thread: z.string().optional().describe("Only those of this thread"),
      workflow: z.string().optional().describe("Only those of this workflow"),
      status: z.enum(STATUSES).optional().describe("Only those with this status"),
      matching: z.string().optional().describe("Only those with this in their goal, thread or id"),
      limit: limit(20),
    }),
    args: [],
    async perform({ store }, filter) {
      const runs = await store.runs.list(filter);
      return Promise.all(
        runs.map(async ({ id, thread, workflow, status, goal, createdAt, options }) => ({
          run: id,
          thread,
          workflow,
          status,
          goal,
          createdAt,
          forkedFrom: options.forked?.run,
          usage: await usageOf(store.db, id),
        })),
      );
    },
  }),

  deleteRun: operation({
    description: "Delete a run with its journal and its turn in its thread",
    input: z.strictObject({ run }),
    args: ["run"],
    perform: async ({ store }, { run }) => deleteRuns(store, [await store.runs.get(run)]),
  }),

  copyStore: operation({
    description: "Copy the SQLite store, whole, into an empty store in Postgres",
    input: z.strictObject({
      to: databaseUrl.optional().describe("The URL of the database. By default, AWF_DATABASE_URL"),
      from: z
        .string()
        .min(1)
        .meta({ format: "file" })
        .optional()
        .describe("The SQLite file. By default, that of the data folder"),
    }),
    args: [],
    async perform({ settings, place }, { to = settings.databaseUrl, from = sqliteFile(settings.home) }) {
      if (to === undefined)
        throw new AwfError(
          "bad_input",
          "There is nowhere to copy to. Set AWF_DATABASE_URL, or give --to URL.",
        );
      return (await import("../store/copy.js")).copyStore(locate(from, place), addressOf(to));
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
};
