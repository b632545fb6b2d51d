/** Expands each agent's list of tools in a spec, and reports the tools that do not exist. */

import type { Problem } from "../spec/check/problem.js";
import { choices } from "../spec/errors.js";
import { isOwnCode } from "../spec/own-code.js";
import { isPattern, matchesToolPattern, type Permissions, permissionFor } from "../spec/permissions.js";
import type { Spec, Work } from "../spec/schema.js";
import { type AnyTool, parametersOf, type Tool } from "../spec/tool.js";
import { allWork, offeredTools, type Path, toolsOf } from "../spec/traverse.js";
import { noSuchTool } from "../tools/unknown-tool.js";
import { type Tools, withRunTools } from "./toolbox.js";

/** The built-in agents list this pattern to use a vault if there is one, so it may match nothing. */
const ANY_VAULT_TOOL = "vault_*";

/** Replaces each pattern with the matching tools that are not denied, and each workflow's name with a call. */
export function expandTools(
  work: Work,
  { tools, workflows, permissions }: { tools: Tools; workflows: string[]; permissions: Permissions[] },
): void {
  const names = offeredTools(work).flatMap((name) => {
    const matching = isPattern(name)
      ? [...tools.values()].filter((tool) => matchesToolPattern(name, tool.name))
      : [];
    if (matching.length === 0) return name === ANY_VAULT_TOOL ? [] : [name];
    return matching.filter((tool) => permissionFor(tool, permissions) !== "deny").map((tool) => tool.name);
  });
  const isWorkflow = (name: string): boolean =>
    Object.hasOwn(work.workflows ?? {}, name) ||
    (work.code === undefined && !tools.has(name) && workflows.includes(name));
  for (const name of names.filter(isWorkflow)) work.workflows = { [name]: { call: name }, ...work.workflows };
  const own = [...new Set(names.filter((name) => !isWorkflow(name)))];
  if (work.tools) work.tools = own;
  else if (work.agent?.tools) work.agent.tools = own;
}

/** Reports unknown tools and wrong arguments. Names for which `mayLoadLater` is true are not reported as unknown. */
export function checkTools(
  spec: Spec,
  tools: Tools,
  own: readonly AnyTool[],
  mayLoadLater = (_name: string): boolean => false,
): Problem[] {
  const inline = own.filter((tool) => !isOwnCode(tool));
  const known = withRunTools(tools, inline);
  const offered = [...tools.keys(), ...inline.map(({ name }) => name)];
  return allWork(spec).flatMap(({ work, at }) => {
    const path = [...at, work.tool === undefined ? (work.tools ? "tools" : "agent") : "tool"];
    // A module's inline functions still count as its tools, even if the module was rejected.
    const unknown = toolsOf(work).filter(
      (name) =>
        !known.has(name) &&
        (work.code !== undefined || !name.startsWith(`${spec.name}.`)) &&
        !mayLoadLater(name),
    );
    return [
      ...checkArguments(work, known.get(work.tool ?? ""), at),
      ...unknown.map((name) => ({ code: "unknown_tool", path, message: noSuchTool(name, offered) })),
    ];
  });
}

function checkArguments({ args }: Work, tool: Tool | undefined, at: Path): Problem[] {
  if (!tool || !args) return [];
  const { properties = {}, required = [], additionalProperties } = parametersOf(tool);
  const names = Object.keys(properties);
  const problem = (message: string): Problem => ({ code: "bad_node", path: [...at, "args"], message });
  const unknown = Object.keys(args).filter((key) => additionalProperties === false && !names.includes(key));
  if (unknown.length > 0)
    return unknown.map((key) =>
      problem(`The tool ${tool.name} has no argument "${key}". ${choices(names, key)}`),
    );
  const missing = required.filter((key) => !(key in args));
  return missing.map((key) => problem(`The tool ${tool.name} needs "${key}". Add it to args.`));
}
