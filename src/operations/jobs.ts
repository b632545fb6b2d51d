import { z } from "zod";
import { addJob } from "../runs/jobs/jobs.js";
import { tickAfter } from "../runs/jobs/timing.js";
import type { JobDefinition } from "../spec/job.js";
import { conditionSchema, timingSchema } from "../spec/job.js";
import { nameSchema } from "../spec/schema.js";
import type { JobRecord, Tick } from "../store/jobs.js";
import type { Store } from "../store/store.js";
import { limit, operation } from "./operation.js";
import { startSchema } from "./runs.js";

export interface Job extends JobDefinition {
  name: string;
  /** Its timing in words. */
  schedule: string;
  /** It is `finished` once it has no tick left. */
  status: "active" | "paused" | "finished";
  /** Its next tick, in ms since 1970. One that is past waits for a worker. */
  nextAt: number | null;
  /** Its last ticks, the newest first. */
  ticks: Tick[];
}

const name = z.string().describe("A job's name");
const named = z.strictObject({ name });

async function shown({ jobs }: Store, { name, paused, nextAt, terms }: JobRecord, ticks = 1): Promise<Job> {
  const status = nextAt === null ? "finished" : paused ? "paused" : "active";
  const schedule = terms.every
    ? `every ${terms.every}`
    : `${terms.cron ?? `at ${terms.at}`} (${terms.timezone})`;
  return {
    name,
    status,
    schedule,
    ...terms,
    nextAt: paused ? null : nextAt,
    ticks: await jobs.ticks(name, ticks),
  };
}

async function jobNamed(store: Store, name: string, ticks?: number): Promise<Job> {
  return shown(store, await store.jobs.get(name), ticks);
}

export const JOB_OPERATIONS = {
  addJob: operation({
    description: "Schedule a workflow, for awf worker to run",
    input: z.strictObject({
      name: nameSchema.describe("The job's name"),
      ...timingSchema.shape,
      when: conditionSchema.optional(),
      overwrite: z.boolean().optional().describe("Take the place of a job with this name"),
      ...startSchema.shape,
    }),
    args: ["name", "workflow", "input"],
    async perform(
      parts,
      { name, workflow, input, thread, when, overwrite, cron, every, at, timezone, missed, ...context },
    ) {
      const request = { workflow: await parts.catalog.workflows.build(workflow), input, thread, context };
      const timing = { cron, every, at, timezone, missed };
      await addJob(parts, {
        ...request,
        name,
        timing,
        when,
        overwrite,
      });
      return jobNamed(parts.store, name);
    },
  }),

  jobs: operation({
    description: "List the scheduled jobs, each with its next tick and its last",
    input: z.strictObject({}),
    args: [],
    perform: async ({ store }) => Promise.all((await store.jobs.list()).map((job) => shown(store, job))),
  }),

  showJob: operation({
    description: "Show a job, and what became of its last ticks",
    input: named.extend({ limit: limit(20) }),
    args: ["name"],
    perform: ({ store }, { name, limit }) => jobNamed(store, name, limit),
  }),

  pauseJob: operation({
    description: "Fire a job no more until it is resumed. A run that it has started goes on",
    input: named,
    args: ["name"],
    async perform({ store }, { name }) {
      await store.jobs.pause(name);
      return jobNamed(store, name);
    },
  }),

  resumeJob: operation({
    description: "Fire a paused job again, from its next tick",
    input: named,
    args: ["name"],
    async perform({ store }, { name }) {
      const { terms, nextAt } = await store.jobs.get(name);
      // A single time that has passed meanwhile stays due.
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
