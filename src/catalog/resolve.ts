import { describeProblem } from "../spec/check/problem.js";
import type { Workflow } from "../spec/definition.js";
import type { Catalog } from "./catalog.js";
import { toolReach } from "./catalog.js";
import { resolveAgents } from "./resolve-agents.js";

/** Makes the spec that a run stores: every name in it is written out, so that no later edit changes the run. */

import { isCodeFile, withLineNumbers } from "../files/workflow-file.js";
import type { Context } from "../settings/run-context.js";
import { analyzeSpec, type SpecAnalysis, validSpecOrThrow } from "../spec/check/check.js";
import { inputsOf } from "../spec/data/input.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { allWork, type Path, toolNames } from "../spec/parts.js";
import { isPattern, uniqueLayers } from "../spec/permissions.js";
import type { Spec } from "../spec/schema.js";
import { isWorkflow } from "../spec/workflow.js";
import { toTool } from "../tools/langchain.js";
import { checkTools, expandTools } from "./resolve-tools.js";

/** Calls can multiply: ten workflows that each call the next twice are a thousand. */
const MAX_CALLED = 500;

export interface Resolved extends Workflow {
  /** The files whose code holds its tools. */
  modules: string[];
}

export async function resolveWorkflow(
  catalog: Catalog,
  workflow: Workflow,
  context: Context,
): Promise<Resolved> {
  const { tools, modules, ...examined } = await examineNames(
    catalog,
    { ...workflow, ...examineSpec(workflow) },
    context,
  );
  const spec = validSpecOrThrow(examined);
  const { model, effort } = context;
  // A profile says where its model is, in place of an agent's own endpoint.
  const isProfile =
    model !== undefined && (model === "offline" || Object.hasOwn(catalog.settings.models.profiles, model));
  const chosen = {
    ...(model && { model }),
    ...(effort && { effort }),
    ...(isProfile && { endpoint: undefined }),
  };
  for (const { work } of allWork(spec)) Object.assign(work.agent ?? {}, chosen);
  return { spec: { ...spec, input: inputsOf(spec) }, tools, modules };
}

/** As much as can be checked without loading a file's code, for `compile`. */
export function resolveAtHand(catalog: Catalog, workflow: Workflow): Spec {
  const spec = validSpecOrThrow(examineSpec(workflow));
  const { toolbox, settings } = catalog;
  const mayCome = (name: string): boolean =>
    isPattern(name) ||
    name.startsWith("vault_") ||
    toolbox.mayLoad(name) ||
    catalog.workflows.names().includes(name);
  const problems = [
    ...resolveAgents(catalog.agents, spec, []),
    ...checkTools(spec, toolbox.atHand(settings), workflow.tools, mayCome),
  ];
  return { ...validSpecOrThrow({ spec, problems }), input: inputsOf(spec) };
}

function examineSpec(workflow: Workflow): SpecAnalysis {
  if (isWorkflow(workflow)) return analyzeSpec(workflow.spec);
  throw new AwfError(
    "bad_workflow",
    "Expected a workflow, such as supervisor() or the result of defineWorkflow.",
  );
}

type Subject = SpecAnalysis & Pick<Workflow, "tools" | "file">;

/** Adds the problems that only a runtime can find: workflows, agents and tools that it does not have. */
export async function examineNames(
  catalog: Catalog,
  subject: Subject,
  context: Context = {},
): Promise<SpecAnalysis & Omit<Resolved, "spec">> {
  const { spec, file } = subject;
  const code = { tools: [...subject.tools], modules: file && isCodeFile(file) ? [file] : [] };
  if (!spec) return { ...code, problems: withLineNumbers(subject.problems, file) };

  const problems = [...subject.problems];
  const { toolbox, settings } = catalog;
  const reach = toolReach(catalog, context);
  const given = {
    workflows: catalog.workflows.names(),
    permissions: uniqueLayers(...settings.permissions, context.permissions, spec.permissions),
  };
  let called = 0;
  const inline = async (
    caller: Spec,
    root: Path,
    trail: { name: string; file?: string }[],
  ): Promise<void> => {
    problems.push(...resolveAgents(catalog.agents, caller, root));
    const tools = new Map(await toolbox.load(reach, toolNames(caller)));
    for (const tool of code.tools) tools.set(tool.name, toTool(tool));
    for (const { work } of allWork(caller)) expandTools(work, { ...given, tools });
    for (const { work, at } of allWork(caller, root)) {
      const name = work.call;
      if (typeof name !== "string" || name === "" || called > MAX_CALLED) continue;
      const path = [...at, "call"];
      try {
        if (++called > MAX_CALLED) throw new Error(`It calls more than ${MAX_CALLED} workflows in all.`);
        const child = (await catalog.workflows.callee(name, trail.at(-1)?.file)).build(work.options ?? {});
        const loop = child.file ? trail.findIndex((outer) => outer.file === child.file) : -1;
        if (loop >= 0) {
          const names = [...trail.slice(loop).map((outer) => outer.name), name];
          throw new Error(
            `The calls ${names.join(" → ")} would never end. Write out the depth that you need.`,
          );
        }
        delete work.options;
        work.call = structuredClone(child.spec);
        code.tools.unshift(...child.tools);
        if (child.file && isCodeFile(child.file)) code.modules.unshift(child.file);
        await inline(work.call, path, [...trail, { name, file: child.file }]);
      } catch (error) {
        if (error instanceof AwfError && error.code === "missing") throw error;
        problems.push({ code: "bad_call", path, message: messageOf(error) });
      }
    }
  };
  await inline(spec, [], [{ name: spec.name, file }]);
  problems.push(...checkTools(spec, await toolbox.load(reach, toolNames(spec)), code.tools));

  // What rests on the names can be checked only now. On a spec with other faults, the rest would be found twice.
  const known = new Set(problems.map(describeProblem));
  const late = analyzeSpec(spec).problems.filter(
    (problem) =>
      known.size === 0 ||
      (/\.(args|requires)\b/.test(problem.path.join(".")) && !known.has(describeProblem(problem))),
  );
  return {
    spec,
    tools: code.tools,
    modules: [...new Set(code.modules)],
    problems: withLineNumbers([...problems, ...late], file),
  };
}
