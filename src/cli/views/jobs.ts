import type { Job } from "../../operations/jobs.js";
import { describeGuard } from "../../spec/guards.js";
import { describeCall } from "../../spec/run/waiting.js";
import { oneLine } from "../../spec/values.js";
import type { Tick } from "../../store/jobs.js";
import { flagOf } from "../flags.js";
import { list, note, print, table } from "../terminal/output.js";
import type { Views } from "./view.js";

function timeIn(timeZone: string, ms: number): string {
  return new Date(ms).toLocaleString("sv", { timeZone });
}

function nextRunText({ status, nextAt, timezone }: Job): string {
  if (nextAt === null) return status;
  const time = timeIn(timezone, nextAt);
  return nextAt < Date.now() - 5000 ? `due since ${time}, with no worker` : `next at ${time}`;
}

function tickText({ outcome, run, reason }: Tick): string {
  return run ? `${outcome} the run ${run}` : `${outcome}: ${reason}`;
}

function showJob(job: Job): void {
  const { name, workflow, goal, caps, account, thread, when, ticks } = job;
  const capFlags = Object.entries(caps).map(([cap, limit]) => `${flagOf(cap)} ${limit}`);
  const facts = {
    workflow: `${workflow}: ${goal}`,
    caps: capFlags.join(" ") || "none",
    account,
    thread,
    when: when && `${describeCall(when)} gives one where ${describeGuard(when.guard)}`,
  };
  print(`${name} · ${job.schedule} · ${nextRunText(job)}`);
  print(table(Object.entries(facts).flatMap(([label, text]) => (text ? [[`  ${label}`, text]] : []))));
  print(table(ticks.map((tick) => [`  ${timeIn(job.timezone, tick.at)}`, tickText(tick)])));
}

const showState = (job: Job): void => print(`${job.name} · ${nextRunText(job)}`);

export const JOB_VIEWS = {
  addJob: {
    command: "jobs add",
    show(job) {
      showJob(job);
      if (job.status === "active") note('The job runs only while "awf worker" is running.');
    },
  },
  jobs: {
    command: "jobs list",
    show: (jobs) =>
      list(jobs, "No jobs. Add one with: awf jobs add", (job) => [
        job.name,
        job.workflow,
        job.schedule,
        nextRunText(job),
        job.ticks[0] ? oneLine(`last ${tickText(job.ticks[0])}`, 70) : "",
      ]),
  },
  showJob: { command: "jobs show", show: showJob },
  pauseJob: { command: "jobs pause", show: showState },
  resumeJob: { command: "jobs resume", show: showState },
  removeJob: { command: "jobs remove", show: ({ name }) => print(`Removed the job ${name}.`) },
} satisfies Partial<Views>;
