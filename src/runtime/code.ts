import type { Tool } from "../spec/tool.js";
import type { Workflow } from "../spec/workflow.js";
import type { Run } from "../store/runs.js";

/** The tools that workflows hold as code. No store can keep them, so a resume by id looks here. */
export class Code {
  readonly #byRun = new Map<string, readonly Tool[]>();
  readonly #byWorkflow = new Map<string, readonly Tool[]>();

  /** Keeps a workflow's tools for runs of its name, and for this run above all. */
  keep({ spec, tools }: Workflow, run?: string): void {
    this.#byWorkflow.set(spec.name, tools);
    if (run !== undefined && tools.length > 0) this.#byRun.set(run, tools);
  }

  of({ id, workflow }: Run): readonly Tool[] {
    return this.#byRun.get(id) ?? this.#byWorkflow.get(workflow) ?? [];
  }

  release(run: string): void {
    this.#byRun.delete(run);
  }
}
