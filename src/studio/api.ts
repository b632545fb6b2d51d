/** The endpoints of the web app. Most are plain operations, and the others reshape their data for one page. */
import type { Api } from "../api/api.js";
import type { OutputOf, RunOperationName } from "../operations/all.js";
import type { Status } from "../spec/run/result.js";
import { type InputFor, inBackground, passedOn } from "./endpoint.js";
import { OutputEndpoints } from "./output-endpoints.js";
import { RunEndpoints } from "./run-endpoints.js";
import { StartEndpoints } from "./start-endpoints.js";

const PASSED_ON = [
  "runs",
  "threads",
  "usage",
  "accounts",
  "pauseJob",
  "resumeJob",
  "namespaces",
  "memory",
  "addMemory",
  "forgetMemory",
] as const;
const ANSWERS = ["approve", "deny", "answer", "resolve"] as const satisfies RunOperationName[];
const SHOWN_TICKS = 5;

type Job = OutputOf<"showJob">;
/** `latest` is the last run that the job has started. */
type JobHealth = Omit<Job, "ticks"> & {
  ticks: (Job["ticks"][number] & { status?: Status })[];
  latest?: { run: string; status: Status };
};

export type StudioApi = { [Name in (typeof PASSED_ON)[number]]: ReturnType<typeof passedOn<Name>> } & {
  [Name in (typeof ANSWERS)[number]]: (input: InputFor<Name>) => Promise<{ run: string }>;
} & Methods<StartEndpoints> &
  Methods<RunEndpoints> &
  Methods<OutputEndpoints> & { jobs: () => Promise<JobHealth[]> };

type Methods<Group> = { [Name in keyof Group]: Group[Name] };

export function studioApi(api: Api): Record<string, (input: never) => Promise<unknown>> {
  const groups = [new StartEndpoints(api), new RunEndpoints(api), new OutputEndpoints(api)];
  return Object.fromEntries([
    ...PASSED_ON.map((name) => [name, passedOn(api, name)]),
    ...ANSWERS.map((name) => [name, (input: object) => inBackground(api, name, input)]),
    ...groups.flatMap(methodsOf),
    ["jobs", async () => Promise.all((await api.perform("jobs", {})).map(({ name }) => healthOf(api, name)))],
  ]);
}

function methodsOf(group: object): [string, unknown][] {
  const names = Object.getOwnPropertyNames(Object.getPrototypeOf(group)).filter(
    (name) => name !== "constructor",
  );
  return names.map((name) => [name, Reflect.get(group, name).bind(group)]);
}

async function healthOf(api: Api, name: string): Promise<JobHealth> {
  const job = await api.perform("showJob", { name, limit: SHOWN_TICKS });
  const statusOf = async (run: string | null): Promise<Status | undefined> =>
    run === null ? undefined : (await api.runs.find(run))?.status;
  const ticks = await Promise.all(
    job.ticks.map(async (tick) => ({ ...tick, status: await statusOf(tick.run) })),
  );
  const run = await api.lastRunOf(name);
  const status = await statusOf(run);
  return { ...job, ticks, latest: run && status ? { run, status } : undefined };
}
