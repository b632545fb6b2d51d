import { renderJson } from "../spec/data/template.js";
import type { Executor, ExecutorDeps } from "./step.js";

/** Calls one tool through the gate, with no model. */
export function toolExecutor({ work: { tool, args }, services }: ExecutorDeps<"tool">): Executor {
  return ({ scope, path, within, isItem }) =>
    services.gate.call({
      name: tool,
      args: args ? renderJson(args, scope) : scope,
      path: `${path}/1`,
      permissions: services.permissions,
      endsStep: !isItem && within.length === 0,
    });
}
