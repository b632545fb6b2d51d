import { type Fields, isRequired, type JsonSchema, typeOfResult } from "../data/fields.js";
import { placeholderPaths } from "../data/template.js";
import { choices } from "../errors.js";
import { kindsOf } from "../kinds.js";
import { matchesToolPattern } from "../permissions.js";
import { SHARED_KEYS, type Spec, WORK_KEYS, type Work } from "../schema.js";
import { callablesOf, type Path, type PlacedWork, resultFields } from "../traverse.js";
import { checkList, checkName, checkReads, checkType } from "./fields.js";
import type { Problem } from "./problem.js";

export function badNode(path: Path, message: string): Problem {
  return { code: "bad_node", path, message };
}

/** Checks that the keys of a node, map item or branch are compatible, and that the fields it reads exist. */
export function* checkWork({ work, spec, at }: PlacedWork): Iterable<Problem> {
  const fields = { ...spec.input, ...spec.state, ...(at[2] === "each" && { item: {} }) };
  const kinds = kindsOf(work);
  if (kinds.length > 1) yield badNode(at, `A node does one thing. Keep one of ${kinds.join(" and ")}.`);
  if (kinds.length === 0 && at.length > 2)
    yield badNode(at, "Give it an agent, a tool, code, a call or an ask.");
  const owners = Object.entries(WORK_KEYS).flatMap(([kind, keys]) =>
    Object.keys(keys).map((key) => [key, [kind]] as const),
  );
  for (const [key, needed] of new Map<string, readonly string[]>([
    ...owners,
    ...Object.entries(SHARED_KEYS),
  ])) {
    if (!(key in work) || needed.some((kind) => kind in work)) continue;
    const isAgents = work.agent && (key === "model" || key === "effort");
    const advice = isAgents ? 'belongs inside "agent"' : `needs "${needed.join('" or "')}" beside it`;
    yield badNode([...at, key], `"${key}" ${advice}.`);
  }

  for (const key of ["prompt", "args", "ask"] as const)
    yield* checkReads(placeholderPaths(work[key]), fields, [...at, key]);
  for (const key of ["map", "messages"] as const) {
    const list = work[key];
    if (list !== undefined)
      yield* [...checkReads([list], fields, [...at, key]), ...checkList(list, fields, [...at, key])];
  }
  if (work.map !== undefined && !work.each) yield badNode(at, 'A map needs "each": the work for one item.');
  if (work.returns && work.writes) yield badNode(at, 'Keep one of "returns" and "writes".');
  yield* checkType(work.returns, [...at, "returns"]);
  if (work.agent) yield* checkAgent(work, spec, fields, at);
  // Skip workflows called as tools: the agent supplies their input and accepts any output.
  if (typeof work.call === "object" && (at.length < 4 || at.at(-2) !== "workflows"))
    yield* [...checkCall(work, work.call, fields, at), ...checkOutput(work, work.call, spec, at)];
}

function* checkAgent(work: Work, { nodes }: Spec, fields: Fields, at: Path): Iterable<Problem> {
  const { name, system, vars, format } = work.agent ?? {};
  const place = [...at, "agent"];
  if (work.prompt === undefined) yield badNode(at, "An agent needs a prompt.");
  if (name === undefined && system === undefined)
    yield badNode(place, 'Give the agent a "name" or a "system".');
  if (work.cites && format)
    yield badNode(
      [...at, "cites"],
      '"cites" reads the types of the fields. Declare the claims there, and leave out "format".',
    );
  const shown = placeholderPaths(work.prompt);
  for (const path of Object.keys(work.maxBytes ?? {}).filter((key) => !shown.includes(key)))
    yield badNode([...at, "maxBytes"], `The prompt has no {{${path}}}. ${choices(shown, path)}`);
  if (vars && system !== undefined)
    yield badNode(place, '"vars" is for a named agent. This one can use {{field}}.');
  yield* checkReads(placeholderPaths([system, vars]), fields, place);
  yield* checkType(format, [...place, "format"]);
  // A named agent has its own tools, which are known only at run time.
  if (work.tools || system !== undefined) {
    for (const tool of work.requires ?? []) {
      if (callablesOf(work).some((given) => matchesToolPattern(given, tool))) continue;
      yield badNode([...at, "requires"], `The agent is not given "${tool}". Add it to tools.`);
    }
  }
  const agents = Object.keys(nodes).filter((node) => nodes[node]?.agent);
  for (const peer of (work.peers ?? []).filter((node) => !agents.includes(node))) {
    const message = `There is no agent node "${peer}". ${choices(agents, peer)}`;
    yield { code: "unknown_target", path: [...at, "peers"], message };
  }
}

function* checkCall({ args, options }: Work, child: Spec, fields: Fields, at: Path): Iterable<Problem> {
  if (options) yield badNode([...at, "options"], '"options" is for a workflow that is called by name.');
  for (const name of Object.keys(args ?? {})) yield* checkName(name, child.input, [...at, "args", name]);
  for (const [name, type] of Object.entries(child.input)) {
    if (isRequired(type) && !Object.hasOwn(args ?? fields, name)) {
      yield badNode([...at, "args"], `The workflow ${child.name} needs "${name}". Add it to args.`);
    }
  }
}

function* checkOutput(work: Work, child: Spec, spec: Spec, at: Path): Iterable<Problem> {
  const kind = ({ type }: JsonSchema = {}): string | false =>
    type === "integer" ? "number" : typeof type === "string" && type;
  const [name = ""] = child.output;
  const given = kind({ ...child.input, ...child.state }[name]);
  const wanted = kind(typeOfResult(resultFields(work, spec)));
  if (!given || !wanted || given === wanted) return;
  const message = `The workflow ${child.name} gives the type ${given}, and this takes ${wanted}.`;
  yield { code: "bad_type", path: [...at, "call"], message };
}
