import { typeOfResult } from "../spec/data/fields.js";
import { resultRefiner } from "../spec/data/refinements.js";
import { render } from "../spec/data/template.js";
import type { Executor, ExecutorDeps } from "./step.js";

/** Asks a person a question. The run waits until it has an answer, and asks again if a refinement refuses that. */
export function askExecutor({ work, fields, services }: ExecutorDeps<"ask">): Executor {
  const type = typeOfResult(fields) ?? {};
  const refine = resultRefiner(fields, (name) => services.gate.describe(name));
  return async ({ scope, path }) => {
    const first = render(work.ask, scope);
    for (let round = 0, question = first; ; round++) {
      const answer = refine(await services.askPerson(path, { kind: "question", question, type }, { round }));
      if ("value" in answer) return answer.value;
      question = `${first}\n\nThe last answer cannot be used: ${answer.problem}`;
    }
  };
}
