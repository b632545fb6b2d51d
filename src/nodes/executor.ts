import { typeOfResult, validatorOf } from "../spec/data/fields.js";
import { type TypedWork, type WorkByKind, withKind } from "../spec/kinds.js";
import { uniqueLayers } from "../spec/permissions.js";
import type { Spec, Work, WorkKind } from "../spec/schema.js";
import { resultFields } from "../spec/traverse.js";
import { agentExecutor } from "./agent/agent.js";
import { askExecutor } from "./ask.js";
import { callExecutor } from "./call.js";
import { codeExecutor } from "./code/code.js";
import { mapExecutor } from "./map.js";
import { parallelExecutor } from "./parallel.js";
import { resultParser } from "./result.js";
import type { Executor, ExecutorDeps } from "./step.js";
import { toolExecutor } from "./tool.js";

const EXECUTORS: { [K in keyof WorkByKind]: (deps: ExecutorDeps<K>) => Executor } = {
  junction: () => async () => undefined,
  agent: agentExecutor,
  code: codeExecutor,
  call: callExecutor,
  map: mapExecutor,
  parallel: parallelExecutor,
  tool: toolExecutor,
  ask: askExecutor,
};

type SharedDeps = Pick<ExecutorDeps<WorkKind>, "services" | "visitorFor">;

/** The executor's result is the value of the work's only field, or an object with all of its fields. */
export function executorFor(work: Work, spec: Spec, given: SharedDeps): Executor {
  const permissions = uniqueLayers(...given.services.permissions, spec.permissions, work.permissions);
  const shared = { ...given, services: { ...given.services, permissions } };
  const fields = resultFields(work, spec);
  const build = <K extends keyof WorkByKind>({ kind, work }: TypedWork<K>): Executor =>
    EXECUTORS[kind]({
      ...shared,
      work,
      fields,
      inputs: Object.keys(spec.input),
      inner: (part) => executorFor(part, spec, shared),
    });
  const execute = build(withKind(work));
  const type = typeOfResult(fields);
  // A code node checks its result itself, before that is journaled.
  if (!type || work.code !== undefined) return execute;

  const validator = validatorOf(type);
  const parseResult = resultParser(work, { ...shared, fields });
  return async (step) => {
    try {
      return parseResult(await execute(step), step);
    } catch (error) {
      const { progress } = step;
      if (work.call && !validator.safeParse(progress.partial).success) progress.partial = undefined;
      throw error;
    }
  };
}
