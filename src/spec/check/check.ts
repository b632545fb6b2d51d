import { AwfError } from "../errors.js";
import type { Spec } from "../schema.js";
import { ownWork, type Path } from "../traverse.js";
import { exceededLimit, plural } from "../values.js";
import { checkFields } from "./fields.js";
import { checkGraph } from "./graph.js";
import { checkNode } from "./node.js";
import { describeProblem, type Problem, problemAt } from "./problem.js";
import { checkShape } from "./shape.js";
import { checkWork } from "./work.js";

export interface SpecAnalysis {
  /** As much of the workflow as could be read. It can run only if there are no problems. */
  spec?: Spec;
  problems: Problem[];
}

const MAX_NODES = 1000;
const MAX_NESTING = 64;
const MAX_PARTS = 200_000;
/** The most problems in an error's message. Each can name every node of the spec. */
const MAX_LISTED = 100;

/** Returns every problem in a workflow spec. A workflow with no problems is guaranteed to end. */
export function check(spec: unknown): Problem[] {
  return analyzeSpec(spec).problems;
}

/** Parses and checks a spec, or throws with its problems. */
export function toSpec(data: unknown): Spec {
  return validSpecOrThrow(analyzeSpec(data), data);
}

export function validSpecOrThrow({ spec, problems }: SpecAnalysis, data?: unknown): Spec {
  if (spec && problems.length === 0) return spec;
  const lines = problems.slice(0, MAX_LISTED).map(describeProblem);
  if (problems.length > MAX_LISTED)
    lines.push(`And ${plural(problems.length - MAX_LISTED, "more problem")}.`);
  const message = [`The workflow${spec ? ` "${spec.name}"` : ""} is not valid:`, ...lines].join("\n  ");
  throw new AwfError("bad_workflow", message, { cause: data });
}

export function analyzeSpec(data: unknown): SpecAnalysis {
  const limit = exceededLimit(data, { depth: MAX_NESTING, parts: MAX_PARTS });
  if (limit === "depth") return tooLarge([], `It nests more than ${MAX_NESTING} deep.`);
  return limit ? tooLarge([], `It has more than ${plural(MAX_PARTS, "part")}.`) : checkOneSpec(data);
}

function tooLarge(path: Path, message: string): SpecAnalysis {
  return { problems: [problemAt(path, "too_large", message)] };
}

function checkOneSpec(data: unknown): SpecAnalysis {
  const { spec, problems, damaged } = checkShape(data);
  if (!spec) return { problems };
  if (Object.keys(spec.nodes).length > MAX_NODES)
    return tooLarge(["nodes"], `The limit is ${MAX_NODES} nodes.`);
  for (const { work, at } of ownWork(spec)) {
    if (typeof work.call !== "object") continue;
    const child = checkOneSpec(work.call);
    work.call = child.spec ?? "";
    for (const problem of child.problems)
      problems.push({ ...problem, path: [...at, "call", ...problem.path] });
  }
  const found = [
    ...checkFields(spec),
    ...ownWork(spec).flatMap((placed) => [...checkWork(placed)]),
    ...Object.entries(spec.nodes).flatMap(([name, node]) => [...checkNode(spec, name, node)]),
    ...checkGraph(spec),
  ];
  const independent = found.filter((problem) => !damaged.some((part) => isCausedBy(problem, part)));
  return { spec, problems: [...problems, ...independent] };
}

/** Whether a problem may be only a side effect of a part that failed to parse. */
function isCausedBy({ code, path }: Problem, part: Path): boolean {
  const shares = (depth: number): boolean => part.slice(0, depth).every((key, index) => path[index] === key);
  if (code === "unreachable_node")
    return part[0] === "nodes" && ["next", "onError", undefined].includes(part[2] as string);
  if (code === "unwritten_output") return part[0] === "nodes";
  return shares(code === "bad_node" ? 2 : 3);
}
