import { checkGraph } from "./check-graph.js";
import { checkNode } from "./check-node.js";
import { AwfError, choices, messageOf } from "./errors.js";
import { validatorOf } from "./fields.js";
import { type Spec, specSchema } from "./schema.js";

/** One thing wrong with a workflow. */
export interface Problem {
  /** A stable word, such as `unknown_field` or `unbounded_cycle`. */
  code: string;
  /** The keys that lead to it in the spec. */
  path: (string | number)[];
  /** What is wrong, and what to do. */
  message: string;
}

const MAX_NODES = 1000;
const MAX_NESTING = 32;

/** Every problem of a workflow spec. One with none is sure to end. */
export function check(spec: unknown): Problem[] {
  return examine(spec).problems;
}

/** Parses and checks a spec, or throws with all of its problems. */
export function toSpec(data: unknown): Spec {
  const { spec, problems } = examine(data);
  if (spec && problems.length === 0) return spec;
  const lines = problems.map(({ path, message }) => `\n  ${path.join(".") || "workflow"}: ${message}`);
  throw new AwfError(
    "bad_workflow",
    `The workflow${spec ? ` "${spec.name}"` : ""} is not valid:${lines.join("")}`,
  );
}

function examine(data: unknown): { spec?: Spec; problems: Problem[] } {
  if (nestsBeyond(data, MAX_NESTING)) {
    return {
      problems: [{ code: "too_large", path: [], message: `It nests more than ${MAX_NESTING} deep.` }],
    };
  }
  const { data: spec, error } = specSchema.safeParse(data);
  if (error) {
    const problems = error.issues.map((issue) => ({
      code: issue.code === "unrecognized_keys" ? "unknown_key" : "bad_shape",
      path: issue.path.map((key) => (typeof key === "number" ? key : String(key))),
      message: (issue.code === "invalid_key" && issue.issues[0]?.message) || issue.message,
    }));
    return { problems };
  }
  if (Object.keys(spec.nodes).length > MAX_NODES) {
    return {
      problems: [{ code: "too_large", path: ["nodes"], message: `The limit is ${MAX_NODES} nodes.` }],
    };
  }
  const nodes = Object.entries(spec.nodes).flatMap(([name, node]) => checkNode(spec, name, node));
  return { spec, problems: [...checkFields(spec), ...nodes, ...checkGraph(spec)] };
}

function nestsBeyond(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((part) => nestsBeyond(part, depth - 1));
}

function* checkFields({ input, state, output }: Spec): Iterable<Problem> {
  for (const [where, fields] of Object.entries({ input, state })) {
    for (const [name, type] of Object.entries(fields)) {
      const path = [where, name];
      if (name === "item")
        yield { code: "reserved_name", path, message: 'Maps use "item". Rename this field.' };
      if (where === "state" && name in input) {
        yield { code: "duplicate_field", path, message: `"${name}" is an input too. Rename one of them.` };
      }
      try {
        const fits = validatorOf(type).safeParse(type.default).success;
        if (type.default != null && !fits)
          yield { code: "bad_type", path, message: "The default does not fit the type." };
      } catch (error) {
        yield { code: "bad_type", path, message: `This JSON Schema cannot be used: ${messageOf(error)}.` };
      }
    }
  }
  const fields = Object.keys({ ...input, ...state });
  for (const name of output.filter((field) => !fields.includes(field))) {
    yield {
      code: "unknown_field",
      path: ["output"],
      message: `There is no field "${name}". ${choices(fields)}`,
    };
  }
}
