import { evaluationStart } from "../runs/evaluation/build.js";
import { evaluationSchema } from "../runs/evaluation/request.js";
import { planRun } from "../runs/plan/plan.js";
import type { EvaluationReport } from "../spec/evaluation/report.js";
import type { Result } from "../spec/run/result.js";
import { detach, operation } from "./operation.js";

/** The result of an evaluation's run, with the keys of its report in place of `output`. */
export type Evaluation = Omit<Result, "output"> & EvaluationReport;

export const EVALUATION_OPERATIONS = {
  evaluate: operation({
    description: "Compare prompts, models or workflows on cases with known answers",
    input: evaluationSchema.extend({ detach }),
    args: ["cases"],
    async perform(deps, { detach, ...request }, observer): Promise<Evaluation> {
      const start = await evaluationStart(deps, request, observer.signal);
      const { output, ...result } = await deps.runs.start({ ...start, detach }, observer).result;
      return { ...result, ...(output as EvaluationReport) };
    },
  }),

  planEvaluation: operation({
    description: "Show the evaluation's worst-case cost, without calling a model",
    input: evaluationSchema,
    args: ["cases"],
    perform: async (deps, request) => planRun(deps, await evaluationStart(deps, request)),
  }),
};
