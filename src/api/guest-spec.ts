/** Reads a spec that a guest wrote. Checking a spec takes work that grows faster than its size, so this one must be small. */
import { MB } from "../files/text.js";
import { readYaml } from "../files/yaml.js";
import { toSpec } from "../spec/check/check.js";
import { AwfError } from "../spec/errors.js";
import type { Spec } from "../spec/schema.js";
import { refuseIfSlow } from "../spec/time-limit.js";
import { allWork } from "../spec/traverse.js";
import { exceededLimit, plural } from "../spec/values.js";
import { refusePatterns, schemasIn } from "./guest-arguments.js";

const MAX_YAML_BYTES = MB;
/** Each value, list and object is a part. A node has about ten. */
const MAX_PARTS = 20_000;
const MAX_WORK = 2000;
const MAX_FIELDS = 500;

export function readGuestSpec(given: unknown): Spec {
  return refuseIfSlow("Checking the spec", () => {
    const data = dataOf(given);
    if (exceededLimit(data, { depth: Infinity, parts: MAX_PARTS })) throw tooLarge(plural(MAX_PARTS, "part"));
    const spec = toSpec(data);
    const work = allWork(spec);
    if (work.length > MAX_WORK) throw tooLarge(`${plural(MAX_WORK, "node")} and branches`);
    for (const { input, state, budgets } of new Set(work.map((placed) => placed.spec))) {
      if ([input, state, budgets].flatMap(Object.keys).length > MAX_FIELDS)
        throw tooLarge(`${plural(MAX_FIELDS, "field")} and budgets`);
    }
    refusePatterns(schemasIn(spec));
    return spec;
  });
}

/** The manual shows specs as YAML, so a spec may be YAML text as well as an object. */
function dataOf(spec: unknown): unknown {
  if (typeof spec !== "string") return spec;
  if (Buffer.byteLength(spec) > MAX_YAML_BYTES) throw tooLarge(`${MAX_YAML_BYTES / MB} MB of YAML`);
  const { data, errors } = readYaml(spec);
  if (!errors[0]) return data;
  const { line, message } = errors[0];
  throw new AwfError("bad_workflow", `The spec is neither JSON nor YAML: line ${line}: ${message}`);
}

function tooLarge(limit: string): AwfError {
  return new AwfError("refused", `This server takes a spec of at most ${limit}. Make it smaller.`);
}
