import type { Problem } from "../spec/check/check.js";
import type { AwfError } from "../spec/errors.js";
import type { Path } from "../spec/parts.js";
import type { AnyTool } from "../spec/tool.js";
import { isRecord } from "../spec/values.js";
import { isWorkflow } from "../spec/workflow.js";
import { importModule, loadFault } from "./module.js";
import { MB, readText } from "./text.js";
import { readYaml } from "./yaml.js";

export function isCode(file: string): boolean {
  return /\.[cm]?[jt]s$/i.test(file);
}

export interface WorkflowFile {
  /** The spec, not yet checked. Unset if the file could not be read as far as that. */
  data?: unknown;
  tools: readonly AnyTool[];
  /** Why it could not. */
  problems: Problem[];
}

/** Runs a module, and so is for files that the user has named or trusts. */
export async function readWorkflowFile(file: string): Promise<WorkflowFile> {
  const text = readText(file, MB, "bad_workflow");
  if (isCode(file)) return importWorkflow(file);
  const { data, faults } = readYaml(text);
  const problems = faults.map(({ line, message }) => ({ code: "syntax", path: [], message, file, line }));
  if (problems.length > 0) return { tools: [], problems };
  if (!isRecord(data))
    return failure(file, 'It must hold a workflow, with "name", "output", "start" and "nodes".');
  const { $schema: _, ...spec } = data;
  return { data: spec, tools: [], problems };
}

async function importWorkflow(file: string): Promise<WorkflowFile> {
  try {
    const exported = await importModule(file);
    const [workflow, other] = isWorkflow(exported.default)
      ? [exported.default]
      : Object.values(exported).filter(isWorkflow);
    if (workflow && !other) return { data: workflow.spec, tools: workflow.tools, problems: [] };
    return failure(file, "It must export one workflow: export default defineWorkflow({ … }).");
  } catch (error) {
    // defineWorkflow gives the spec that it refused, whose problems can then be placed in the file.
    const { code, cause, stack } = Object(error) as Partial<AwfError>;
    if (code === "bad_workflow" && isRecord(cause)) return { data: cause, tools: [], problems: [] };
    const [, line] = /^:(\d+)/.exec(String(stack).split(file)[1] ?? "") ?? [];
    return failure(file, `It cannot be loaded: ${loadFault(error)}`, Number(line ?? 1));
  }
}

function failure(file: string, message: string, line = 1): WorkflowFile {
  return { tools: [], problems: [{ code: "syntax", path: [], message, file, line }] };
}

/** Gives each problem its place in a file, in the order of the lines. */
export function placed(problems: Problem[], file: string | undefined): Problem[] {
  if (file === undefined || problems.length === 0) return problems;
  const text = readText(file, MB, "bad_workflow");
  const lineOf = isCode(file) ? (path: Path) => lineInCode(text, path) : readYaml(text).lineOf;
  const own = problems
    .filter((problem) => !problem.file)
    .map((problem) => ({ ...problem, file, line: lineOf(problem.path) }));
  return [...own.sort((a, b) => a.line - b.line), ...problems.filter((problem) => problem.file)];
}

/** Looks for each key after the one before, which finds the place wherever the spec is written out. */
function lineInCode(text: string, path: Path): number {
  let at = Math.max(0, text.search(/defineWorkflow\s*\(/));
  for (const key of path.filter((part) => /^[A-Za-z][\w-]*$/.test(String(part)))) {
    at += Math.max(0, text.slice(at).search(new RegExp(`\\b${key}["']?\\s*:`)));
  }
  return text.slice(0, at).split("\n").length;
}
