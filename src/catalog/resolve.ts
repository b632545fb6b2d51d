/** Makes the spec that a run stores: every name in it is written out, so that no later edit changes the run. */

import type { Engine } from "../api/open.js";
import { isCode, placed } from "../files/workflow-file.js";
import { BUILT_IN } from "../graphs/catalog.js";
import { toolReach } from "../runs/setup/options.js";
import type { Context } from "../settings/run-context.js";
import { accepted, describeProblem, type Examined, examine, type Problem } from "../spec/check/check.js";
import { inputsOf } from "../spec/data/input.js";
import { literal } from "../spec/data/template.js";
import { withVars } from "../spec/data/vars.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { allWork, type Path, type Placed, toolNames } from "../spec/parts.js";
import { isPattern, layered } from "../spec/permissions.js";
import type { Agent, Spec } from "../spec/schema.js";
import { isWorkflow, type Workflow } from "../spec/workflow.js";
import { toTool } from "../tools/langchain.js";
import { checkTools, expandTools } from "./resolve-tools.js";

/** Calls can multiply: ten workflows that each call the next twice are a thousand. */
const MAX_CALLED = 500;

export interface Resolved extends Workflow {
  /** The files whose code holds its tools. */
  modules: string[];
}

export async function resolve(engine: Engine, workflow: Workflow, context: Context): Promise<Resolved> {
  const { tools, modules, ...examined } = await examineNames(
    engine,
    { ...workflow, ...examineSpec(workflow) },
    context,
  );
  const spec = accepted(examined);
  const { model, effort } = context;
  // A profile says where its model is, in place of an agent's own endpoint.
  const isProfile =
    model !== undefined && (model === "offline" || Object.hasOwn(engine.settings.models.profiles, model));
  const chosen = {
    ...(model && { model }),
    ...(effort && { effort }),
    ...(isProfile && { endpoint: undefined }),
  };
  for (const { work } of allWork(spec)) Object.assign(work.agent ?? {}, chosen);
  return { spec: { ...spec, input: inputsOf(spec) }, tools, modules };
}

/** As much as can be checked without loading a file's code, for `compile`. */
export function resolveAtHand(engine: Engine, workflow: Workflow): Spec {
  const spec = accepted(examineSpec(workflow));
  const { toolbox, settings } = engine;
  const mayCome = (name: string): boolean =>
    isPattern(name) ||
    name.startsWith("vault_") ||
    toolbox.mayLoad(name) ||
    workflowNames(engine).includes(name);
  const problems = [
    ...resolveAgents(engine, spec, []),
    ...checkTools(spec, toolbox.atHand(settings), workflow.tools, mayCome),
  ];
  return { ...accepted({ spec, problems }), input: inputsOf(spec) };
}

export function workflowNames({ catalog }: Engine): string[] {
  return [...Object.keys(BUILT_IN), ...catalog.files().map(({ name }) => name)];
}

function examineSpec(workflow: Workflow): Examined {
  if (isWorkflow(workflow)) return examine(workflow.spec);
  throw new AwfError(
    "bad_workflow",
    "Expected a workflow, such as supervisor() or the result of defineWorkflow.",
  );
}

type Subject = Examined & Pick<Workflow, "tools" | "file">;

/** Adds the problems that only a runtime can find: workflows, agents and tools that it does not have. */
export async function examineNames(
  engine: Engine,
  subject: Subject,
  context: Context = {},
): Promise<Examined & Omit<Resolved, "spec">> {
  const { spec, file } = subject;
  const code = { tools: [...subject.tools], modules: file && isCode(file) ? [file] : [] };
  if (!spec) return { ...code, problems: placed(subject.problems, file) };

  const problems = [...subject.problems];
  const { toolbox, settings } = engine;
  const reach = toolReach(context, engine);
  const given = {
    workflows: workflowNames(engine),
    permissions: layered(...settings.permissions, context.permissions, spec.permissions),
  };
  let called = 0;
  const inline = async (
    caller: Spec,
    root: Path,
    trail: { name: string; file?: string }[],
  ): Promise<void> => {
    problems.push(...resolveAgents(engine, caller, root));
    const tools = new Map(await toolbox.load(reach, toolNames(caller)));
    for (const tool of code.tools) tools.set(tool.name, toTool(tool));
    for (const { work } of allWork(caller)) expandTools(work, { ...given, tools });
    for (const { work, at } of allWork(caller, root)) {
      const name = work.call;
      if (typeof name !== "string" || name === "" || called > MAX_CALLED) continue;
      const path = [...at, "call"];
      try {
        if (++called > MAX_CALLED) throw new Error(`It calls more than ${MAX_CALLED} workflows in all.`);
        const child = (await engine.catalog.callee(name, trail.at(-1)?.file)).build(work.options ?? {});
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
        if (child.file && isCode(child.file)) code.modules.unshift(child.file);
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
  const late = examine(spec).problems.filter(
    (problem) =>
      known.size === 0 ||
      (/\.(args|requires)\b/.test(problem.path.join(".")) && !known.has(describeProblem(problem))),
  );
  return {
    spec,
    tools: code.tools,
    modules: [...new Set(code.modules)],
    problems: placed([...problems, ...late], file),
  };
}

function resolveAgents(engine: Engine, spec: Spec, root: Path): Problem[] {
  const agents = allWork(spec, root).filter(({ work }) => work.agent);
  const problems = agents.flatMap((placed): Problem[] => {
    try {
      placed.work.agent = resolveAgent(engine, placed);
      return [];
    } catch (error) {
      const code = error instanceof AwfError && error.code === "not_found" ? "unknown_agent" : "bad_agent";
      return [{ code, path: [...placed.at, "agent"], message: messageOf(error) }];
    }
  });
  for (const { work, spec: own } of agents) {
    if (work.agent?.system === undefined || !work.peers?.length) continue;
    const lines = work.peers.map((node) => {
      const { name = node, description } = own.nodes[node]?.agent ?? {};
      return `- ${name}${description ? `: ${description}` : ""}`;
    });
    work.agent.system += literal(`\n\nThe other agents:\n${lines.join("\n")}`);
  }
  return problems;
}

/** What the workflow says of an agent beats what its file says. */
function resolveAgent({ agents }: Engine, { work, spec, at }: Placed): Agent {
  const { vars = {}, ...given } = work.agent ?? {};
  if (given.endpoint)
    throw new Error("A workflow cannot choose an endpoint. Set api_base in the agent's file.");
  if (given.system !== undefined || given.name === undefined) return work.agent ?? {};

  const { required = [], optional = [], system, ...agent } = agents.get(given.name).agent;
  // Not the state, which a model may have written, and whose names an agent's file cannot know.
  const fields = { ...spec.input, ...(at.at(-1) === "each" && { item: {} }) };
  const missing = required.filter((name) => !Object.hasOwn(vars, name) && !Object.hasOwn(fields, name));
  if (missing.length > 0) {
    const example = JSON.stringify(Object.fromEntries(missing.map((name) => [name, "…"])));
    throw new Error(`The agent ${given.name} needs ${missing.join(" and ")}. Give it vars: ${example}.`);
  }
  const unset = optional.filter((name) => !Object.hasOwn(fields, name)).map((name) => [name, ""]);
  return { ...agent, ...given, system: withVars(system, { ...Object.fromEntries(unset), ...vars }, fields) };
}
