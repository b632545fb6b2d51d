import { isCommand } from "@langchain/langgraph";
import { compile } from "../../compiler/state-graph.js";
import type { GraphRunner } from "../../compiler/workflow-graph.js";
import type { Workflow } from "../../spec/definition.js";
import { AwfError } from "../../spec/errors.js";
import type { Result } from "../../spec/run/result.js";
import { Checkpointer } from "../../store/runs/checkpointer.js";
import type { Store } from "../../store/store.js";
import type { Answer } from "../observer.js";
import type { RunService } from "../service.js";
import { withTextMessages } from "../text-messages.js";
import { startRequestOf, tracingConfig } from "./call-config.js";
import { answersInCommand, askThroughParent } from "./resume-command.js";

/** Turns the calls of a compiled workflow's graph into calls of the run service. */
export function graphRunner(
  service: RunService,
  { runs, db, accounts }: Store,
  workflow: Workflow,
): GraphRunner {
  return {
    async run(input, config, watcher) {
      const { signal } = config;
      const observer = withTextMessages({ ...watcher, signal, config: tracingConfig(config) }, config);
      const request = await startRequestOf(workflow, input, config, accounts);
      const answer = (answers: Answer[]): Promise<Result> =>
        service.answer(answers, { workflow }, observer).result;
      let result = await (isCommand(input)
        ? answer(await answersInCommand(service, input, request))
        : service.start(request, observer).result);
      if (request.onExistingRun) result = await askThroughParent(result, config, answer);
      if (!signal?.aborted || !["cancelled", "running"].includes(result.status)) return result;

      const message = result.reason ?? "The wait was cancelled.";
      const error = new AwfError("cancelled", message, { cause: signal.reason });
      throw Object.assign(error, { name: "AbortError", result });
    },

    async latest(thread) {
      const [run] = await runs.list({ thread, workflow: workflow.spec.name, limit: 1 });
      if (!run) return undefined;
      const binding = { input: await runs.value(run.id, "input"), checkpointer: new Checkpointer(db) };
      return { run: run.id, graph: compile(await runs.value(run.id, "spec"), binding) };
    },
  };
}
