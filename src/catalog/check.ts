import { basename } from "node:path";
import { absolutePath } from "../files/text.js";
import { withLineNumbers } from "../files/workflow-file.js";
import { analyzeSpec } from "../spec/check/check.js";
import type { Problem } from "../spec/check/problem.js";
import { patternWarnings, specWarnings } from "../spec/check/warnings.js";
import type { Workflow } from "../spec/definition.js";
import { messageOf } from "../spec/errors.js";
import { noSuchTool } from "../tools/unknown-tool.js";
import type { AgentEntry } from "./agents.js";
import type { Catalog } from "./catalog.js";
import { translateTools } from "./claude-names.js";
import { resolveNames } from "./resolve.js";
import { expandTools } from "./resolve-tools.js";
import { analyzeFile } from "./workflows.js";

export interface CheckReport {
  /** The files or workflows that were checked. */
  checked: string[];
  problems: Problem[];
  /** What does not keep a workflow from running, but may make it slow. Unset if there is nothing. */
  warnings?: Problem[];
}

/** Lists every problem of a workflow or an agent's file. Given neither, it checks all the user's workflows and agents. */
export async function checkAll(catalog: Catalog, given?: string | Workflow): Promise<CheckReport> {
  const { workflows, agents, settings } = catalog;
  if (typeof given === "string" && isAgentFile(given)) {
    const file = absolutePath(given, settings.cwd);
    return checkAgent(catalog, agents.read({ name: basename(file), file, source: "home" }));
  }
  if (given !== undefined) return checkWorkflow(catalog, given);

  const own = agents.all().filter(({ source }) => source === "project" || source === "home");
  const all = await Promise.all(own.map((found) => checkAgent(catalog, found)));
  for (const { name, file } of workflows.files()) {
    const refused = (error: unknown): CheckReport => ({
      checked: [file],
      problems: [{ code: "unreadable", path: [], message: messageOf(error), file, line: 1 }],
    });
    all.push(await checkWorkflow(catalog, name).catch(refused));
  }
  return reportOf(
    all.flatMap(({ checked }) => checked),
    all.flatMap(({ problems }) => problems),
    all.flatMap(({ warnings = [] }) => warnings),
  );
}

export function isAgentFile(given: string | Workflow): boolean {
  return typeof given === "string" && /\.md$/i.test(given);
}

function reportOf(checked: string[], problems: Problem[], warnings: Problem[]): CheckReport {
  return { checked, problems, ...(warnings.length > 0 && { warnings }) };
}

async function checkAgent(
  catalog: Catalog,
  { file = "", agent, problems }: AgentEntry,
): Promise<CheckReport> {
  const work = { name: agent?.name, tools: agent?.tools ?? [] };
  const leftOut = await translateTools(catalog, catalog.settings, work);
  const tools = await catalog.toolbox.load(catalog.settings, work.tools);
  expandTools(work, { tools, workflows: catalog.workflows.names(), permissions: [] });
  const more = work.tools
    .filter((name) => !tools.has(name))
    .map((name) => ({ code: "unknown_tool", path: ["tools"], message: noSuchTool(name, [...tools.keys()]) }));
  const warnings = patternWarnings(agent?.format, []).map((warning) => ({ ...warning, file }));
  const toolWarnings = leftOut.map((message) => ({ code: "unknown_tool", path: ["tools"], message, file }));
  return reportOf([file], [...problems, ...withLineNumbers(more, file)], [...warnings, ...toolWarnings]);
}

async function checkWorkflow(catalog: Catalog, given: string | Workflow): Promise<CheckReport> {
  const file = typeof given === "string" ? catalog.workflows.fileOf(given) : undefined;
  if (file) {
    const { spec, problems } = await resolveNames(catalog, { ...(await analyzeFile(file)), file });
    return reportOf([file], problems, withLineNumbers(specWarnings(spec), file));
  }
  const workflow = await catalog.workflows.build(given);
  const { spec, problems } = await resolveNames(catalog, { ...workflow, ...analyzeSpec(workflow.spec) });
  return reportOf([workflow.spec.name], problems, specWarnings(spec));
}
