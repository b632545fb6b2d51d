import type { Problem } from "../spec/check/problem.js";

/** Writes out which tools each agent of a spec has, and finds those that are not there. */

import { choices } from "../spec/errors.js";
import { allWork, offeredTools, type Path, toolsOf } from "../spec/parts.js";
import { isPattern, matchesToolPattern, type Permissions, permissionFor } from "../spec/permissions.js";
import type { Spec, Work } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";
import { parametersOf, type Tool } from "../spec/tool.js";
import { noSuchTool } from "../tools/unknown-tool.js";
import { forRun, type Tools } from "./toolbox.js";

/** The built-in agents name this, so that they use a vault where there is one. */
const ANY_VAULT_TOOL = "vault_*";

/** Replaces each pattern by the tools that it matches and no layer denies, and each workflow's name by a call. */
export function expandTools(
  work: Work,
  given: { tools: Tools; workflows: string[]; permissions: Permissions[] },
): void {
  const { tools, workflows, permissions } = given;
  const names = offeredTools(work).flatMap((name) => {
    const matching = isPattern(name)
      ? [...tools.values()].filter((tool) => matchesToolPattern(name, tool.name))
      : [];
    if (matching.length === 0) return name === ANY_VAULT_TOOL ? [] : [name];
    return matching.filter((tool) => permissionFor(tool, permissions) !== "deny").map((tool) => tool.name);
  });
  const isWorkflow = (name: string): boolean =>
    Object.hasOwn(work.workflows ?? {}, name) || (!tools.has(name) && workflows.includes(name));
  for (const name of names.filter(isWorkflow)) work.workflows = { [name]: { call: name }, ...work.workflows };
  const own = [...new Set(names.filter((name) => !isWorkflow(name)))];
  if (work.tools) work.tools = own;
  else if (work.agent?.tools) work.agent.tools = own;
}

/** `mayCome` says of a name that it can only be checked later. */
export function checkTools(
  spec: Spec,
  tools: Tools,
  own: readonly AnyTool[],
  mayCome = (_name: string): boolean => false,
): Problem[] {
  const known = forRun(tools, own);
  const offered = [...tools.keys(), ...own.map(({ name }) => name)];
  return allWork(spec).flatMap(({ work, at }) => {
    const path = [...at, work.tool === undefined ? (work.tools ? "tools" : "agent") : "tool"];
    // A function in a module that was refused is still its own tool.
    const unknown = toolsOf(work).filter(
      (name) => !known.has(name) && !name.startsWith(`${spec.name}.`) && !mayCome(name),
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
  const strays =
    additionalProperties === false ? Object.keys(args).filter((key) => !names.includes(key)) : [];
  const messages =
    strays.length > 0
      ? strays.map((key) => `The tool ${tool.name} has no argument "${key}". ${choices(names, key)}`)
      : required
          .filter((key) => !(key in args))
          .map((key) => `The tool ${tool.name} needs "${key}". Add it to args.`);
  return messages.map((message) => ({ code: "bad_node", path: [...at, "args"], message }));
}
