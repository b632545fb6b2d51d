/** Builds the spec that a run stores. Every name is replaced by its definition, so that no later edit changes the run. */

import { isClaudeList } from "../files/claude-agent.js";
import { isCodeFile, withLineNumbers } from "../files/workflow-file.js";
import type { Context } from "../settings/run-context.js";
import { createYielder } from "../spec/async.js";
import { analyzeSpec, type SpecAnalysis, validSpecOrThrow } from "../spec/check/check.js";
import { describeProblem, type Problem } from "../spec/check/problem.js";
import { inputsOf } from "../spec/data/input.js";
import type { Workflow } from "../spec/definition.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { isOwnCode } from "../spec/own-code.js";
import { isPattern, uniqueLayers } from "../spec/permissions.js";
import type { Spec } from "../spec/schema.js";
import { refuseIfSlow } from "../spec/time-limit.js";
import { codeOf } from "../spec/tool.js";
import { allWork, modelChooserOf, type Path, toolNames } from "../spec/traverse.js";
import { plural } from "../spec/values.js";
import { isWorkflow } from "../spec/workflow.js";
import { toTool } from "../tools/langchain.js";
import { type Catalog, toolScopeFor } from "./catalog.js";
import { translateTools } from "./claude-names.js";
import { resolveAgents } from "./resolve-agents.js";
import { checkOwnCode } from "./resolve-code.js";
import { checkTools, expandTools } from "./resolve-tools.js";

/** Calls can multiply: ten workflows that each call the next twice expand to a thousand. */
const MAX_CALLED = 500;
/** The most JSON that the workflows which a guest's spec calls may have together. */
const MAX_GUEST_CALLED_LENGTH = 5_000_000;

export interface ResolvedWorkflow extends Workflow {
  /** The modules that define the workflow's own tools. */
  modules: string[];
  /** Names the tools that its agents go without. */
  warnings: string[];
}

export async function resolveWorkflow(
  catalog: Catalog,
  workflow: Workflow,
  context: Context,
): Promise<ResolvedWorkflow> {
  const analyzed = { ...workflow, ...analyzeWorkflow(workflow) };
  const { tools, modules, warnings, ...resolved } = await resolveNames(catalog, analyzed, context);
  const spec = validSpecOrThrow(resolved);
  const { model, effort } = context;
  // A profile includes its endpoint, which overrides an agent's own.
  const isProfile =
    model !== undefined && (model === "offline" || Object.hasOwn(catalog.settings.models.profiles, model));
  for (const { work } of allWork(spec)) {
    Object.assign(modelChooserOf(work) ?? {}, model && { model }, effort && { effort });
    if (isProfile && work.agent) work.agent.endpoint = undefined;
  }
  return { spec: { ...spec, input: inputsOf(spec) }, tools, modules, warnings };
}

/** Resolves and checks as much as is possible without loading a module or a server, for `compile`. */
export function resolveWithoutLoading(catalog: Catalog, workflow: Workflow): Spec {
  const spec = validSpecOrThrow(analyzeWorkflow(workflow));
  const { toolbox, settings } = catalog;
  const agentProblems = resolveAgents(catalog, spec, []);
  const forClaude = new Set(
    allWork(spec).flatMap(({ work }) => (isClaudeList(work.agent?.tools) ? work.agent?.tools : [])),
  );
  const mayLoadLater = (name: string): boolean =>
    isPattern(name) ||
    forClaude.has(name) ||
    name.startsWith("vault_") ||
    toolbox.mayLoad(name) ||
    catalog.workflows.names().includes(name);
  const problems = [
    ...agentProblems,
    ...checkOwnCode(spec, workflow.tools),
    ...checkTools(spec, toolbox.withoutLoading(settings), workflow.tools, mayLoadLater),
  ];
  return { ...validSpecOrThrow({ spec, problems }), input: inputsOf(spec) };
}

function analyzeWorkflow(workflow: Workflow): SpecAnalysis {
  if (isWorkflow(workflow)) return analyzeSpec(workflow.spec);
  throw new AwfError(
    "bad_workflow",
    "Expected a workflow, such as supervisor() or the result of defineWorkflow.",
  );
}

/** The workflows on the way from the top-level one to a call, outermost first. */
type CallStack = { name: string; file?: string }[];

