import { typeOfResult } from "../spec/data/fields.js";
import { render } from "../spec/data/template.js";
import type { Executor, ExecutorDeps } from "./step.js";

/** Asks a person a question. The run waits until it has the answer. */
export function askExecutor({ work, fields, services }: ExecutorDeps<"ask">): Executor {
  const type = typeOfResult(fields) ?? {};
  return ({ scope, path }) =>
    services.askPerson(path, { kind: "question", question: render(work.ask, scope), type });
}
