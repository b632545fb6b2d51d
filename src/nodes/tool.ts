import { renderJson } from "../spec/data/template.js";
import { passagesInResult } from "./citations/passages.js";
import type { Executor, ExecutorDeps } from "./step.js";

/** Calls one tool through the gate, with no model. */
export function toolExecutor({ work: { tool, args }, services }: ExecutorDeps<"tool">): Executor {
  return async ({ scope, path, within, isItem, passages, progress }) => {
    const result = await services.gate.call({
      name: tool,
      args: args ? renderJson(args, scope) : scope,
      path: `${path}/1`,
      permissions: services.permissions,
      endsStep: !isItem && within.length === 0,
    });
    if (passages) progress.passages = passagesInResult(tool, result);
    return result;
  };
}
