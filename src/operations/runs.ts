import { z } from "zod";
import { resolveCallerPath } from "../files/text.js";
import type { RunDeps } from "../runs/dependencies.js";
import { replayRun } from "../runs/history/replay.js";
import { deleteRuns, runsOlderThan } from "../runs/history/retention.js";
import { planRun } from "../runs/plan/plan.js";
import type { Start } from "../runs/service.js";
import type { StartRequest } from "../runs/start.js";
import { contextSchema, threadSchema } from "../settings/run-context.js";
import { AwfError } from "../spec/errors.js";
import { STATUSES } from "../spec/run/result.js";
import { copyStore } from "../store/copy.js";
import { databaseUrl, parsePostgresUrl } from "../store/postgres/address.js";
import { usageOf } from "../store/runs/usage.js";
import { sqliteFile } from "../store/store.js";
import { detach, flag, limit, offset, operation, runId, workflow } from "./operation.js";

const batch = z.boolean().optional().meta({
  description: "Send the rest of its requests in batches",
  negation: "Collect its open batches, and send the rest directly",
});
const { caps, account, concurrency, minBatch } = contextSchema.shape;
const file = z.string().min(1).meta({ format: "file" });
const retryFailed = flag("Try the failed items and steps again");
const releaseHeld = flag(
  "Stop counting what is reserved for requests that got no reply. They may have been billed",
);

export const startSchema = contextSchema.extend({
  workflow,
  input: z.unknown().optional(),
  thread: threadSchema.optional(),
});

export const runSchema = startSchema.extend({ detach });

/** Turns the flat input of `run` into a request for the run service. */
export function startRequest(given: z.output<typeof runSchema>): Start {
  const { workflow, input, thread, detach, ...context } = given;
  return { workflow, input, thread, detach, context };
}

/** Does the same for `plan` and `addJob`, which need the workflow itself and not its name. */
export async function builtRequest(
  deps: RunDeps,
  given: z.output<typeof startSchema>,
): Promise<StartRequest> {
  return { ...startRequest(given), workflow: await deps.catalog.workflows.build(given.workflow) };
}

export const RUN_OPERATIONS = {
  run: operation({
    description: "Run a workflow",
    input: runSchema,
    args: ["workflow", "input"],
    perform: ({ runs }, input, observer) => runs.start(startRequest(input), observer),
  }),

  plan: operation({
    description: "Show the most calls, tokens and dollars that a run could spend, without calling a model",
    input: startSchema,
    args: ["workflow", "input"],
    perform: async (deps, input) => planRun(deps, await builtRequest(deps, input)),
  }),

  resume: operation({
    description: "Go on with a run that stopped, paying only for what is left",
    input: z.strictObject({
      run: runId,
      caps,
      account,
      concurrency,
      batch,
      minBatch,
      detach,
      retryFailed,
      releaseHeld,
    }),
    args: ["run"],
    perform: ({ runs }, { run, ...options }, observer) => runs.resume(run, options, observer),
  }),

  wait: operation({
    description: "Wait for a run that is at work in any process, and collect its batches",
    input: z.strictObject({
      run: runId,
      seconds: z.number().min(0).optional().describe("The longest to wait"),
    }),
    args: ["run"],
    perform: ({ runs }, { run, seconds }, observer) => runs.wait(run, { ...observer, seconds }),
  }),

  cancel: operation({
    description: "Stop a run from any process. It can be resumed",
    input: z.strictObject({ run: runId }),
    args: ["run"],
    perform: ({ runs }, { run }, { onEvent }) => runs.cancel(run, { onEvent }),
  }),

  show: operation({
    description: "Show a run's status, route, usage and output",
    input: z.strictObject({ run: runId }),
    args: ["run"],
    perform: ({ runs }, { run }) => runs.wait(run, { seconds: 0 }),
  }),

  replay: operation({
    description: "Rerun a finished run from its journal, with no network, and report any divergence",
    input: z.strictObject({ run: runId }),
    args: ["run"],
    perform: (deps, { run }) => replayRun(deps, run),
  }),

  runs: operation({
    description: "List runs, the newest first",
    input: z.strictObject({
      thread: z.string().optional().describe("Only those of this thread"),
      workflow: z.string().optional().describe("Only those of this workflow"),
      status: z.enum(STATUSES).optional().describe("Only those with this status"),
      matching: z
        .string()
        .optional()
        .describe("Only those with all of these words in their goal, thread or id"),
      offset,
      limit: limit(20),
    }),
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
    input: z.strictObject({ run: runId }),
    args: ["run"],
    perform: async ({ store }, { run }) => deleteRuns(store, [await store.runs.get(run)]),
  }),

  copyStore: operation({
    description: "Copy the SQLite store, whole, into an empty store in Postgres",
    input: z.strictObject({
      to: databaseUrl.optional().describe("The URL of the database. By default, AWF_DATABASE_URL"),
      from: file.optional().describe("The SQLite file. By default, that of the data folder"),
    }),
    async perform({ settings, caller }, { to = settings.databaseUrl, from = sqliteFile(settings.home) }) {
      if (to !== undefined) return copyStore(resolveCallerPath(from, caller), parsePostgresUrl(to));
      throw new AwfError("bad_input", "There is nowhere to copy to. Set AWF_DATABASE_URL, or give --to URL.");
    },
  }),

  prune: operation({
    description: "Delete old runs, and threads that are left with none, and give the space back",
    input: z.strictObject({
      olderThanDays: z.number().min(0).describe("Runs that have not changed for this many days"),
      dryRun: flag("List them, and delete nothing"),
    }),
    async perform({ store }, { olderThanDays, dryRun }) {
      const old = await runsOlderThan(store, olderThanDays);
      return dryRun ? { deleted: old.map(({ id }) => id) } : deleteRuns(store, old);
    },
  }),
};
