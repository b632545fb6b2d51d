import type { Problem } from "../spec/check/problem.js";
import { isOwnCode } from "../spec/own-code.js";
import type { Spec } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";
import { codeUses, type Path } from "../spec/traverse.js";

/**
 * Reports the code that a spec names and its own definition did not bring. This keeps a data file or a guest from
 * running the code of a workflow that it calls, with limits and tools of its own choice.
 */
export function checkOwnCode(spec: Spec, own: readonly AnyTool[], root: Path = []): Problem[] {
  const names = new Set(own.filter(isOwnCode).map(({ name }) => name));
  const message = "This must be code, so only defineWorkflow in TypeScript or JavaScript can give it.";
  return codeUses(spec, root).flatMap(({ name, at }) =>
    names.has(name) ? [] : [{ code: "unknown_code", path: at, message }],
  );
}