/** Resolves a spec's names in place, and adds a problem for each workflow, agent or tool that the catalog lacks. */
export async function resolveNames(
  catalog: Catalog,
  subject: SpecAnalysis & Pick<Workflow, "tools" | "file">,
  context: Context = {},
): Promise<SpecAnalysis & Omit<ResolvedWorkflow, "spec">> {
  const { spec, file } = subject;
  const code = { tools: [...subject.tools], modules: file && isCodeFile(file) ? [file] : [] };
  if (!spec) return { ...code, warnings: [], problems: withLineNumbers(subject.problems, file) };

  const [problems, warnings] = [[...subject.problems], [] as string[]];
  // A module that was rejected has given no code, which is not a problem of its own.
  if (problems.length === 0 || code.modules.length === 0) problems.push(...checkOwnCode(spec, subject.tools));
  const { toolbox, settings } = catalog;
  const scope = toolScopeFor(catalog, context);
  const given = {
    workflows: catalog.workflows.names(),
    permissions: uniqueLayers(...settings.permissions, context.permissions, spec.permissions),
  };
  // A guest's workflow that has no file was shaped by the guest, through its spec or its options.
  const isGuests = catalog.caller.kind === "guest" && !file;
  const breathe = createYielder();
  const limited = async <T>(work: () => T): Promise<T> => {
    await breathe();
    return isGuests ? refuseIfSlow("Checking the workflow", work) : work();
  };
  /** Where each piece of own code came from. A file that is loaded twice with the same options has the same code. */
  const sources = new Map<string, string>();
  let [called, calledLength] = [0, 0];
  const inline = async (caller: Spec, root: Path, stack: CallStack): Promise<void> => {
    problems.push(...resolveAgents(catalog, caller, root));
    for (const { agent } of allWork(caller).map(({ work }) => work))
      if (agent)
        warnings.push(
          ...(await translateTools(
            catalog,
            scope,
            agent,
            code.tools.map(({ name }) => name),
          )),
        );
    const tools = new Map(await toolbox.load(scope, toolNames(caller)));
    // A pattern would pass over a tool that cannot be used, where a tool's own name is an error.
    for (const group of await toolbox.groups(scope, toolNames(caller).filter(isPattern)))
      warnings.push(...(group.warnings ?? []));
    for (const tool of code.tools) if (!isOwnCode(tool)) tools.set(tool.name, toTool(tool));
    await limited(() => {
      for (const { work } of allWork(caller)) expandTools(work, { ...given, tools });
    });
    for (const { work, at } of allWork(caller, root)) {
      const name = work.call;
      if (called > MAX_CALLED || calledLength > MAX_GUEST_CALLED_LENGTH) break;
      if (typeof name !== "string" || name === "") continue;
      const path = [...at, "call"];
      try {
        if (++called > MAX_CALLED) throw new Error(`It calls more than ${MAX_CALLED} workflows in all.`);
        const entry = await catalog.workflows.callee(name, stack.at(-1)?.file);
        const child = await limited(() => entry.build(work.options ?? {}));
        if (isGuests && (calledLength += JSON.stringify(child.spec).length) > MAX_GUEST_CALLED_LENGTH) {
          const limit = plural(MAX_GUEST_CALLED_LENGTH, "character");
          throw new Error(`The workflows that it calls pass this server's limit of ${limit}.`);
        }
        const loop = child.file ? stack.findIndex((outer) => outer.file === child.file) : -1;
        if (loop >= 0) {
          const cycle = [...stack.slice(loop).map((outer) => outer.name), name].join(" → ");
          throw new Error(
            `The calls ${cycle} would never end, because a workflow cannot call itself. Write each level as its own workflow.`,
          );
        }
        problems.push(...checkOwnCode(child.spec, child.tools, path));
        const source = JSON.stringify([child.file, work.options]);
        for (const own of child.tools.filter(isOwnCode)) {
          const other = code.tools.find((tool) => tool.name === own.name);
          if (other && codeOf(other) !== codeOf(own) && sources.get(own.name) !== source)
            throw new Error(
              `Two different workflows here have the code ${own.name}. Give each its own name.`,
            );
          sources.set(own.name, source);
        }
        delete work.options;
        work.call = structuredClone(child.spec);
        code.tools.unshift(...child.tools);
        if (child.file && isCodeFile(child.file)) code.modules.unshift(child.file);
        await inline(work.call, path, [...stack, { name, file: child.file }]);
      } catch (error) {
        if (error instanceof AwfError && error.code === "missing") throw error;
        problems.push({ code: "bad_call", path, message: messageOf(error) });
      }
    }
  };
  await inline(spec, [], [{ name: spec.name, file }]);
  const tools = await toolbox.load(scope, toolNames(spec));
  problems.push(...(await limited(() => checkTools(spec, tools, code.tools))));

  // Some checks need the resolved names. If there are problems already, only those checks may add more, to avoid repeats.
  const known = new Set(problems.map(describeProblem));
  const isNew = (problem: Problem): boolean =>
    /\.(args|requires)\b/.test(problem.path.join(".")) && !known.has(describeProblem(problem));
  const resolved = await limited(() => analyzeSpec(spec));
  problems.push(...resolved.problems.filter((problem) => known.size === 0 || isNew(problem)));
  const modules = [...new Set(code.modules)];
  return {
    spec,
    tools: code.tools,
    modules,
    warnings: [...new Set(warnings)],
    problems: withLineNumbers(problems, file),
  };
}
