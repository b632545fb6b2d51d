/** Finds the unfinished runs that this process could not resume, so that a deploy can be stopped in time. */

import type { Workflow } from "../spec/definition.js";
import { AwfError } from "../spec/errors.js";
import type { Status } from "../spec/run/result.js";
import type { Run } from "../store/runs/run.js";
import type { RunDeps } from "./dependencies.js";
import { checkResume } from "./resume.js";
import { InlineTools } from "./setup/inline-tools.js";

export interface BlockedRun {
  run: string;
  thread: string;
  workflow: string;
  status: Status;
  /** The code and the reason that a resume would give. */
  code: AwfError["code"];
  reason: string;
}

export interface RunsReport {
  /** How many unfinished runs were checked. */
  total: number;
  /** Those that could not be resumed, newest first. */
  blocked: BlockedRun[];
}

/** Given a workflow, checks only the runs with its name, as a new process that has compiled it would resume them. */
export async function checkUnfinishedRuns(given: RunDeps, workflow?: Workflow): Promise<RunsReport> {
  const { runs } = given.store;
  const deps = workflow ? { ...given, inlineTools: new InlineTools(runs) } : given;
  if (workflow) deps.inlineTools.register(workflow);
  const unfinished = (await runs.unfinished()).filter(
    (run) => !workflow || run.workflow === workflow.spec.name,
  );
  const blocked: BlockedRun[] = [];
  for (const run of unfinished) {
    const error = await obstacleTo(deps, run);
    const { id, thread, status } = run;
    if (error)
      blocked.push({
        run: id,
        thread,
        workflow: run.workflow,
        status,
        code: error.code,
        reason: error.message,
      });
  }
  return { total: unfinished.length, blocked };
}

async function obstacleTo(deps: RunDeps, run: Run): Promise<AwfError | undefined> {
  try {
    await checkResume(deps, run);
    return undefined;
  } catch (error) {
    // A store that cannot be read says nothing about the run.
    if (!(error instanceof AwfError) || error.code === "store") throw error;
    return (await deps.store.runs.find(run.id)) && error;
  }
}
