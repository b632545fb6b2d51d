import type { Problem } from "../spec/check/problem.js";
import type { AwfError } from "../spec/errors.js";
import type { AnyTool } from "../spec/tool.js";
import type { Path } from "../spec/traverse.js";
import { isRecord } from "../spec/values.js";
import { isWorkflow } from "../spec/workflow.js";
import { importModule, loadErrorMessage } from "./module.js";
import { MB, readText } from "./text.js";
import { readYaml } from "./yaml.js";

export function isCodeFile(file: string): boolean {
  return /\.[cm]?[jt]s$/i.test(file);
}

interface WorkflowFile {
  /** The spec, not yet checked. Undefined if the file could not be loaded. */
  data?: unknown;
  tools: readonly AnyTool[];
  /** Why the file could not be loaded. */
  problems: Problem[];
}

/** Executes the file if it is a module, so use this only for files that the user has named or trusts. */
export async function readWorkflowFile(file: string): Promise<WorkflowFile> {
  const text = readText(file, MB, "bad_workflow");
  if (isCodeFile(file)) return importWorkflow(file);
  const { data, errors } = readYaml(text);
  const problems = errors.map(({ line, message }) => ({ code: "syntax", path: [], message, file, line }));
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
    // defineWorkflow throws with the rejected spec as `cause`, so its problems can be traced to lines.
    const { code, cause, stack } = Object(error) as Partial<AwfError>;
    if (code === "bad_workflow" && isRecord(cause)) return { data: cause, tools: [], problems: [] };
    const [, line] = /^:(\d+)/.exec(String(stack).split(file)[1] ?? "") ?? [];
    return failure(file, `It cannot be loaded: ${loadErrorMessage(error)}`, Number(line ?? 1));
  }
}

function failure(file: string, message: string, line = 1): WorkflowFile {
  return { tools: [], problems: [{ code: "syntax", path: [], message, file, line }] };
}

/** Adds the file and the line to each problem that has none, and sorts those problems by line. */
export function withLineNumbers(problems: Problem[], file: string | undefined): Problem[] {
  if (file === undefined || problems.length === 0) return problems;
  const text = readText(file, MB, "bad_workflow");
  const lineOf = isCodeFile(file) ? (path: Path) => lineInCode(text, path) : readYaml(text).lineOf;
  const own = problems
    .filter((problem) => !problem.file)
    .map((problem) => ({ ...problem, file, line: lineOf(problem.path) }));
  return [...own.sort((a, b) => a.line - b.line), ...problems.filter((problem) => problem.file)];
}

/** Searches for each key after the previous one, which finds the line if the spec is an object literal. */
function lineInCode(text: string, path: Path): number {
  let at = Math.max(0, text.search(/defineWorkflow\s*\(/));
  for (const key of path.filter((part) => /^[A-Za-z][\w-]*$/.test(String(part)))) {
    at += Math.max(0, text.slice(at).search(new RegExp(`\\b${key}["']?\\s*:`)));
  }
  return text.slice(0, at).split("\n").length;
}
