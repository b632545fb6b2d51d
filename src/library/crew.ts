import type { z } from "zod";
import { type CrewInput, type crewOptions, crewWorkflow } from "../graphs/crew.js";
import type { Named } from "../graphs/goal.js";
import type { RunContext } from "../settings/run-context.js";
import type { Workflow } from "../spec/definition.js";
import type { Result } from "../spec/run/result.js";
import { createRuntime, type Runtime } from "./runtime.js";

export interface Crew extends Workflow<CrewInput, string> {
  /** Runs the crew with values for each `{name}`. Without a runtime, it opens and closes one of its own. */
  kickoff(
    inputs?: CrewInput["inputs"],
    options?: RunContext & { runtime?: Runtime; thread?: string },
  ): Promise<Result<string>>;
}

/** Agents with roles do a list of tasks in order. Each task sees the results of those before it. */
export function crew(options: Named<z.input<typeof crewOptions>> = {}): Crew {
  const workflow = crewWorkflow(options);
  return {
    ...workflow,
    async kickoff({ goal, ...inputs } = {}, { runtime, ...context } = {}) {
      const awf = runtime ?? createRuntime();
      try {
        return await awf.run(workflow, { goal: goal as string | undefined, inputs }, context);
      } finally {
        if (!runtime) await awf.close();
      }
    },
  };
}
