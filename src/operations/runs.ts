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
  description: "Send the run's remaining requests in batches",
  negation: "Collect the run's open batches, and send the remaining requests directly",
});
const { caps, account, concurrency, minBatch } = contextSchema.shape;
const file = z.string().min(1).meta({ format: "file" });
const retryFailed = flag("Try the failed items and steps again");
const releaseHeld = flag(
  "Release the reservations of requests that got no reply. The provider may still have billed them",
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
    description: "Show a run's worst-case and typical cost, without calling a model",
    input: startSchema,
    args: ["workflow", "input"],
    perform: async (deps, input) => planRun(deps, await builtRequest(deps, input)),
  }),

  resume: operation({
    description: "Continue a run that has stopped. Stored results are not paid for again",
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
    description: "Wait for a run to finish. For a batch run, also collect the provider's results",
    input: z.strictObject({
      run: runId,
      seconds: z.number().min(0).optional().describe("The maximum number of seconds to wait"),
    }),
    args: ["run"],
    perform: ({ runs }, { run, seconds }, observer) => runs.wait(run, { ...observer, seconds }),
  }),

  cancel: operation({
    description: "Stop a run, even one in another process. You can resume it later",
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
    description: "Replay a finished run from its stored results, offline, and report any difference",
    input: z.strictObject({ run: runId }),
    args: ["run"],
    perform: (deps, { run }) => replayRun(deps, run),
  }),

  runs: operation({
    description: "List runs, the newest first",
    input: z.strictObject({
      thread: z.string().optional().describe("List only this thread's runs"),
      workflow: z.string().optional().describe("List only this workflow's runs"),
      status: z.enum(STATUSES).optional().describe("List only the entries with this status"),
      matching: z
        .string()
        .optional()
        .describe("List only the runs whose goal, thread or id contains all of these words"),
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
    description: "Delete a run, its stored results and its turn in the thread's history",
    input: z.strictObject({ run: runId }),
    args: ["run"],
    perform: async ({ store }, { run }) => deleteRuns(store, [await store.runs.get(run)]),
  }),

  copyStore: operation({
    description: "Copy the whole SQLite store into an empty Postgres store",
    input: z.strictObject({
      to: databaseUrl.optional().describe("The URL of the database. By default, AWF_DATABASE_URL"),
      from: file.optional().describe("The SQLite file. By default, awf.sqlite in the data folder"),
    }),
    async perform({ settings, caller }, { to = settings.databaseUrl, from = sqliteFile(settings.home) }) {
      if (to !== undefined) return copyStore(resolveCallerPath(from, caller), parsePostgresUrl(to));
      throw new AwfError("bad_input", "There is nowhere to copy to. Set AWF_DATABASE_URL, or give --to URL.");
    },
  }),

  prune: operation({
    description: "Delete old runs and the threads that they leave empty, to free disk space",
    input: z.strictObject({
      olderThanDays: z.number().min(0).describe("Delete the runs that have not changed for this many days"),
      dryRun: flag("List the runs that would be deleted, without deleting them"),
    }),
    async perform({ store }, { olderThanDays, dryRun }) {
      const old = await runsOlderThan(store, olderThanDays);
      return dryRun ? { deleted: old.map(({ id }) => id) } : deleteRuns(store, old);
    },
  }),
};
