import { z } from "zod";
import { addJob } from "../runs/jobs/jobs.js";
import { tickAfter } from "../runs/jobs/timing.js";
import { conditionSchema, type JobDefinition, timingSchema } from "../spec/job.js";
import { nameSchema } from "../spec/schema.js";
import type { JobRecord, Tick } from "../store/jobs.js";
import type { Store } from "../store/store.js";
import { flag, limit, operation } from "./operation.js";
import { builtRequest, startSchema } from "./runs.js";

export interface Job extends JobDefinition {
  name: string;
  /** The job's timing, in words. */
  schedule: string;
  /** A job is `finished` once it has no ticks left. */
  status: "active" | "paused" | "finished";
  /** The time of the next tick, in ms since 1970. A time in the past means that the tick is waiting for a worker. */
  nextAt: number | null;
  /** The most recent ticks, newest first. */
  ticks: Tick[];
}

const name = z.string().describe("A job's name");
const named = z.strictObject({ name });

async function toJob(
  { jobs }: Store,
  { name, paused, nextAt, terms }: JobRecord,
  tickCount = 1,
): Promise<Job> {
  const status = nextAt === null ? "finished" : paused ? "paused" : "active";
  const { every, cron, at, timezone } = terms;
  const schedule = every ? `every ${every}` : `${cron ?? `at ${at}`} (${timezone})`;
  const ticks = await jobs.ticks(name, tickCount);
  return { name, status, schedule, ...terms, nextAt: paused ? null : nextAt, ticks };
}

async function jobNamed(store: Store, name: string, tickCount?: number): Promise<Job> {
  return toJob(store, await store.jobs.get(name), tickCount);
}

export const JOB_OPERATIONS = {
  addJob: operation({
    description: "Schedule a workflow, for awf worker to run",
    input: z.strictObject({
      name: nameSchema.describe("The job's name"),
      ...timingSchema.shape,
      when: conditionSchema.optional(),
      overwrite: flag("Replace an existing job of this name"),
      ...startSchema.omit({ whenWaiting: true }).shape,
    }),
    args: ["name", "workflow", "input"],
    async perform(deps, { name, when, overwrite, cron, every, at, timezone, missed, ...start }) {
      const timing = { cron, every, at, timezone, missed };
      await addJob(deps, { ...(await builtRequest(deps, start)), name, timing, when, overwrite });
      return jobNamed(deps.store, name);
    },
  }),

  jobs: operation({
    description: "List the scheduled jobs, with when each last ran and is next due",
    perform: async ({ store }) => Promise.all((await store.jobs.list()).map((job) => toJob(store, job))),
  }),

  showJob: operation({
    description: "Show a job, and what happened the last few times that it was due",
    input: named.extend({ limit: limit(20) }),
    args: ["name"],
    perform: ({ store }, { name, limit }) => jobNamed(store, name, limit),
  }),

  pauseJob: operation({
    description: "Pause a job. A run that it has already started continues",
    input: named,
    args: ["name"],
    async perform({ store }, { name }) {
      await store.jobs.pause(name);
      return jobNamed(store, name);
    },
  }),

  resumeJob: operation({
    description: "Resume a paused job, from its next scheduled time",
    input: named,
    args: ["name"],
    async perform({ store }, { name }) {
      const { terms, nextAt } = await store.jobs.get(name);
      // A one-off job whose time passed during the pause stays due.
      await store.jobs.resume(name, nextAt && (tickAfter(terms, Date.now(), nextAt) ?? nextAt));
      return jobNamed(store, name);
    },
  }),

  removeJob: operation({
    description: "Remove a job. Its runs stay",
    input: named,
    args: ["name"],
    async perform({ store }, { name }) {
      const job = await jobNamed(store, name);
      await store.jobs.remove(name);
      return job;
    },
  }),
};
