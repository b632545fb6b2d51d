import { basename } from "node:path";
import type { Engine } from "../api/open.js";
import { absolute } from "../files/text.js";
import { placed } from "../files/workflow-file.js";
import { examine, type Problem } from "../spec/check/check.js";
import { messageOf } from "../spec/errors.js";
import type { Workflow } from "../spec/workflow.js";
import { noSuchTool } from "../tools/unknown-tool.js";
import type { Found } from "./agents.js";
import { examineNames, workflowNames } from "./resolve.js";
import { expandTools } from "./resolve-tools.js";
import { examineFile } from "./workflows.js";

export interface Checked {
  /** The files or workflows that were looked at. */
  checked: string[];
  problems: Problem[];
}

/** Every problem of a workflow or an agent's file. With neither, those of all the user's workflows and agents. */
export async function checkAll(engine: Engine, given: string | Workflow | undefined): Promise<Checked> {
  const { catalog, agents, settings } = engine;
  if (typeof given === "string" && /\.md$/i.test(given)) {
    const file = absolute(given, settings.cwd);
    return checkAgent(engine, agents.read({ name: basename(file), file, source: "home" }));
  }
  if (given !== undefined) return checkWorkflow(engine, given);

  const own = agents.all().filter(({ source }) => source === "project" || source === "home");
  const all = await Promise.all(own.map((found) => checkAgent(engine, found)));
  for (const { name, file } of catalog.files()) {
    const refused = (error: unknown): Checked => ({
      checked: [file],
      problems: [{ code: "unreadable", path: [], message: messageOf(error), file, line: 1 }],
    });
    all.push(await checkWorkflow(engine, name).catch(refused));
  }
  return {
    checked: all.flatMap(({ checked }) => checked),
    problems: all.flatMap(({ problems }) => problems),
  };
}

async function checkAgent(engine: Engine, { file = "", agent, problems }: Found): Promise<Checked> {
  const work = { tools: agent?.tools ?? [] };
  const tools = await engine.toolbox.load(engine.settings, work.tools);
  expandTools(work, { tools, workflows: workflowNames(engine), permissions: [] });
  const more = work.tools
    .filter((name) => !tools.has(name))
    .map((name) => ({ code: "unknown_tool", path: ["tools"], message: noSuchTool(name, [...tools.keys()]) }));
  return { checked: [file], problems: [...problems, ...placed(more, file)] };
}

async function checkWorkflow(engine: Engine, given: string | Workflow): Promise<Checked> {
  const file = typeof given === "string" ? engine.catalog.fileOf(given) : undefined;
  if (file)
    return {
      checked: [file],
      problems: (await examineNames(engine, { ...(await examineFile(file)), file })).problems,
    };
  const workflow = typeof given === "string" ? (await engine.catalog.get(given)).build({}) : given;
  const { problems } = await examineNames(engine, { ...workflow, ...examine(workflow.spec) });
  return { checked: [workflow.spec.name], problems };
}
