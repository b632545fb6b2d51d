import type { NamedAgent } from "../files/agent-file.js";
import type { Problem } from "../spec/check/problem.js";
import { escapeTemplate } from "../spec/data/template.js";
import { withVars } from "../spec/data/vars.js";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Agent, Spec } from "../spec/schema.js";
import { allWork, type Path, type PlacedWork } from "../spec/traverse.js";
import type { Catalog } from "./catalog.js";
import { modelFor } from "./claude-names.js";

/** Looking for an agent that does not exist is slow, so the search ends after this many. */
const MAX_PROBLEMS = 100;

/** Replaces each agent that a spec only names with its definition. */
export function resolveAgents(
  { agents, settings }: Pick<Catalog, "agents" | "settings">,
  spec: Spec,
  root: Path,
): Problem[] {
  const users = allWork(spec, root).filter(({ work }) => work.agent);
  // Thousands of branches can name an agent, and each look-up lists the folders and reads a file.
  const found = new Map<string, NamedAgent>();
  const agentNamed = (name: string): NamedAgent => {
    const agent = found.get(name) ?? agents.get(name).agent;
    found.set(name, agent);
    return { ...structuredClone(agent), model: modelFor(settings, agent.model) };
  };
  const problems: Problem[] = [];
  for (const placed of users) {
    try {
      placed.work.agent = resolveAgent(agentNamed, placed);
    } catch (error) {
      const code = error instanceof AwfError && error.code === "not_found" ? "unknown_agent" : "bad_agent";
      problems.push({ code, path: [...placed.at, "agent"], message: messageOf(error) });
      if (problems.length === MAX_PROBLEMS) break;
    }
  }
  for (const { work, spec: own } of users) {
    if (work.agent?.system === undefined || !work.peers?.length) continue;
    const lines = work.peers.map((node) => {
      const { name = node, description } = own.nodes[node]?.agent ?? {};
      return `- ${name}${description ? `: ${description}` : ""}`;
    });
    work.agent.system += escapeTemplate(`\n\nThe other agents:\n${lines.join("\n")}`);
  }
  return problems;
}

/** The keys that the workflow sets for an agent override those in the agent's file. */
function resolveAgent(agentNamed: (name: string) => NamedAgent, { work, spec, at }: PlacedWork): Agent {
  const { vars = {}, ...given } = work.agent ?? {};
  if (given.endpoint)
    throw new Error("A workflow cannot choose an endpoint. Set api_base in the agent's file.");
  if (given.system !== undefined || given.name === undefined) return work.agent ?? {};

  const { required = [], optional = [], system, ...agent } = agentNamed(given.name);
  // State fields are excluded: a model may have written them, and an agent's file cannot know their names.
  const fields = { ...spec.input, ...(at.at(-1) === "each" && { item: {} }) };
  const missing = required.filter((name) => !Object.hasOwn(vars, name) && !Object.hasOwn(fields, name));
  if (missing.length > 0) {
    const example = JSON.stringify(Object.fromEntries(missing.map((name) => [name, "…"])));
    throw new Error(`The agent ${given.name} needs ${missing.join(" and ")}. Give it vars: ${example}.`);
  }
  const unset = optional.filter((name) => !Object.hasOwn(fields, name)).map((name) => [name, ""]);
  return { ...agent, ...given, system: withVars(system, { ...Object.fromEntries(unset), ...vars }, fields) };
}
