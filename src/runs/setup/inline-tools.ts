import { statOf } from "../../files/text.js";
import { readWorkflowFile } from "../../files/workflow-file.js";
import type { AnyTool } from "../../spec/tool.js";
import type { Workflow } from "../../spec/workflow.js";
import type { Run, RunOptions } from "../../store/runs/run.js";

/** The tools that workflows hold as code. No store can keep them, so a resume by id looks here. */
export class Code {
  readonly #byRun = new Map<string, readonly AnyTool[]>();
  readonly #byWorkflow = new Map<string, readonly AnyTool[]>();

  /** Keeps a workflow's tools for runs of its name, and for this run above all. */
  keep({ spec, tools }: Workflow, run?: string): void {
    if (tools.length === 0) return;
    this.#byWorkflow.set(spec.name, tools);
    if (run !== undefined) this.#byRun.set(run, tools);
  }

  async of({
    id,
    workflow,
    options,
  }: Pick<Run, "id" | "workflow"> & { options: Pick<RunOptions, "modules"> }): Promise<readonly AnyTool[]> {
    const own = this.#byRun.get(id);
    if (own) return own;
    // A file that is gone gives no tools, and the run then names those that it lacks.
    const files = await Promise.all((options.modules ?? []).filter(statOf).map(readWorkflowFile));
    return [...(this.#byWorkflow.get(workflow) ?? []), ...files.flatMap(({ tools }) => tools)];
  }

  release(run: string): void {
    this.#byRun.delete(run);
  }
}
